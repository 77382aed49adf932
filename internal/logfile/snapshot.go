package logfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"klamm/kafka"
)

// Producer is one entry of a snapshot, with its fields in the file's order.
type Producer struct {
	ID               kafka.ProducerID
	Epoch            kafka.ProducerEpoch
	LastSequence     int32
	LastOffset       kafka.Offset // Of the last data batch, or NoOffset.
	OffsetDelta      int32
	Timestamp        kafka.Timestamp
	CoordinatorEpoch int32
	TransactionStart kafka.Offset // NoOffset unless a transaction is open.
}

// A snapshot is a version, a CRC of the rest, a count and the producers.
const (
	snapshotVersion    = 1
	snapshotCountAt    = 6
	snapshotHeaderSize = 10
	producerSize       = 46
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// EncodeSnapshot returns the content of a .snapshot file.
func EncodeSnapshot(producers []Producer) []byte {
	out := make([]byte, snapshotHeaderSize, snapshotHeaderSize+producerSize*len(producers))
	be.PutUint16(out, snapshotVersion)
	be.PutUint32(out[snapshotCountAt:], uint32(len(producers)))
	out, _ = binary.Append(out, be, producers) // Fails only for a type of no fixed size.
	be.PutUint32(out[2:], crc32.Checksum(out[snapshotCountAt:], castagnoli))
	return out
}

// DecodeSnapshot reads what EncodeSnapshot wrote.
func DecodeSnapshot(b []byte) ([]Producer, error) {
	switch {
	case len(b) < snapshotHeaderSize:
		return nil, errors.New("the snapshot is cut short")
	case be.Uint16(b) != snapshotVersion:
		return nil, fmt.Errorf("the snapshot has the unknown version %d", be.Uint16(b))
	case be.Uint32(b[2:]) != crc32.Checksum(b[snapshotCountAt:], castagnoli):
		return nil, errors.New("the snapshot does not match its CRC")
	case int(be.Uint32(b[snapshotCountAt:]))*producerSize != len(b)-snapshotHeaderSize:
		return nil, errors.New("the snapshot does not match its count of producers")
	}
	producers := make([]Producer, be.Uint32(b[snapshotCountAt:]))
	return producers, binary.Read(bytes.NewReader(b[snapshotHeaderSize:]), be, producers)
}
