package node

import (
	"context"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/api"
	"klamm/broker/internal/member"
	"klamm/broker/internal/network"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/logging"
	"klamm/internal/vfs"
	"klamm/internal/wire"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// lone is a cluster of one broker, all in memory and in the test's goroutine.
// It has no network and no real disk, so no request can make it reach either.
type lone struct {
	*Node
	*controller.Machine
	t        testing.TB
	now      time.Time
	tree     *zkstore.Embedded
	disk     *vfs.Mem
	server   *api.Server
	couriers []peer.Caller
	refused  bool // The last frame reached no handler, or one that hung up at once.
}

func loneSettings(t testing.TB) *config.Broker {
	settings, _, err := config.FromMap(map[string]string{
		"broker.id": "0", "log.dirs": "/a,/b", "klamm.log.dir.reserved.bytes": "0",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.num.partitions": "1",
		"transaction.state.log.min.isr": "1", "group.initial.rebalance.delay.ms": "0",
		"authorizer.class.name": "kafka.security.authorizer.AclAuthorizer", "allow.everyone.if.no.acl.found": "true",
		"delegation.token.secret.key": "secret",
	})
	require.NoError(t, err)
	return settings
}

func startLone(t testing.TB, settings *config.Broker) *lone {
	// A handler may wait for the controller, which is this goroutine, until a deadline
	// on the real clock. From long ago, every such deadline has passed.
	l := &lone{t: t, now: time.Unix(1e9, 0), disk: vfs.NewMem()}
	l.tree, l.disk.Now = zkstore.NewMemory(l.clock), l.clock
	require.NoError(t, l.boot(settings))
	return l
}

func (l *lone) clock() time.Time { return l.now }

// boot returns the error with which the broker refuses to start.
func (l *lone) boot(settings *config.Broker) error {
	random := rand.NewChaCha8([32]byte{})
	logs, err := logging.New(io.Discard, "FATAL")
	require.NoError(l.t, err)
	store, err := l.tree.Connect(l.t.Context())
	require.NoError(l.t, err)
	dirs, err := logstore.LockOn(l.disk, settings.LogDirs)
	require.NoError(l.t, err)
	identity, err := member.Identify(store, settings, dirs.Identity(), random)
	if err != nil {
		return err
	}
	l.couriers = nil
	l.Node, err = Open(l.t.Context(), Options{
		Config: settings, Logging: logs, Dirs: dirs, Identity: identity, Store: store, Now: l.clock, Random: random, RecoveryThreads: 1,
		DriveFetcher: func(kafka.BrokerID, *replica.Fetcher) {},
		DriveCourier: func(_ kafka.BrokerID, courier peer.Caller) { l.couriers = append(l.couriers, courier) },
	})
	if err != nil {
		return err
	}
	l.server, l.Machine = l.Serve(l, l), controller.NewMachine(l.ControllerOptions(), store, func() {})
	if err := l.Register(l.now, kafka.Broker{Endpoints: []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "broker", Port: 9092}}}); err != nil {
		return err
	}
	l.pass(0)
	return nil
}

// Handle implements Controller.
func (l *lone) Handle(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	return l.Machine.Handle(l.now, request), nil
}

// Next implements api.ProducerIDs.
func (*lone) Next(context.Context) (kafka.ProducerID, error) { return 0, nil }

// pass moves the clock, and gives each part a few turns.
func (l *lone) pass(d time.Duration) {
	l.now = l.now.Add(d)
	for range 3 {
		_, err := l.Node.Step(l.now)
		require.NoError(l.t, err)
		l.Machine.Step(l.now)
		for _, message := range l.Outbox() {
			if response := l.askItself(message.Request); response != nil {
				l.Replied(l.now, message, response)
			}
		}
		for _, part := range l.Steppers() {
			part.Step(l.now)
		}
		for _, courier := range l.couriers {
			if request, _ := courier.Next(l.now); request == nil {
				continue
			} else if response := l.askItself(request); response != nil {
				courier.Done(l.now, response, nil)
			}
		}
		l.Logs.Maintain(l.now)
	}
}

// askItself gives nil unless the request is answered at once.
func (l *lone) askItself(request kmsg.Request) kmsg.Response {
	return l.exchange(frameOf(l.t, request), func() bool { return false })
}

// send gives nil if the broker hangs up or owes no answer. It waits for an
// answer as long as a request can ask it to.
func (l *lone) send(frame []byte) kmsg.Response {
	pause := time.Millisecond
	return l.exchange(frame, func() bool {
		require.Less(l.t, pause, 100*365*24*time.Hour, "the request is never answered")
		l.pass(pause)
		pause *= 8
		return true
	})
}

func (l *lone) exchange(frame []byte, wait func() bool) kmsg.Response {
	header, _, _ := wire.ReadRequestStart(frame)
	session := l.server.Open(network.Peer{Listener: "PLAINTEXT"}, make(chan struct{}, 1))
	reply, err := session.Serve(l.t.Context(), l.now, frame)
	l.refused = err != nil
	if l.refused {
		return nil
	}
	var out network.Output
	for {
		if again, err := reply.Poll(l.now, &out); err != nil {
			return nil
		} else if again.IsZero() {
			return l.decode(header, &out)
		}
		if !wait() {
			reply.Abandon()
			return nil
		}
	}
}

func (l *lone) decode(header wire.RequestHeader, out *network.Output) kmsg.Response {
	frame, err := out.Take()
	if require.NoError(l.t, err); len(frame) == 0 {
		require.Equal(l.t, kmsg.Produce, header.Key, "only a Produce may go unanswered")
		return nil
	}
	request := header.Key.Request()
	if request.SetVersion(header.Version); header.Key == kmsg.ApiVersions && (header.Version < 0 || header.Version > 4) {
		request.SetVersion(0) // The form of the refusal.
	}
	response, err := wire.ReadResponse(frame[wire.LengthSize:], request, header.CorrelationID)
	require.NoError(l.t, err, "a client cannot read the answer")
	return response
}

func frameOf(t testing.TB, request kmsg.Request) []byte {
	frame, err := wire.AppendRequest(nil, request, 1, "t")
	require.NoError(t, err)
	return frame[wire.LengthSize:]
}
