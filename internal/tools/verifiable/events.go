// Package verifiable is kafka-verifiable-producer.sh and
// kafka-verifiable-consumer.sh: they print what happens to each record as a line
// of JSON, from which a test can tell what was lost, repeated or reordered.
package verifiable

import (
	"encoding/json"
	"io"
	"sync"
	"time"
)

// header opens every line.
type header struct {
	Timestamp int64  `json:"timestamp"`
	Name      string `json:"name"`
}

func named(name string) header { return header{time.Now().UnixMilli(), name} }

func (header) isEvent() {}

// event is a header, or a struct that embeds one.
type event interface{ isEvent() }

type partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

type position struct {
	partition
	Offset int64 `json:"offset"`
}

type content struct {
	Key   *string `json:"key"`
	Value *string `json:"value"`
}

// recordEvent is a record that was acknowledged, or received.
type recordEvent struct {
	header
	content
	position
}

func textOrNull(data []byte) *string {
	if data == nil {
		return nil
	}
	return new(string(data))
}

// journal prints events whole, whichever goroutine they come from.
type journal struct {
	mu      sync.Mutex
	encoder *json.Encoder
	err     error // Of the first write that failed.
}

func newJournal(out io.Writer) *journal {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &journal{encoder: encoder}
}

func (j *journal) print(e event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = j.encoder.Encode(e)
	}
}

// failure tells whether the journal lacks events, which would pass for lost records.
func (j *journal) failure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}
