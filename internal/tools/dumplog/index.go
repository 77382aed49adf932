package dumplog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// dumpIndex prints an offset index or a time index, up to its padding.
func (t *tool) dumpIndex(path string, name logfile.Name) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	width := logfile.OffsetEntrySize
	if name.Kind == logfile.TimeIndex {
		width = logfile.TimeEntrySize
	}
	if len(content)%width != 0 {
		return fmt.Errorf("%s is corrupt: its %d bytes are not whole entries of %d", path, len(content), width)
	}
	entries := slices.Collect(slices.Chunk(content, width))
	if i := slices.IndexFunc(entries, logfile.IsPadding); i >= 0 {
		entries = entries[:i]
	}
	switch {
	case len(entries) == 0 && name.Kind == logfile.OffsetIndex:
		t.print("%s is empty.\n", path)
		return nil
	case t.sanityOnly:
		// The first field of either kind only grows, and is written big-endian.
		if !slices.IsSortedFunc(entries, slices.Compare) {
			return fmt.Errorf("%s is corrupt: its entries are out of order", path)
		}
		t.print("%s passed sanity check.\n", path)
		return nil
	}
	segment, size, err := open(filepath.Join(filepath.Dir(path), logfile.Name{Offset: name.Offset, Kind: logfile.Log, Stage: name.Stage}.String()))
	if err != nil {
		return err
	}
	defer func() { _ = segment.Close() }()
	batches := batchFinder{file: segment, size: size}
	if name.Kind == logfile.OffsetIndex {
		t.dumpOffsetEntries(path, entries, name.Offset, &batches)
	} else {
		t.dumpTimeEntries(path, entries, name.Offset, &batches)
	}
	return batches.err
}

// batchFinder looks up the batches that index entries name.
type batchFinder struct {
	file io.ReaderAt
	size int64
	err  error // From the file. Bytes that are no batch are merely not found.
}

// find returns the first batch from a position on that reaches an offset. If there
// is none, its Last is NoOffset.
func (f *batchFinder) find(position int64, offset kafka.Offset) (h record.Header, at int64) {
	scan := record.Scan(f.file, position, f.size, record.Skim)
	for h.Last = kafka.NoOffset; h.Last == kafka.NoOffset && scan.Next(); {
		if scan.Last >= offset {
			h, position = scan.Header, scan.Position
		}
	}
	err := scan.Close()
	if _, bad := errors.AsType[*record.BadBatch](err); !bad && f.err == nil {
		f.err = err
	}
	return h, position
}

// report adds findings under a heading, if there are any.
func (t *tool) report(heading, path string, lines []string) {
	if len(lines) > 0 {
		t.findings = append(append(t.findings, heading+" :"+path), lines...)
	}
}

func (t *tool) dumpOffsetEntries(path string, entries [][]byte, base kafka.Offset, batches *batchFinder) {
	var mismatches []string
	for _, encoded := range entries {
		e := logfile.DecodeOffsetEntry(encoded, base)
		if h, _ := batches.find(e.Position, 0); h.Last != e.Offset {
			mismatches = append(mismatches, fmt.Sprintf("  Index offset: %d, log offset: %d", e.Offset, h.Last))
		}
		if !t.verifyOnly {
			t.print("offset: %d position: %d\n", e.Offset, e.Position)
		}
	}
	t.report("Mismatches in", path, mismatches)
}

func (t *tool) dumpTimeEntries(path string, entries [][]byte, base kafka.Offset, batches *batchFinder) {
	var mismatches, disorder, missing []string
	var position int64
	previous := logfile.TimeEntry{Timestamp: kafka.NoTimestamp}
	for _, encoded := range entries {
		e := logfile.DecodeTimeEntry(encoded, base)
		if e.Offset < previous.Offset {
			position = 0
		}
		var h record.Header
		if h, position = batches.find(position, e.Offset); h.Last != e.Offset {
			missing = append(missing, fmt.Sprintf("Indexed offset: %d, found log offset: %d", e.Offset, h.Last))
		} else if h.MaxTimestamp != e.Timestamp {
			mismatches = append(mismatches, fmt.Sprintf("  Index timestamp: %d, log timestamp: %d", e.Timestamp, h.MaxTimestamp))
		}
		if e.Timestamp <= previous.Timestamp {
			disorder = append(disorder, fmt.Sprintf("  Index timestamp: %d, Previously indexed timestamp: %d", e.Timestamp, previous.Timestamp))
		}
		if previous = e; !t.verifyOnly {
			t.print("timestamp: %d offset: %d\n", e.Timestamp, e.Offset)
		}
	}
	t.report("Found timestamp mismatch in", path, mismatches)
	t.report("Found out of order timestamp in", path, disorder)
	t.report("The following indexed offsets are not found in", path, missing)
}
