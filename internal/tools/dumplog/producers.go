package dumplog

import (
	"os"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/tools/internal/java"
)

// dumpAborts prints a segment's index of aborted transactions.
func (t *tool) dumpAborts(path string) error {
	content, err := os.ReadFile(path)
	aborts := logfile.DecodeAborts(content)
	for _, a := range aborts {
		t.print("version: 0 producerId: %d firstOffset: %d lastOffset: %d lastStableOffset: %d\n", a.ProducerID, a.First, a.Marker, a.LastStable)
	}
	if rest := len(content) - len(aborts)*logfile.AbortSize; rest > 0 {
		t.find("Found %d invalid bytes at the end of %s", rest, path)
	}
	return err
}

// dumpSnapshot prints what a partition knew of each producer at one offset.
func (t *tool) dumpSnapshot(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	producers, err := logfile.DecodeSnapshot(content)
	if err != nil {
		t.find("%s: %v", path, err)
		return nil
	}
	for _, p := range producers {
		t.print("producerId: %d producerEpoch: %d coordinatorEpoch: %d currentTxnFirstOffset: %s lastTimestamp: %d ",
			p.ID, p.Epoch, p.CoordinatorEpoch, java.OptionalLong(p.TransactionStart, p.TransactionStart >= 0), p.Timestamp)
		if p.LastOffset >= 0 {
			t.print("firstSequence: %d lastSequence: %d lastOffset: %d offsetDelta: %d timestamp: %d",
				record.AddSequence(p.LastSequence, -p.OffsetDelta), p.LastSequence, p.LastOffset, p.OffsetDelta, p.Timestamp)
		}
		t.print("\n")
	}
	return nil
}
