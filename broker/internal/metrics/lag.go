package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/group"
	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

var (
	lagRecords = gauge("klamm_consumer_lag_records", "Records between a group's committed offsets and the ends of a topic.", "group", "topic")
	lagSeconds = gauge("klamm_consumer_lag_seconds", "The age of the oldest of those records.", "group", "topic")
	lagOmitted = gauge("klamm_consumer_lag_omitted", "Pairs of group and topic that were left out, for being too many.")
	lagUnknown = gauge("klamm_consumer_lag_stale_partitions", "Partitions whose leader did not give their end.")
)

const (
	// maxLagSeries is how many pairs of group and topic are shown, the furthest behind.
	maxLagSeries = 2000
	// maxLooks is how many batches are read from one leader in a round.
	maxLooks = 64
	// A scrape waits for a round up to lagPatience, and then shows the last one.
	lagPatience  = time.Second
	roundTimeout = 10 * time.Second
)

// Lag measures how far behind the groups are that this broker coordinates, so
// each group is reported by one broker. It asks the leaders as any client
// would, so they may be Java brokers, and it works only when it is scraped.
type Lag struct {
	cluster   *metadata.Cache
	positions func() []group.Position
	dial      func(leader kafka.BrokerID) survey.Conn
	wanted    chan chan struct{} // Takes a channel to close at the end of a round.
	latest    atomic.Pointer[lagReport]

	// Only Run uses the rest. Each round keeps the entries that it had a use for.
	ends  map[kafka.TopicPartition]kafka.Offset
	finds map[place]find
}

// place is an offset in a partition.
type place struct {
	kafka.TopicPartition
	offset kafka.Offset
}

// find is what lies at a place.
type find struct {
	written kafka.Timestamp
	// unread marks a place that the last round had no time for.
	unread bool
	// skipTo is set if there is nothing to consume, but a transaction's marker or
	// the gap that retention left.
	skipTo kafka.Offset
}

type subscription struct {
	group group.ID
	topic string
}

// backlog is what a subscription has yet to read.
type backlog struct {
	subscription
	records int64
	oldest  kafka.Timestamp // NoTimestamp if none is known.
}

type lagReport struct {
	backlogs       []backlog
	omitted, stale int
}

// NewLag returns a measurer of the given positions.
func NewLag(cluster *metadata.Cache, positions func() []group.Position, dial func(kafka.BrokerID) survey.Conn) *Lag {
	l := &Lag{cluster: cluster, positions: positions, dial: dial, wanted: make(chan chan struct{})}
	l.latest.Store(&lagReport{})
	return l
}

// Run does a round for each scrape, until ctx ends.
func (l *Lag) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case done := <-l.wanted:
			l.latest.Store(l.round(ctx))
			close(done)
		}
	}
}

func (l *Lag) collect(s scrape) {
	done, impatient := make(chan struct{}), time.After(lagPatience)
	select {
	case l.wanted <- done:
		select {
		case <-done:
		case <-impatient:
		}
	case <-impatient:
	}
	report, now := l.latest.Load(), kafka.TimestampOf(time.Now())
	for _, b := range report.backlogs {
		age := 0.0
		if b.oldest >= 0 {
			age = float64(max(now-b.oldest, 0)) / 1000
		}
		put(s, lagRecords, b.records, string(b.group), b.topic)
		put(s, lagSeconds, age, string(b.group), b.topic)
	}
	put(s, lagOmitted, report.omitted)
	put(s, lagUnknown, report.stale)
}

func (l *Lag) round(ctx context.Context) *lagReport {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	cluster := l.cluster.Current()
	inquiries := map[kafka.BrokerID]*inquiry{}
	for _, position := range l.positions() {
		if p, exists := cluster.Partition(position.Partition); exists && position.Offset >= 0 {
			if inquiries[p.Leader] == nil {
				inquiries[p.Leader] = newInquiry(l.ends, l.finds)
			}
			inquiries[p.Leader].positions = append(inquiries[p.Leader].positions, position)
		}
	}
	var asking sync.WaitGroup
	for leader, inquiry := range inquiries {
		asking.Go(func() {
			conn := l.dial(leader)
			inquiry.run(ctx, conn)
			_ = conn.Close()
		})
	}
	asking.Wait()

	report, backlogs := &lagReport{}, map[subscription]backlog{}
	l.ends, l.finds = map[kafka.TopicPartition]kafka.Offset{}, map[place]find{}
	for _, inquiry := range inquiries {
		inquiry.addTo(backlogs)
		report.stale += inquiry.stale
		maps.Copy(l.ends, inquiry.ends)
		maps.Copy(l.finds, inquiry.finds)
	}
	report.backlogs = slices.SortedFunc(maps.Values(backlogs), func(a, b backlog) int {
		return cmp.Or(cmp.Compare(b.records, a.records), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic))
	})
	report.omitted = max(len(backlogs)-maxLagSeries, 0)
	report.backlogs = report.backlogs[:len(backlogs)-report.omitted]
	return report
}
