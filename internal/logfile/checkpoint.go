package logfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"klamm/kafka"
)

// Offsets is the content of one of a log directory's checkpoints.
type Offsets map[kafka.TopicPartition]kafka.Offset

// Everything is a recovery point that trusts a whole log.
const Everything kafka.Offset = math.MaxInt64

// RecoveryPoint returns the offset below which a log is known to be synced, given
// the checkpoint of recovery points. A log that it does not list is trusted whole
// after a clean stop, and otherwise not at all.
func (o Offsets) RecoveryPoint(tp kafka.TopicPartition, stoppedCleanly bool) kafka.Offset {
	offset, listed := o[tp]
	if !listed && stoppedCleanly {
		return Everything
	}
	return offset
}

// Encode returns the checkpoint's text.
func (o Offsets) Encode() []byte {
	out := fmt.Appendf(nil, "0\n%d\n", len(o))
	for _, tp := range slices.SortedFunc(maps.Keys(o), kafka.TopicPartition.Compare) {
		out = append(append(out, tp.Topic...), ' ')
		out = append(strconv.AppendInt(out, int64(tp.Partition), 10), ' ')
		out = append(strconv.AppendInt(out, int64(o[tp]), 10), '\n')
	}
	return out
}

// DecodeOffsets reads what Encode wrote.
func DecodeOffsets(text []byte) (Offsets, error) {
	offsets := Offsets{}
	err := eachEntry(text, 3, func(fields []string) error {
		partition, err1 := strconv.ParseInt(fields[1], 10, 32)
		offset, err2 := strconv.ParseInt(fields[2], 10, 64)
		offsets[kafka.TopicPartition{Topic: fields[0], Partition: kafka.PartitionID(partition)}] = kafka.Offset(offset)
		return errors.Join(err1, err2)
	})
	return offsets, err
}

// EpochStart is the offset at which a leader epoch began.
type EpochStart struct {
	Epoch kafka.LeaderEpoch
	Start kafka.Offset
}

// EncodeEpochs returns the text of a leader epoch checkpoint.
func EncodeEpochs(epochs []EpochStart) []byte {
	out := fmt.Appendf(nil, "0\n%d\n", len(epochs))
	for _, e := range epochs {
		out = fmt.Appendf(out, "%d %d\n", e.Epoch, e.Start)
	}
	return out
}

// DecodeEpochs reads what EncodeEpochs wrote.
func DecodeEpochs(text []byte) ([]EpochStart, error) {
	var epochs []EpochStart
	err := eachEntry(text, 2, func(fields []string) error {
		epoch, err1 := strconv.ParseInt(fields[0], 10, 32)
		start, err2 := strconv.ParseInt(fields[1], 10, 64)
		epochs = append(epochs, EpochStart{Epoch: kafka.LeaderEpoch(epoch), Start: kafka.Offset(start)})
		return errors.Join(err1, err2)
	})
	return epochs, err
}

// eachEntry reads a checkpoint: the version 0, a count, and that many entries.
// An empty file has none.
func eachEntry(text []byte, width int, entry func(fields []string) error) error {
	words := strings.Fields(string(text))
	switch {
	case len(words) == 0:
		return nil
	case words[0] != "0" || len(words) < 2:
		return errors.New("it does not start with the version 0 and a count")
	}
	count, err := strconv.ParseInt(words[1], 10, 32)
	if words = words[2:]; err != nil || int(count)*width != len(words) {
		return errors.New("its entries do not match the count on line 2")
	}
	for i := range int(count) {
		if err := entry(words[i*width:][:width]); err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}

// EncodeTopicID returns the text of partition.metadata.
func EncodeTopicID(id kafka.TopicID) []byte { return []byte("version: 0\ntopic_id: " + id.String()) }

// DecodeTopicID reads what EncodeTopicID wrote.
func DecodeTopicID(text []byte) (kafka.TopicID, error) {
	words := strings.Fields(string(text))
	if len(words) != 4 || !slices.Equal(words[:3], []string{"version:", "0", "topic_id:"}) {
		return kafka.TopicID{}, errors.New(`it must hold the lines "version: 0" and "topic_id: <id>"`)
	}
	return kafka.ParseTopicID(words[3])
}
