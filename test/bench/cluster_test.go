package bench_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/zkstore"
)

// quickExpiry shortens the wait for a dead broker's session, which no figure includes.
var quickExpiry = map[string]string{"zookeeper.session.timeout.ms": "6000", "zookeeper.connection.timeout.ms": "30000"}

// BenchmarkCluster takes a new cluster of three through its life in each round.
func BenchmarkCluster(b *testing.B) {
	zooKeeper := zktest.Start(b)
	for range *rounds {
		for _, kind := range kinds() {
			s := newSide(b, zooKeeper, kind, 3, quickExpiry)
			live(b, s, func(title string, result sample, figures ...figure) {
				note(clusterTable, title, s.name, result, figures...)
			})
			s.discard(b)
		}
	}
}

func live(b *testing.B, s *side, report reporter) {
	const count = 3000
	harness.Binary(b) // Building it is no part of a start.
	first := s.Brokers[0]
	started := stopwatch(func() {
		first.Launch(b, s.kind)
		poll(b, func() bool {
			metadata, ok := ask(first, &kmsg.MetadataRequest{Version: 1}).(*kmsg.MetadataResponse)
			return ok && metadata.ControllerID >= 0
		})
	})
	started.resident = residentBytes(b, first.PID())
	report("Start of an empty broker", started, seconds.aimingAt(20), resident.aimingAt(10))
	for _, broker := range s.Brokers[1:] {
		broker.Start(b, s.kind)
	}
	s.AwaitBrokers(b)
	warm, _ := s.createWide(b, "warm-up", count/10)
	warm.remove(b)

	t, created := s.createWide(b, "wide", count)
	report("Creating 3,000 partitions at RF 3", created, seconds.aimingAt(5))
	t.writeToEach(b, count)
	report("Idle with those", s.idle(b), coreShare.aimingAt(10), resident.aimingAt(10))

	controller := s.Controller(b)
	s.crash(b, controller)
	report("Failover of the controller's broker", stopwatch(func() { t.awaitServed(b, count, 2) }), seconds.aimingAt(5))
	report("Its restart after kill -9, to a full ISR", stopwatch(func() {
		controller.Launch(b, s.kind)
		t.awaitServed(b, count, 3)
	}), seconds.aimingAt(5))

	// The new controller has had its share of the leaders all along.
	leaving := s.Controller(b)
	report("Controlled shutdown", stopwatch(func() { leaving.Shutdown(b) }), seconds.aimingAt(5))
	t.awaitServed(b, count, 2)
}

// createWide times the creation of a topic that every broker has a replica of.
func (s *side) createWide(b *testing.B, name string, count int32) (topic, sample) {
	t, admin := topic{s, name}, s.Admin(b)
	admin.SetTimeoutMillis(0) // Answer at once.
	_, err := admin.ListBrokers(b.Context())
	require.NoError(b, err)
	return t, stopwatch(func() {
		_, _ = admin.CreateTopic(b.Context(), count, int16(len(s.Brokers)), nil, name) // The wait shows whether it worked.
		t.awaitServed(b, count, len(s.Brokers))
	})
}

// awaitServed waits until each partition has so many replicas in sync, and a
// leader that answers for it.
func (t topic) awaitServed(b *testing.B, count int32, inSync int) {
	// The broker that has run longest is least likely to be behind.
	running := slices.DeleteFunc(slices.Clone(t.Brokers), func(broker *harness.Broker) bool { return !broker.Running() })
	witness := slices.MinFunc(running, func(a, b *harness.Broker) int { return a.PID() - b.PID() })
	request := &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}
	poll(b, func() bool {
		metadata, ok := ask(witness, request).(*kmsg.MetadataResponse)
		if !ok || len(metadata.Topics[0].Partitions) != int(count) {
			return false
		}
		led := map[int32][]int32{}
		for _, p := range metadata.Topics[0].Partitions {
			if p.Leader < 0 || len(p.ISR) != inSync {
				return false
			}
			led[p.Leader] = append(led[p.Leader], p.Partition)
		}
		for leader, partitions := range led {
			// Kafka answers for a new partition before its own metadata lets it take writes.
			if own, ok := ask(t.Brokers[leader], request).(*kmsg.MetadataResponse); !ok || len(own.Topics[0].Partitions) != int(count) {
				return false
			}
			ends, ok := ask(t.Brokers[leader], endOffsetsRequest(t.name, partitions)).(*kmsg.ListOffsetsResponse)
			if !ok || slices.ContainsFunc(ends.Topics[0].Partitions, func(p kmsg.ListOffsetsResponseTopicPartition) bool { return p.ErrorCode != 0 }) {
				return false
			}
		}
		return true
	})
}

// writeToEach gives every replica something to sync, recover and catch up with.
func (t topic) writeToEach(b *testing.B, count int32) {
	client := t.Client(b, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	var records []*kgo.Record
	for partition := range count {
		records = append(records, &kgo.Record{Topic: t.name, Partition: partition, Value: randomBytes(100)})
	}
	require.NoError(b, client.ProduceSync(harness.Context(b), records...).FirstErr())
	ends, err := kadm.NewClient(client).ListEndOffsets(harness.Context(b), t.name)
	require.NoError(b, err)
	ends.Each(func(end kadm.ListedOffset) { require.EqualValues(b, 1, end.Offset) })
}

// idle measures a stretch without clients, after one as long for work to die down.
func (s *side) idle(b *testing.B) sample {
	stretch := 3 * *roundTime
	time.Sleep(stretch)
	return s.timed(b, func() sample {
		time.Sleep(stretch)
		return sample{}
	})
}

func (s *side) connect(b *testing.B, options zkstore.EnsembleOptions) *zkstore.Store {
	ensemble, err := zkstore.NewEnsemble(s.Connect, options)
	require.NoError(b, err)
	store, err := ensemble.Connect(b.Context())
	require.NoError(b, err)
	b.Cleanup(store.Close)
	return store
}

// crash kills a broker, and returns at the moment that its znode goes. The wait
// for that is a setting, and so is kept out of the figures.
func (s *side) crash(b *testing.B, broker *harness.Broker) {
	gone := make(chan struct{}, 1)
	stop, err := s.connect(b, zkstore.EnsembleOptions{}).WatchBroker(broker.ID, func() { gone <- struct{}{} })
	require.NoError(b, err)
	defer stop()
	broker.Kill()
	<-gone
}
