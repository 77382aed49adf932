package bench_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/zkstore"
)

// The fleet is too large for one machine, so its brokers are stand-ins: each has
// a real ZooKeeper session and a socket, and accepts whatever it is told. Two
// real brokers, which hold no replica, take turns as the controller.
const (
	fleetBrokers     = 200
	fleetTopics      = 2000
	fleetPartitions  = 100 // For each topic, with three replicas.
	firstStandInID   = 1000
	standInsLostEach = 2 // In a round, one dies and one shuts down.
)

type standIn struct {
	id    kafka.BrokerID
	epoch kafka.BrokerEpoch
	store *zkstore.Store
	// The controller's epoch in the latest request of each kind, and how many have come.
	rolesEpoch, metadataEpoch, metadataCount atomic.Int32
}

func BenchmarkFleet(b *testing.B) {
	b.Setenv("_JAVA_OPTIONS", "-Xmx3g -XX:TieredStopAtLevel=4") // These win over the harness's small JVM.
	s := newSide(b, zktest.Start(b), harness.Klamm, 2, quickExpiry)
	store := s.connect(b, zkstore.EnsembleOptions{SessionTimeout: 2 * time.Minute})
	require.NoError(b, store.CreateBasePaths())
	var fleet []*standIn
	for i := range kafka.BrokerID(fleetBrokers) {
		fleet = append(fleet, startStandIn(b, s, firstStandInID+i))
	}
	createFleetTopics(b, store)
	for _, broker := range s.Brokers {
		broker.Launch(b, s.kind)
	}
	awaitTerm(b, fleet, 1)
	s.AwaitBrokers(b)

	report := func(title string, result sample, figures ...figure) {
		note(fleetTable, title, s.name, result, figures...)
	}
	for round := range int32(*rounds) {
		old := s.Controller(b)
		s.crash(b, old)
		report("Failover, until every broker has its roles and all metadata", s.timed(b, func() sample {
			awaitTerm(b, fleet, round+2)
			return sample{}
		}), seconds, cpuSeconds, resident)

		// Those that go are far enough apart to share no partition.
		at := int(round) * 4 * standInsLostEach
		dying, leaving := fleet[at], fleet[at+4]
		controller := s.Controller(b)
		fleet = slices.DeleteFunc(fleet, func(member *standIn) bool { return member == dying })
		report("A broker's death, until the others have the new leaders", timeNews(b, fleet, dying.store.Close), seconds)
		requireNotLeading(b, controller, dying.id)
		report("A controlled shutdown, until the others have the new leaders", timeNews(b, fleet, func() { leaving.askToStop(b, controller) }), seconds)
		requireNotLeading(b, controller, leaving.id)
		fleet = slices.DeleteFunc(fleet, func(member *standIn) bool { return member == leaving })
		timeNews(b, fleet, leaving.store.Close)
		old.Start(b, s.kind)
	}
}

func createFleetTopics(b *testing.B, store *zkstore.Store) {
	for t := range fleetTopics {
		topic := zkstore.Topic{Name: fmt.Sprint("topic-", t), ID: kafka.TopicID{1, byte(t >> 8), byte(t)}, Partitions: map[kafka.PartitionID]zkstore.Assignment{}}
		for p := range fleetPartitions {
			var replicas []kafka.BrokerID
			for replica := range 3 {
				replicas = append(replicas, kafka.BrokerID(firstStandInID+(t*fleetPartitions+p+replica)%fleetBrokers))
			}
			topic.Partitions[kafka.PartitionID(p)] = zkstore.Assignment{Replicas: replicas}
		}
		require.NoError(b, store.CreateTopic(topic, nil))
	}
}

func awaitTerm(b *testing.B, fleet []*standIn, epoch int32) {
	poll(b, func() bool {
		return !slices.ContainsFunc(fleet, func(member *standIn) bool {
			return member.rolesEpoch.Load() < epoch || member.metadataEpoch.Load() < epoch
		})
	})
}

// timeNews times an event until each of the fleet has had one more UpdateMetadata,
// which the controller sends after the roles.
func timeNews(b *testing.B, fleet []*standIn, event func()) sample {
	for _, member := range fleet {
		member.metadataCount.Store(0)
	}
	return stopwatch(func() {
		event()
		poll(b, func() bool {
			return !slices.ContainsFunc(fleet, func(member *standIn) bool { return member.metadataCount.Load() == 0 })
		})
	})
}

// requireNotLeading looks at two topics, which between them have a leader on every stand-in.
func requireNotLeading(b *testing.B, witness *harness.Broker, id kafka.BrokerID) {
	poll(b, func() bool {
		metadata, err := witness.Metadata("topic-0", "topic-1")
		require.NoError(b, err)
		all := slices.Concat(metadata.Topics[0].Partitions, metadata.Topics[1].Partitions)
		return len(all) == fleetBrokers && !slices.ContainsFunc(all, func(p harness.Partition) bool { return p.Leader == int32(id) || p.Leader < 0 })
	})
}

func (m *standIn) askToStop(b *testing.B, controller *harness.Broker) {
	response := ask(controller, &kmsg.ControlledShutdownRequest{Version: 3, BrokerID: int32(m.id), BrokerEpoch: int64(m.epoch)})
	require.Equal(b, &kmsg.ControlledShutdownResponse{Version: 3}, response)
}

func startStandIn(b *testing.B, s *side, id kafka.BrokerID) *standIn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	m := &standIn{id: id, store: s.connect(b, zkstore.EnsembleOptions{SessionTimeout: 2 * time.Minute})}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() {
				for in := bufio.NewReaderSize(socket, 64<<10); m.accept(in, socket) == nil; {
					continue
				}
				_ = socket.Close()
			}()
		}
	}()
	endpoint := kafka.Endpoint{Listener: "PLAINTEXT", Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)}
	m.epoch, err = m.store.Register(kafka.Broker{ID: id, Endpoints: []kafka.Endpoint{endpoint}}, time.Now())
	require.NoError(b, err)
	return m
}

// accept reads one request and reports success. It decodes only the start, as
// the stand-ins' work would otherwise hide the controller's.
func (m *standIn) accept(in *bufio.Reader, out io.Writer) error {
	var size int32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return err
	}
	start, err := in.Peek(min(int(size), 256))
	if err != nil {
		return err
	}
	header, rest, _ := wire.ReadRequestStart(start)
	header.Flexible = true
	_, body, err := header.ReadClientID(rest)
	if err != nil {
		return err
	}
	const afterControllerIDAndKind = 5
	epoch := int32(binary.BigEndian.Uint32(body[afterControllerIDAndKind:]))
	if _, err := in.Discard(int(size)); err != nil {
		return err
	}
	response := header.Key.Response()
	response.SetVersion(header.Version)
	frame, err := header.AppendResponse(nil, response)
	if err == nil {
		_, err = out.Write(frame)
	}
	switch header.Key {
	case kmsg.LeaderAndISR:
		m.rolesEpoch.Store(epoch)
	case kmsg.UpdateMetadata:
		m.metadataEpoch.Store(epoch)
		m.metadataCount.Add(1)
	}
	return err
}
