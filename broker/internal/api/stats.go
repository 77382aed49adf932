package api

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tally"
	"klamm/kafka"
)

const (
	// stripes spreads the connections over copies of the histograms, so that
	// cores seldom write to the same cache line.
	stripes = 16
	// followerFetch is the slot after the API keys. A follower's fetches wait on
	// other things than a consumer's, so they are timed apart.
	followerFetch = kmsg.MaxKey + 1
)

// Stats are the figures that a Server keeps.
type Stats struct {
	times                      [stripes][followerFetch + 1]tally.Durations
	ProduceErrors, FetchErrors ErrorCounts
}

func (c call) observe(took time.Duration) {
	slot := int(c.header.Key)
	if c.fromFollower {
		slot = followerFetch
	}
	c.Stats.times[c.connection%stripes][slot].Observe(took)
}

// Times yields how long the replies took, for each API that has been asked for.
func (s *Stats) Times() iter.Seq2[string, tally.Reading] {
	return func(yield func(string, tally.Reading) bool) {
		for slot := range followerFetch + 1 {
			var copies [stripes]*tally.Durations
			for i := range copies {
				copies[i] = &s.times[i][slot]
			}
			name := kmsg.Key(slot).Name()
			if slot == followerFetch {
				name = "FetchFollower"
			}
			if reading := tally.Read(copies[:]...); reading.Count > 0 && !yield(name, reading) {
				return
			}
		}
	}
}

// ErrorCounts counts the partitions that were answered with each error. The
// index is the code's low byte, and Kafka's codes run from -1 to under 255.
type ErrorCounts [256]atomic.Uint64

func (e *ErrorCounts) add(code kafka.ErrorCode) {
	if code != kafka.NoError {
		e[uint8(code)].Add(1)
	}
}

// All yields the errors that have happened.
func (e *ErrorCounts) All() iter.Seq2[kafka.ErrorCode, uint64] {
	return func(yield func(kafka.ErrorCode, uint64) bool) {
		for i := range e {
			code := kafka.UnknownServerError + kafka.ErrorCode(i)
			if count := e[uint8(code)].Load(); count > 0 && !yield(code, count) {
				return
			}
		}
	}
}
