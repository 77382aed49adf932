package logstore

import (
	"errors"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore/internal/disk"
	"klamm/logstore/internal/segment"
)

// move is the copy of a log that grows in another directory. It is made file by
// file, so it ends up the same byte for byte. The log's work guards it.
//
// Errors from the target are turned into StorageError where they arise, so that
// only the source's are left for the log to blame on its own directory.
type move struct {
	dir    *directory
	folder *disk.Folder
	copies []*segment.Copy // Of the log's first segments, in order.
	buffer []byte
	// stage is Cleaned until the copy is whole. Before that it may end inside a
	// batch or lack a segment, and a Java broker that found it under live names
	// would append to it. Under these it deletes the files and starts over.
	stage logfile.Stage

	// The log's mu guards these.
	size    int64
	reached kafka.Offset
}

// copyStep copies about budget bytes, and switches over if that was the rest.
func (l *Log) copyStep(m *move, budget int) (int, error) {
	bytes, err := l.catchUp(m, budget)
	if err == nil {
		err = m.sync()
	}
	if err != nil || bytes >= budget {
		return bytes, err
	}
	return bytes, l.switchOver(m)
}

func (l *Log) catchUp(m *move, budget int) (int, error) {
	l.mu.Lock()
	err, views, end := l.usable(), viewsOf(l.segments), l.end
	l.mu.Unlock()
	if err != nil {
		return 0, err
	}
	bytes, err := m.follow(views, budget)

	l.mu.Lock()
	defer l.mu.Unlock()
	m.size, m.reached = 0, views[0].Base
	for i, c := range m.copies {
		if i == len(views) || views[i].Segment != c.Source {
			break
		}
		next := end
		if i+1 < len(views) {
			next = views[i+1].Base
		}
		// Offsets are taken as spread evenly over the segment.
		share := float64(c.Copied[segment.DataAt]+1) / float64(views[i].Size+1)
		m.size, m.reached = m.size+c.Copied[segment.DataAt], views[i].Base+kafka.Offset(share*float64(next-views[i].Base))
	}
	return bytes, err
}

// follow makes the copy more like the given segments.
func (m *move) follow(views []segment.View, budget int) (bytes int, err error) {
	if err := m.dropStale(views); err != nil {
		return 0, err
	}
	for i, view := range views {
		if i == len(m.copies) || m.copies[i].Source != view.Segment {
			c, err := view.Segment.StartCopy(m.folder, m.stage)
			if err != nil {
				return bytes, m.dir.failed(err)
			}
			m.copies = slices.Insert(m.copies, i, c)
		}
		n, err := m.copySegment(m.copies[i], view, budget-bytes)
		if bytes += n; err != nil || bytes >= budget {
			return bytes, err
		}
		if c := m.copies[i]; i < len(views)-1 && (n > 0 || !c.Sealed) {
			modified, err := view.ModTime()
			if err != nil {
				return bytes, err
			}
			if err := m.folder.SetModTime(c.Target.Data.Path(), modified); err != nil {
				return bytes, m.dir.failed(err)
			}
			c.Sealed = true
		}
	}
	return bytes, nil
}

// dropStale removes the copies of segments that were deleted, compacted or cut.
func (m *move) dropStale(views []segment.View) (err error) {
	current := make(map[*segment.Segment]bool, len(views))
	for _, view := range views {
		current[view.Segment] = true
	}
	m.copies = slices.DeleteFunc(m.copies, func(c *segment.Copy) bool {
		stale := !current[c.Source] || c.Stale()
		if stale {
			err = errors.Join(err, c.Target.Remove())
		}
		return stale
	})
	return m.dir.failed(err)
}

func (m *move) copySegment(c *segment.Copy, view segment.View, budget int) (bytes int, err error) {
	lengths, err := view.Lengths()
	if err != nil {
		return 0, err
	}
	if m.buffer == nil {
		m.buffer = make([]byte, record.Bulk)
	}
	for i, from := range c.Source.Files() {
		to := c.Target.Files()[i]
		for c.Copied[i] < lengths[i] {
			if bytes >= budget {
				return bytes, nil
			}
			chunk := m.buffer[:min(int64(min(len(m.buffer), budget-bytes)), lengths[i]-c.Copied[i])]
			if _, err := from.ReadAt(chunk, c.Copied[i]); err != nil {
				return bytes, err
			}
			if err := to.Write(chunk, c.Copied[i]); err != nil {
				return bytes, m.dir.failed(err)
			}
			c.Copied[i], bytes = c.Copied[i]+int64(len(chunk)), bytes+len(chunk)
		}
		if from.Exists() {
			if err := to.Create(); err != nil {
				return bytes, m.dir.failed(err)
			}
		}
	}
	return bytes, nil
}

func (m *move) sync() error {
	for _, c := range m.copies {
		if err := c.Target.Sync(); err != nil {
			return m.dir.failed(err)
		}
		c.Target.Rest()
	}
	return nil
}

// setStage renames in such an order that the live segments are always the first.
func (m *move) setStage(stage logfile.Stage) error {
	m.stage = stage
	order := slices.All(m.copies)
	if stage != logfile.Live {
		order = slices.Backward(m.copies)
	}
	for _, c := range order {
		if err := c.Target.SetStage(stage); err != nil {
			return m.dir.failed(err)
		}
	}
	return nil
}
