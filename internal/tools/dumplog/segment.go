package dumplog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/tools/internal/java"
	"klamm/kafka"
)

func open(path string) (file *os.File, size int64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err = os.Open(path)
	return file, info.Size(), err
}

func (t *tool) dumpSegment(path string, name logfile.Name) error {
	file, size, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	t.print("Log starting offset: %d\n", name.Offset)
	scan, previous := record.Scan(file, 0, min(size, t.maxBytes), record.Bulk), kafka.NoOffset
	for err == nil && scan.Next() {
		if batch := scan.Unverified(); batch != nil {
			valid := batch.Verify() == nil
			t.printBatch(scan, batch, valid)
			if t.deep || t.data {
				err = t.printRecords(path, batch, valid, &previous)
			}
		}
	}
	position := scan.Position
	if err = errors.Join(err, scan.Close()); err == nil {
		return nil
	}
	if _, bad := errors.AsType[*record.BadBatch](err); !bad {
		return fmt.Errorf("%s, at byte %d: %w", path, position, err)
	}
	if size <= t.maxBytes {
		t.print("Found %d invalid bytes at the end of %s\n", size-position, filepath.Base(path))
	}
	return nil
}

func timestampType(h *record.Header) string {
	switch {
	case h.Magic == 0:
		return "NoTimestampType"
	case h.Has(record.LogAppendTime):
		return "LogAppendTime"
	}
	return "CreateTime"
}

func (t *tool) printBatch(h *record.Scanner, batch record.Batch, valid bool) {
	if h.Magic < record.CurrentMagic {
		t.print("offset: %d", h.Last)
	} else {
		t.print("baseOffset: %d lastOffset: %d count: %d baseSequence: %d lastSequence: %d producerId: %d producerEpoch: %d",
			h.First, h.Last, h.Count, h.BaseSequence, h.LastSequence(), h.ProducerID, h.ProducerEpoch)
		t.print(" partitionLeaderEpoch: %d isTransactional: %t isControl: %t deleteHorizonMs: %s",
			h.Epoch, h.Has(record.Transactional), h.Has(record.Control), java.OptionalLong(h.BaseTimestamp, h.Has(record.DeleteHorizon)))
	}
	t.print(" position: %d %s: %d size: %d magic: %d compresscodec: %v crc: %d isvalid: %t\n",
		h.Position, timestampType(&h.Header), h.MaxTimestamp, h.Size, h.Magic, h.Codec(), batch.CRC(), valid)
}

func (t *tool) printRecords(path string, batch record.Batch, valid bool, previous *kafka.Offset) error {
	h := batch.Header()
	var marker record.Marker
	var isMarker bool
	if h.Has(record.Control) {
		marker, isMarker = batch.Marker()
	}
	var r record.Reader
	for r.Open(batch); r.Next(); *previous = r.Offset {
		if *previous != kafka.NoOffset && r.Offset != *previous+1 {
			if len(t.findings) == 0 {
				t.find("Non-consecutive offsets in %s", path)
			}
			t.find("  %d is followed by %d", *previous, r.Offset)
		}
		line := ""
		if !t.skipMetadata {
			line = metadataOf(&h, &r, valid)
			if isMarker {
				line += markerOf(marker)
			}
		}
		if t.data && !h.Has(record.Control) {
			line += t.decode(&r.Record)
		}
		if line != "" {
			line = "|" + line
		}
		t.print("%s\n", line)
	}
	return r.Close()
}

func metadataOf(h *record.Header, r *record.Reader, valid bool) string {
	size := func(b []byte) int {
		if b == nil {
			return -1
		}
		return len(b)
	}
	line := fmt.Sprintf(" offset: %d %s: %d keySize: %d valueSize: %d", r.Offset, timestampType(h), r.Timestamp, size(r.Key), size(r.Value))
	if h.Magic < record.CurrentMagic {
		return line + fmt.Sprintf(" isValid: %t crc: %d}", valid, r.LegacyCRC) // The brace is Kafka's.
	}
	var keys []string
	for key := range r.Headers() {
		keys = append(keys, string(key))
	}
	return line + fmt.Sprintf(" sequence: %d headerKeys: [%s]",
		record.AddSequence(h.BaseSequence, int32(r.Offset-h.First)), strings.Join(keys, ","))
}

func markerOf(marker record.Marker) string {
	outcome := "ABORT"
	if marker.Commit {
		outcome = "COMMIT"
	}
	return fmt.Sprintf(" endTxnMarker: %s coordinatorEpoch: %d", outcome, marker.CoordinatorEpoch)
}
