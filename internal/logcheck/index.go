package logcheck

import (
	"path/filepath"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
)

// indexCheck matches a segment's index entries with its batches as they pass.
type indexCheck struct {
	base                 kafka.Offset
	offsetPath, timePath string
	offsets, times       []byte // The entries not yet matched.
}

func (in *inspector) indexes(logPath string, base kafka.Offset, needed bool) *indexCheck {
	read := func(kind logfile.Kind) (string, []byte) {
		path := filepath.Join(filepath.Dir(logPath), logfile.Name{Offset: base, Kind: kind}.String())
		content, ok := in.read(path)
		if !ok && needed {
			in.blemish(path, "is missing, and will be rebuilt")
		}
		return path, content
	}
	c := &indexCheck{base: base}
	c.offsetPath, c.offsets = read(logfile.OffsetIndex)
	c.timePath, c.times = read(logfile.TimeIndex)
	return c
}

func (c *indexCheck) pass(batch *record.Scanner) {
	if len(c.offsets) >= logfile.OffsetEntrySize {
		if e := logfile.DecodeOffsetEntry(c.offsets, c.base); e.Position == batch.Position && e.Offset >= batch.Last {
			c.offsets = c.offsets[logfile.OffsetEntrySize:]
		}
	}
	if len(c.times) >= logfile.TimeEntrySize {
		if e := logfile.DecodeTimeEntry(c.times, c.base); e.Offset <= batch.Last && e.Timestamp == batch.MaxTimestamp {
			c.times = c.times[logfile.TimeEntrySize:]
		}
	}
}

// report names the first entry of each index that is trusted and matched no batch.
func (c *indexCheck) report(in *inspector, trusted kafka.Offset) {
	const advice = "the entry for offset %d matches no batch; remove the file while the broker is stopped, to have it rebuilt"
	if len(c.offsets) >= logfile.OffsetEntrySize && !logfile.IsPadding(c.offsets[:logfile.OffsetEntrySize]) {
		if e := logfile.DecodeOffsetEntry(c.offsets, c.base); e.Offset < trusted {
			in.blemish(c.offsetPath, advice, e.Offset)
		}
	}
	if len(c.times) >= logfile.TimeEntrySize && !logfile.IsPadding(c.times[:logfile.TimeEntrySize]) {
		if e := logfile.DecodeTimeEntry(c.times, c.base); e.Offset < trusted {
			in.fault(c.timePath, advice, e.Offset)
		}
	}
}
