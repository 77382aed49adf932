package logstore

import (
	"slices"

	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// Found is a record that a search by time found.
type Found struct {
	Offset    kafka.Offset
	Timestamp kafka.Timestamp
	Epoch     kafka.LeaderEpoch // NoLeaderEpoch in the old formats.
}

// FindTime returns the first record whose time is at least t. It searches to
// the end of the log, so the caller must apply its reader's limit.
func (l *Log) FindTime(t kafka.Timestamp) (found Found, ok bool, err error) {
	err = l.inspect(func(views []segment.View, start, _ kafka.Offset) (err error) {
		found, ok, err = findTime(views, t, start)
		return err
	})
	return found, ok && err == nil, err
}

// FindMaxTime returns the first record that has the largest timestamp.
func (l *Log) FindMaxTime() (found Found, ok bool, err error) {
	err = l.inspect(func(views []segment.View, start, _ kafka.Offset) (err error) {
		found, ok, err = findMaxTime(views, start)
		return err
	})
	return found, ok && err == nil, err
}

func findMaxTime(views []segment.View, from kafka.Offset) (found Found, ok bool, err error) {
	var largest, largestVisible kafka.Timestamp
	for _, view := range views {
		latest, err := view.Latest()
		if err != nil {
			return found, false, err
		}
		if largest = max(largest, latest.Timestamp); view.Base >= from {
			largestVisible = max(largestVisible, latest.Timestamp)
		}
	}
	if found, ok, err = findTime(views, largest, from); ok || err != nil {
		return found, ok, err
	}
	// That record lies below the start, and the indexes say nothing of the second
	// latest. It is found by halving the range of times.
	for low, high := largestVisible, largest; low < high; {
		middle := low + (high-low)/2
		later, exists, err := findTime(views, middle, from)
		if err != nil {
			return found, false, err
		}
		if exists {
			found, ok, low = later, true, later.Timestamp+1
		} else {
			high = middle
		}
	}
	return found, ok, nil
}

func findTime(views []segment.View, t kafka.Timestamp, from kafka.Offset) (Found, bool, error) {
	for i, view := range views {
		if i+1 < len(views) && views[i+1].Base <= from {
			continue
		}
		if latest, err := view.Latest(); err != nil {
			return Found{}, false, err
		} else if latest.Timestamp < t {
			continue
		}
		if found, ok, err := view.FindTime(t, from); ok || err != nil {
			return Found(found), ok, err
		}
	}
	return Found{}, false, nil
}

// SegmentStartsBefore answers version 0 of ListOffsets: the starts of at most so
// many segments that were last written by the time t, latest first. The end of
// the log counts as a segment written now. t may be -1 for no limit, and -2 for
// the first segment alone.
func (l *Log) SegmentStartsBefore(t kafka.Timestamp, most int) (starts []kafka.Offset, err error) {
	const latest, earliest = -1, -2
	err = l.inspect(func(views []segment.View, start, end kafka.Offset) error {
		starts = starts[:0]
		keep := 0
		for i, view := range views {
			starts = append(starts, max(view.Base, start))
			modified, err := view.ModTime()
			if err != nil {
				return err
			}
			if t == latest || t == earliest && i == 0 || kafka.TimestampOf(modified) <= t {
				keep = i + 1
			}
		}
		if views[len(views)-1].Size > 0 && (t == latest || kafka.TimestampOf(l.store.now()) <= t) {
			starts, keep = append(starts, end), len(starts)+1
		}
		starts = starts[:keep]
		return nil
	})
	slices.Reverse(starts)
	return starts[:min(len(starts), max(most, 0))], err
}
