package logfile

import (
	"encoding/binary"
	"math"

	"klamm/kafka"
)

var be = binary.BigEndian

// The sizes of index entries.
const (
	OffsetEntrySize = 8
	TimeEntrySize   = 12
	AbortSize       = 34
)

// Reaches reports whether the indexes of the segment that starts at base can name
// an offset. They hold its distance from base, in 31 bits.
func Reaches(base, offset kafka.Offset) bool { return offset-base <= math.MaxInt32 }

// OffsetEntry says that the batch ending at Offset starts at Position, or, in
// an index from Kafka before 3.9.1, in an append that starts there.
type OffsetEntry struct {
	Offset   kafka.Offset
	Position int64
}

// Append encodes the entry for the segment that starts at base.
func (e OffsetEntry) Append(dst []byte, base kafka.Offset) []byte {
	return be.AppendUint32(be.AppendUint32(dst, uint32(e.Offset-base)), uint32(e.Position))
}

// DecodeOffsetEntry reads what Append wrote.
func DecodeOffsetEntry(b []byte, base kafka.Offset) OffsetEntry {
	return OffsetEntry{Offset: base + kafka.Offset(be.Uint32(b)), Position: int64(be.Uint32(b[4:]))}
}

// TimeEntry says that the batch ending at Offset was the first to reach
// Timestamp, and that no batch before it has a later one.
type TimeEntry struct {
	Timestamp kafka.Timestamp
	Offset    kafka.Offset
}

// Append encodes the entry for the segment that starts at base.
func (e TimeEntry) Append(dst []byte, base kafka.Offset) []byte {
	return be.AppendUint32(be.AppendUint64(dst, uint64(e.Timestamp)), uint32(e.Offset-base))
}

// DecodeTimeEntry reads what Append wrote.
func DecodeTimeEntry(b []byte, base kafka.Offset) TimeEntry {
	return TimeEntry{Timestamp: kafka.Timestamp(be.Uint64(b)), Offset: base + kafka.Offset(be.Uint32(b[8:]))}
}

// IsPadding reports whether an entry is part of the zeros with which Kafka
// extends the indexes of an active segment.
func IsPadding(entry []byte) bool {
	return be.Uint64(entry) == 0 && be.Uint32(entry[len(entry)-4:]) == 0
}

// Abort is an aborted transaction, filed in the segment that holds its marker.
type Abort struct {
	ProducerID kafka.ProducerID
	First      kafka.Offset
	Marker     kafka.Offset
	// LastStable is the last stable offset after the abort. No transaction that
	// ends later began below it, which is what ends a search.
	LastStable kafka.Offset
}

// EncodeAborts returns entries of a .txnindex file.
func EncodeAborts(aborts []Abort) []byte {
	var out []byte
	for _, a := range aborts {
		out = be.AppendUint64(be.AppendUint16(out, 0), uint64(a.ProducerID))
		for _, offset := range [...]kafka.Offset{a.First, a.Marker, a.LastStable} {
			out = be.AppendUint64(out, uint64(offset))
		}
	}
	return out
}

// DecodeAborts reads the entries up to the first that is torn or out of order.
func DecodeAborts(b []byte) []Abort {
	var aborts []Abort
	for previous := kafka.Offset(0); len(b) >= AbortSize; b = b[AbortSize:] {
		a := Abort{
			ProducerID: kafka.ProducerID(be.Uint64(b[2:])), First: kafka.Offset(be.Uint64(b[10:])),
			Marker: kafka.Offset(be.Uint64(b[18:])), LastStable: kafka.Offset(be.Uint64(b[26:])),
		}
		if be.Uint16(b) != 0 || a.Marker <= previous {
			break
		}
		aborts, previous = append(aborts, a), a.Marker
	}
	return aborts
}
