// Package epoch keeps the offset at which each leader epoch of a log began
// (KIP-101). Two replicas compare these to find where their logs part.
package epoch

import (
	"slices"
	"sort"

	"klamm/internal/logfile"
	"klamm/kafka"
)

// History lists epochs, whose numbers and starts both rise strictly.
type History struct {
	starts []logfile.EpochStart
	// Unsaved is set by every change. Whoever saves the history clears it.
	Unsaved bool
}

// Decode reads a leader epoch checkpoint.
func Decode(text []byte) (History, error) {
	starts, err := logfile.DecodeEpochs(text)
	var h History
	for _, e := range starts {
		h.Begin(e.Epoch, e.Start)
	}
	h.Unsaved = false
	return h, err
}

// Encode returns the text of the checkpoint.
func (h *History) Encode() []byte { return logfile.EncodeEpochs(h.starts) }

// Last returns the latest epoch, or NoLeaderEpoch.
func (h *History) Last() kafka.LeaderEpoch {
	if len(h.starts) == 0 {
		return kafka.NoLeaderEpoch
	}
	return h.starts[len(h.starts)-1].Epoch
}

// Begin notes that the log goes on in an epoch from start. Entries that
// contradict that, or that would be left with no records, are dropped.
func (h *History) Begin(epoch kafka.LeaderEpoch, start kafka.Offset) {
	if epoch < 0 || epoch == h.Last() && h.starts[len(h.starts)-1].Start <= start {
		return
	}
	h.starts = slices.DeleteFunc(h.starts, func(e logfile.EpochStart) bool {
		return e.Epoch > epoch || e.Start >= start
	})
	if epoch != h.Last() {
		h.starts = append(h.starts, logfile.EpochStart{Epoch: epoch, Start: start})
	}
	h.Unsaved = true
}

// Observe notes a batch. One that agrees with the history changes nothing, so a
// replay keeps the later entries.
func (h *History) Observe(epoch kafka.LeaderEpoch, first, last kafka.Offset) {
	if h.At(first) != epoch || h.At(last) != epoch {
		h.Begin(epoch, first)
	}
}

// above returns the index of the first entry that starts after offset.
func (h *History) above(offset kafka.Offset) int {
	if n := len(h.starts); n == 0 || h.starts[n-1].Start <= offset {
		return n
	}
	return sort.Search(len(h.starts), func(i int) bool { return h.starts[i].Start > offset })
}

// At returns the epoch that holds an offset, or NoLeaderEpoch.
func (h *History) At(offset kafka.Offset) kafka.LeaderEpoch {
	if i := h.above(offset); i > 0 {
		return h.starts[i-1].Epoch
	}
	return kafka.NoLeaderEpoch
}

// End returns the latest known epoch that is not above the given one, and the
// offset at which it ended. An epoch older than all that are known ended where
// the first began, and a newer one is unknown.
func (h *History) End(epoch kafka.LeaderEpoch, logEnd kafka.Offset) (kafka.LeaderEpoch, kafka.Offset) {
	next := sort.Search(len(h.starts), func(i int) bool { return h.starts[i].Epoch > epoch })
	switch {
	case epoch < 0 || epoch > h.Last():
		return kafka.NoLeaderEpoch, kafka.NoOffset
	case next == len(h.starts):
		return epoch, logEnd
	case next == 0:
		return epoch, h.starts[0].Start
	}
	return h.starts[next-1].Epoch, h.starts[next].Start
}

// DropFrom forgets the epochs that start at or after offset.
func (h *History) DropFrom(offset kafka.Offset) {
	if i := h.above(offset - 1); i < len(h.starts) {
		h.starts, h.Unsaved = h.starts[:i], true
	}
}

// DropBefore makes the history begin no earlier than offset.
func (h *History) DropBefore(offset kafka.Offset) {
	if i := h.above(offset); i > 0 && h.starts[0].Start < offset {
		h.starts = slices.Delete(h.starts, 0, i-1)
		h.starts[0].Start, h.Unsaved = offset, true
	}
}
