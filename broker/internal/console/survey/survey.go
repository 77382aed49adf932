// Package survey finds out what one broker cannot know alone: the offsets, sizes,
// groups, reassignments and records of the whole cluster. It asks the brokers as
// any client would, itself included, at versions that Kafka has had since 2.4.
//
// It works only when asked. Callers share one Sample until that is stale, so ten
// viewers cost the cluster what one does, and all is forgotten soon after the
// last of them leaves. It checks nobody's rights: its callers must.
package survey

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/metadata"
	"klamm/internal/wire"
	"klamm/kafka"
)

const (
	// Memory is how far back the history goes, and how long a Surveyor that
	// nobody asks keeps its samples and connections.
	Memory = 5 * time.Minute
	// patience is how long a sample waits for a broker. One that hangs is
	// reported, and the figures of the others are shown.
	patience = 5 * time.Second
)

// Conn carries one request at a time to one broker, and dials when it needs to.
type Conn interface {
	Do(ctx context.Context, request kmsg.Request) (kmsg.Response, error)
	Close() error
}

// Surveyor samples one cluster. It is safe for concurrent use.
type Surveyor struct {
	cluster *metadata.Cache
	dial    func(kafka.BrokerID) Conn

	mu     sync.Mutex // Held while a sample is taken, so that callers share it.
	conns  map[kafka.BrokerID]Conn
	latest *Sample
	taken  time.Time // When latest was complete.
	idle   *time.Timer
}

// New returns a Surveyor that has asked nothing yet.
func New(cluster *metadata.Cache, dial func(kafka.BrokerID) Conn) *Surveyor {
	return &Surveyor{cluster: cluster, dial: dial, conns: map[kafka.BrokerID]Conn{}}
}

// Sample returns the latest sample, after taking a new one if that is stale.
func (s *Surveyor) Sample() *Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A page that polls at the pace must not find the same sample twice.
	if s.latest != nil && time.Since(s.taken) < s.latest.Pace*9/10 {
		return s.latest
	}
	ctx, finished := patiently()
	defer finished()
	s.latest = s.take(ctx)
	s.taken = time.Now()
	if s.idle == nil {
		s.idle = time.AfterFunc(Memory, s.Forget)
	}
	s.idle.Reset(Memory)
	return s.latest
}

// Forget drops the samples and hangs up. The next Sample starts afresh.
func (s *Surveyor) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		s.idle.Stop()
	}
	for _, conn := range s.conns {
		_ = conn.Close()
	}
	clear(s.conns)
	s.latest = nil
}

// take asks all live brokers at once.
func (s *Surveyor) take(ctx context.Context) *Sample {
	at, cluster := time.Now(), s.cluster.Current()
	led := byLeader(cluster)
	reports := make([]report, len(cluster.Brokers))
	var asking sync.WaitGroup
	for i, broker := range cluster.Brokers {
		if s.conns[broker.ID] == nil {
			s.conns[broker.ID] = s.dial(broker.ID)
		}
		conn := s.conns[broker.ID]
		asking.Go(func() { reports[i] = interview(ctx, conn, broker.ID, led[broker.ID], broker.ID == cluster.Controller) })
	}
	asking.Wait()
	return merge(at, reports, s.latest)
}

// byLeader lists the partitions that each broker leads, in order.
func byLeader(cluster *metadata.Cluster) map[kafka.BrokerID][]kafka.TopicPartition {
	led := map[kafka.BrokerID][]kafka.TopicPartition{}
	for _, name := range cluster.TopicNames() {
		for _, partition := range cluster.Topic(name).Partitions {
			led[partition.Leader] = append(led[partition.Leader], kafka.TopicPartition{Topic: name, Partition: partition.ID})
		}
	}
	return led
}

// Starts returns the first offset of those of a topic's partitions whose leader
// answers. Only a topic's own view needs them, so they are in no Sample.
func (s *Surveyor) Starts(topic string, partitions []metadata.Partition) map[kafka.TopicPartition]kafka.Offset {
	led := map[kafka.BrokerID][]kafka.TopicPartition{}
	for _, partition := range partitions {
		led[partition.Leader] = append(led[partition.Leader], kafka.TopicPartition{Topic: topic, Partition: partition.ID})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, finished := patiently()
	defer finished()
	starts := map[kafka.TopicPartition]kafka.Offset{}
	for leader, conn := range s.conns {
		if s.latest.Failures[leader] == nil {
			_ = ListOffsets(ctx, conn, led[leader], wire.EarliestOffset, starts) // What is missing shows as unknown.
		}
	}
	return starts
}

// patiently returns a context that ends only if the patience runs out, since its
// end closes the connections that were last used under it. It is no viewer's:
// one who leaves must not spoil a sample that others will see.
func patiently() (ctx context.Context, finished func() bool) {
	ctx, cancel := context.WithCancel(context.Background())
	return ctx, time.AfterFunc(patience, cancel).Stop
}

// ask sends a request and gives the response its type.
func ask[Response kmsg.Response](ctx context.Context, conn Conn, request kmsg.Request) (Response, error) {
	response, err := conn.Do(ctx, request)
	if err != nil {
		var none Response
		return none, err
	}
	return response.(Response), nil
}

// errorOf is nil for NoError.
func errorOf(code int16) error {
	if code == 0 {
		return nil
	}
	return kafka.ErrorCode(code)
}

// since returns the end of a list in order of time, without what is older than
// Memory. It is a copy, since earlier samples are still being read.
func since[T any](list []T, now time.Time, timeOf func(T) time.Time) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return now.Sub(timeOf(item)) > Memory })
}
