package survey

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"klamm/internal/health"
	"klamm/kafka"
)

// A sample's cost grows with the cluster, so its life does too. That keeps an
// open console's share of the CPU about the same at any size.
const (
	basePace         = 2 * time.Second
	pacePerPartition = 400 * time.Microsecond // For each partition, and each committed offset.
	pacePerGroup     = 10 * time.Millisecond
	slowestPace      = time.Minute
)

// Sample is one moment of the cluster. Nothing in it may be changed.
type Sample struct {
	At time.Time
	// Pace is how long the sample serves.
	Pace time.Duration
	// Logs has the partitions whose leader answered.
	Logs map[kafka.TopicPartition]Log
	// Sizes has the bytes of each replica, by the broker that holds it.
	Sizes map[kafka.BrokerID]map[kafka.TopicPartition]int64
	Disks []health.Disk
	// Groups are sorted by name.
	Groups []*Group
	// Moves are the running reassignments, and Ended those that an earlier
	// sample saw running.
	Moves, Ended []Move
	// Failures says why a broker's share is missing, in whole or in part. The
	// errors name no topic and no group.
	Failures map[kafka.BrokerID]error
	// Silent are the brokers that did not answer at all.
	Silent []kafka.BrokerID
	// History ends with this sample's own point.
	History []Point
}

// Log is a partition as its leader has it.
type Log struct {
	End   kafka.Offset // The high watermark.
	Bytes int64
	Rate  Rate // Since the sample before.
}

// Rate is how fast logs grow, for each second.
type Rate struct {
	Records float64 `json:"records"`
	// Bytes are as stored. A log that shrank between two samples counts as none.
	Bytes float64 `json:"bytes"`
}

// Plus adds two rates.
func (r Rate) Plus(other Rate) Rate { return Rate{r.Records + other.Records, r.Bytes + other.Bytes} }

// Point is what the charts keep of a sample. It is by topic and group, so that a
// viewer can be shown the sum of what is theirs to see. Zeros are left out.
type Point struct {
	At    time.Time
	Rates map[string]Rate // Nil for a first sample, which has none before it.
	Lags  map[Subscription]int64
}

// Subscription is one group's reading of one topic.
type Subscription struct{ Group, Topic string }

// Move is a partition's reassignment.
type Move struct {
	Partition                  kafka.TopicPartition
	Replicas, Adding, Removing []kafka.BrokerID
	Ended                      time.Time // When it was first missed.
}

// Lag returns how many records a group has yet to commit in a partition, if it
// has committed there and the leader answered.
func (s *Sample) Lag(group *Group, tp kafka.TopicPartition) (int64, bool) {
	committed, commits := group.Committed[tp]
	log, known := s.Logs[tp]
	return max(0, int64(log.End-committed)), commits && known
}

// merge makes a sample of the brokers' reports and the sample before, if any.
func merge(at time.Time, reports []report, before *Sample) *Sample {
	s := &Sample{At: at, Sizes: map[kafka.BrokerID]map[kafka.TopicPartition]int64{}, Failures: map[kafka.BrokerID]error{}}
	point := Point{At: at, Lags: map[Subscription]int64{}}
	if before == nil {
		before = &Sample{}
	} else {
		point.Rates = map[string]Rate{}
	}
	s.Logs = make(map[kafka.TopicPartition]Log, len(before.Logs))
	groups := map[string]*Group{} // Two brokers may list a group that is changing hands.
	var moves []Move
	for _, r := range reports {
		if s.Sizes[r.broker] = r.sizes; r.err != nil {
			s.Failures[r.broker] = r.err
		}
		if s.Disks = append(s.Disks, r.disks...); r.silent {
			s.Silent = append(s.Silent, r.broker)
		}
		for tp, end := range r.ends {
			log := Log{End: end, Bytes: r.sizes[tp]}
			if log.Rate = s.growth(before, r.broker, tp, end); log.Rate != (Rate{}) {
				point.Rates[tp.Topic] = point.Rates[tp.Topic].Plus(log.Rate)
			}
			s.Logs[tp] = log
		}
		for _, group := range r.groups {
			groups[group.Name] = group
		}
		if r.moves != nil {
			moves = r.moves
		}
	}
	s.Groups = slices.SortedFunc(maps.Values(groups), func(a, b *Group) int { return cmp.Compare(a.Name, b.Name) })
	s.followMoves(before, moves)

	s.Pace = basePace + pacePerPartition*time.Duration(len(s.Logs))
	for _, group := range s.Groups {
		s.Pace += pacePerGroup + pacePerPartition*time.Duration(len(group.Committed))
		for tp := range group.Committed {
			if lag, known := s.Lag(group, tp); known && lag > 0 {
				point.Lags[Subscription{group.Name, tp.Topic}] += lag
			}
		}
	}
	s.Pace = min(s.Pace, slowestPace)
	s.History = append(since(before.History, at, func(p Point) time.Time { return p.At }), point)
	return s
}

// growth compares a partition with the sample before. Sizes are compared on one
// broker, since replicas delete their old segments at different times.
func (s *Sample) growth(before *Sample, leader kafka.BrokerID, tp kafka.TopicPartition, end kafka.Offset) (rate Rate) {
	old, known := before.Logs[tp]
	if !known {
		return rate
	}
	seconds := s.At.Sub(before.At).Seconds()
	rate.Records = float64(max(0, end-old.End)) / seconds
	if oldSize, known := before.Sizes[leader][tp]; known {
		rate.Bytes = float64(max(0, s.Sizes[leader][tp]-oldSize)) / seconds
	}
	return rate
}

// followMoves notes the moves that have ended. Without word from a controller,
// moves is nil, and those of the sample before stand.
func (s *Sample) followMoves(before *Sample, moves []Move) {
	s.Moves, s.Ended = moves, since(before.Ended, s.At, func(m Move) time.Time { return m.Ended })
	if moves == nil {
		s.Moves = before.Moves
	}
	listed := map[kafka.TopicPartition]bool{}
	for _, move := range s.Moves {
		listed[move.Partition] = true
	}
	s.Ended = slices.DeleteFunc(s.Ended, func(m Move) bool { return listed[m.Partition] })
	for _, move := range before.Moves {
		if !listed[move.Partition] {
			move.Ended = s.At
			s.Ended = append(s.Ended, move)
		}
	}
}
