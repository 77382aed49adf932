package survey

import (
	"bytes"

	"klamm/internal/record"
	"klamm/kafka"
)

// How much of a record is kept for showing. A search sees all of it.
const (
	maxValueBytes = 16 << 10
	maxFieldBytes = 1 << 10 // Of the key, and of each header's key and value.
	maxHeaders    = 32
)

// State is what transactions have made of a record.
type State string

// A read_committed consumer gets only Plain and Committed records.
const (
	Plain     State = "plain"
	Committed State = "committed"
	Aborted   State = "aborted"
	// Unstable is in a transaction that is still open, or comes after its start.
	Unstable     State = "unstable"
	CommitMarker State = "commit marker"
	AbortMarker  State = "abort marker"
)

// Record is a copy of a record, cut to size.
type Record struct {
	Position
	Timestamp   kafka.Timestamp  `json:"timestamp"`
	State       State            `json:"state"`
	Codec       string           `json:"codec"`
	Producer    kafka.ProducerID `json:"producer"`
	Key         *Field           `json:"key"`
	Value       *Field           `json:"value"`
	Headers     [][2]*Field      `json:"headers"`
	HeaderCount int              `json:"headerCount"`
}

// Field is the start of some bytes. A nil Field is null.
type Field struct {
	Start []byte `json:"start"`
	Size  int    `json:"size"`
}

// FieldOf copies at most limit bytes.
func FieldOf(whole []byte, limit int) *Field {
	if whole == nil {
		return nil
	}
	return &Field{Start: bytes.Clone(whole[:min(len(whole), limit)]), Size: len(whole)}
}

func recordOf(partition kafka.PartitionID, r *record.Record, header *record.Header, state State) Record {
	kept := Record{
		Position: Position{partition, r.Offset}, Timestamp: r.Timestamp, State: state,
		Codec: header.Codec().String(), Producer: header.ProducerID,
		Key: FieldOf(r.Key, maxFieldBytes), Value: FieldOf(r.Value, maxValueBytes), Headers: [][2]*Field{},
	}
	for key, value := range r.Headers() {
		if kept.HeaderCount++; kept.HeaderCount <= maxHeaders {
			kept.Headers = append(kept.Headers, [2]*Field{FieldOf(key, maxFieldBytes), FieldOf(value, maxFieldBytes)})
		}
	}
	return kept
}
