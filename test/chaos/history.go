package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/kafka"
	"klamm/test/harness"
)

type op string

const (
	opSend      op = "send"      // A client is about to send the records, in this order.
	opAck       op = "ack"       // They were acknowledged, at these offsets.
	opCommit    op = "commit"    // It is about to commit Txn. One without this is aborted.
	opCommitted op = "committed" // The commit succeeded.
	opRead      op = "read"      // A read_committed consumer got the records.
	opGroupRead op = "group"     // The same in a group, which may get a record again.
	opFound     op = "found"     // Log now holds the first Kept records of the last audit, and then these.
	opAudit     op = "audit"     // Every log has been read, while nobody wrote.
	opNote      op = "note"      // A fault or an error, for people.
)

// event is one line of the history.
type event struct {
	Time    string   `json:"time"`
	Op      op       `json:"op"`
	Client  string   `json:"client,omitempty"`
	Txn     string   `json:"txn,omitempty"`
	Log     string   `json:"log,omitempty"`
	Kept    int      `json:"kept,omitempty"`
	Records []record `json:"records,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// record has a value that is sent only once in a run.
type record struct {
	Log    string       `json:"log"` // The topic and the partition.
	Offset kafka.Offset `json:"offset,omitempty"`
	Value  string       `json:"value"`
}

func (r record) String() string {
	return fmt.Sprintf("%s at offset %d of %s", r.Value, r.Offset, r.Log)
}

func logName(topic string, partition int32) string { return fmt.Sprint(topic, "-", partition) }

func recordsOf(records ...*kgo.Record) (made []record) {
	for _, r := range records {
		made = append(made, record{logName(r.Topic, r.Partition), kafka.Offset(r.Offset), string(r.Value)})
	}
	return made
}

// history is a file of events, in the order in which they happened.
type history struct {
	t     harness.T
	mu    sync.Mutex
	file  *os.File
	taken int64 // By unread.
}

func createHistory(t harness.T, path string) *history {
	file, err := os.Create(path)
	require.NoError(t, err)
	return &history{t: t, file: file}
}

func (h *history) add(e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.Time = time.Now().Format("15:04:05.000")
	require.NoError(h.t, json.NewEncoder(h.file).Encode(e))
}

// unread returns the whole lines that were added since the last call.
func (h *history) unread() io.Reader {
	h.mu.Lock()
	defer h.mu.Unlock()
	size, err := h.file.Seek(0, io.SeekCurrent)
	require.NoError(h.t, err)
	section := io.NewSectionReader(h.file, h.taken, size-h.taken)
	h.taken = size
	return section
}
