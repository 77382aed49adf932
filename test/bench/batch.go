package main

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where the fields of a batch begin.
const (
	lengthAt      = 8
	leaderEpochAt = 12
	crcAt         = 17
	attributesAt  = 21
	lastDeltaAt   = 23
	countAt       = 57
	headerSize    = 61
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// newBatch encodes an uncompressed batch without idempotence. If key is not nil,
// it gives each record's key.
func newBatch(records, valueSize int, key func() []byte) []byte {
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: int32(records - 1), NumRecords: int32(records), FirstTimestamp: now, MaxTimestamp: now,
		PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	batch := header.AppendTo(make([]byte, 0, headerSize+records*(valueSize+32)))
	record := kmsg.Record{Value: make([]byte, valueSize)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(record.Value)
	var scratch []byte
	for i := range records {
		if record.OffsetDelta = int32(i); key != nil {
			record.Key = key()
		}
		// With its Length at zero, a record's encoding is one byte and then its body.
		scratch = record.AppendTo(scratch[:0])
		batch = append(binary.AppendVarint(batch, int64(len(scratch)-1)), scratch[1:]...)
	}
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-leaderEpochAt))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[attributesAt:], castagnoli))
	return batch
}

func field(batch []byte, at int) int64 { return int64(binary.BigEndian.Uint32(batch[at:])) }

// nextBatch splits off the first batch. It is nil if data ends within it.
func nextBatch(data []byte) (batch, rest []byte) {
	if len(data) < headerSize || int64(len(data)) < leaderEpochAt+field(data, lengthAt) {
		return nil, nil
	}
	size := leaderEpochAt + field(data, lengthAt)
	return data[:size], data[size:]
}

func offsetAfter(batch []byte) int64 {
	return int64(binary.BigEndian.Uint64(batch)) + field(batch, lastDeltaAt) + 1
}

func intact(batch []byte) bool {
	return field(batch, crcAt) == int64(crc32.Checksum(batch[attributesAt:], castagnoli))
}
