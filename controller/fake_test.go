package controller

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"klamm/internal/interbroker"
	"klamm/kafka"
	"klamm/zkstore"
)

type replicas = []kafka.BrokerID

func tp(topic string, partition kafka.PartitionID) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: topic, Partition: partition}
}

// world is a cluster on one goroutine: real Machines on an embedded tree, and
// brokers that obey them as strictly as Java's do, but hold no records.
type world struct {
	t        testing.TB
	now      time.Time
	tree     *zkstore.Embedded
	operator *zkstore.Store
	brokers  map[kafka.BrokerID]*fakeBroker
	settings Settings
	random   *rand.ChaCha8
	logger   *zap.Logger
	logs     *observer.ObservedLogs
	slow     bool   // Followers do not catch up.
	onStep   func() // Called before each delivery.
	trace    []string
}

type fakeBroker struct {
	id      kafka.BrokerID
	store   *zkstore.Store // Nil while it is down.
	epoch   kafka.BrokerEpoch
	machine *Machine
	woken   bool
	next    time.Time
	queue   []Message

	controllerEpoch int32
	logs            map[kafka.TopicPartition]kafka.TopicID // These outlast a restart.
	roles           map[kafka.TopicPartition]kmsg.LeaderAndISRRequestTopicPartition
	metadata        map[kafka.TopicPartition]kmsg.UpdateMetadataRequestTopicPartition
	topicIDs        map[string]kafka.TopicID
	diskFailed      bool
}

func newWorld(t testing.TB, brokers int) *world {
	core, logs := observer.New(zap.WarnLevel)
	w := &world{
		t: t, now: time.Unix(1e9, 0), brokers: map[kafka.BrokerID]*fakeBroker{}, onStep: func() {},
		settings: Settings{Listener: "PLAINTEXT", DeleteTopicEnable: true, LeaderImbalanceCheck: time.Minute, Protocol: interbroker.Latest()},
		random:   rand.NewChaCha8([32]byte{}), logger: zap.New(core), logs: logs,
	}
	w.tree = zkstore.NewMemory(func() time.Time { return w.now })
	w.operator = w.connect()
	require.NoError(t, w.operator.CreateBasePaths())
	for id := range kafka.BrokerID(brokers) {
		w.brokers[id+1] = &fakeBroker{id: id + 1, logs: map[kafka.TopicPartition]kafka.TopicID{}}
		w.start(id + 1)
	}
	w.run()
	return w
}

func (w *world) connect() *zkstore.Store {
	store, err := w.tree.Connect(w.t.Context())
	require.NoError(w.t, err)
	return store
}

func advertised(id kafka.BrokerID) kafka.Broker {
	return kafka.Broker{ID: id, Endpoints: []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "localhost", Port: 9000 + int32(id)}}}
}

func (w *world) options(id kafka.BrokerID) Options {
	return Options{ID: id, Logger: w.logger, Random: w.random, Settings: func() Settings { return w.settings }}
}

func (w *world) start(id kafka.BrokerID) {
	b := w.brokers[id]
	*b = fakeBroker{
		id: id, logs: b.logs, store: w.connect(), woken: true, topicIDs: map[string]kafka.TopicID{},
		roles:    map[kafka.TopicPartition]kmsg.LeaderAndISRRequestTopicPartition{},
		metadata: map[kafka.TopicPartition]kmsg.UpdateMetadataRequestTopicPartition{},
	}
	var err error
	b.epoch, err = b.store.Register(advertised(id), w.now)
	require.NoError(w.t, err)
	opts := w.options(id)
	opts.KnownTopicID = func(topic string) kafka.TopicID { return b.topicIDs[topic] }
	b.machine = NewMachine(opts, b.store, func() { b.woken = true })
}

func (w *world) kill(id kafka.BrokerID) {
	if store := w.brokers[id].store; store != nil {
		w.brokers[id].store = nil
		w.tree.Expire(store)
	}
}

func (w *world) live() []*fakeBroker {
	var live []*fakeBroker
	for _, id := range slices.Sorted(maps.Keys(w.brokers)) {
		if w.brokers[id].store != nil {
			live = append(live, w.brokers[id])
		}
	}
	return live
}

// controller returns the broker that /controller names, or nil.
func (w *world) controller() *fakeBroker {
	holder, _ := w.operator.Controller()
	return w.brokers[holder.ID]
}

func (w *world) admin() Admin {
	return Admin{Store: w.operator, Random: w.random, Brokers: convert(w.live(), func(b *fakeBroker) kafka.Broker { return advertised(b.id) })}
}

func (w *world) create(topic string, assignment ...replicas) {
	byNumber := map[kafka.PartitionID][]kafka.BrokerID{}
	for number, each := range assignment {
		byNumber[kafka.PartitionID(number)] = each
	}
	_, _, err := w.admin().CreateTopic(NewTopic{Name: topic, Assignment: byNumber})
	require.NoError(w.t, err)
}

// run goes on until nothing more happens without time passing.
func (w *world) run() {
	for round, busy := 0, true; busy; round++ {
		require.Less(w.t, round, 1000, "the cluster never comes to rest")
		busy = false
		for _, b := range w.live() {
			if b.store != nil && (b.woken || !b.next.After(w.now)) {
				b.woken, busy = false, true
				b.next = b.machine.Step(w.now)
			}
			busy = w.deliver(b) || busy
		}
		busy = busy || w.growISRs()
	}
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.run()
}

func (w *world) deliver(from *fakeBroker) bool {
	from.queue = append(from.queue, from.machine.Outbox()...)
	busy := len(from.queue) > 0
	for _, m := range from.queue {
		if w.onStep(); from.store == nil {
			break
		}
		if to := w.brokers[m.To]; from.machine.Wants(m) && to.store != nil && to.epoch == m.Epoch {
			w.trace = append(w.trace, fmt.Sprintf("%d %x", m.To, m.Request.AppendTo(nil)))
			from.machine.Replied(w.now, m, w.serve(to, m.Request))
		}
	}
	from.queue = nil
	return busy
}

// fenced reports whether a request comes from a controller that has been replaced.
func (b *fakeBroker) fenced(epoch int32) bool {
	b.controllerEpoch = max(b.controllerEpoch, epoch)
	return epoch < b.controllerEpoch
}

func (w *world) serve(b *fakeBroker, request kmsg.Request) kmsg.Response {
	const stale = int16(kafka.StaleControllerEpoch)
	switch request := request.(type) {
	case *kmsg.LeaderAndISRRequest:
		if b.fenced(request.ControllerEpoch) {
			return &kmsg.LeaderAndISRResponse{ErrorCode: stale}
		}
		return b.takeRoles(request)
	case *kmsg.StopReplicaRequest:
		if b.fenced(request.ControllerEpoch) {
			return &kmsg.StopReplicaResponse{ErrorCode: stale}
		}
		return w.stopReplicas(b, request)
	case *kmsg.ListOffsetsRequest:
		// The higher a broker's id, the longer its logs.
		return &kmsg.ListOffsetsResponse{Topics: convert(request.Topics, func(t kmsg.ListOffsetsRequestTopic) kmsg.ListOffsetsResponseTopic {
			return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: int64(b.id)}}}
		})}
	case *kmsg.UpdateMetadataRequest:
		if b.fenced(request.ControllerEpoch) {
			return &kmsg.UpdateMetadataResponse{ErrorCode: stale}
		}
		for _, t := range request.TopicStates {
			b.topicIDs[t.Topic] = t.TopicID
			for _, p := range t.PartitionStates {
				name := tp(t.Topic, kafka.PartitionID(p.Partition))
				if b.metadata[name] = p; p.Leader == -2 {
					delete(b.metadata, name)
				}
			}
		}
	}
	return request.ResponseKind()
}

func (b *fakeBroker) takeRoles(request *kmsg.LeaderAndISRRequest) kmsg.Response {
	response := &kmsg.LeaderAndISRResponse{}
	for _, t := range request.TopicStates {
		answers := kmsg.LeaderAndISRResponseTopic{TopicID: t.TopicID}
		for _, p := range t.PartitionStates {
			name, code := tp(t.Topic, kafka.PartitionID(p.Partition)), kafka.NoError
			id, hasLog := b.logs[name]
			switch old, hasRole := b.roles[name]; {
			case b.diskFailed:
				code = kafka.StorageError
			case hasLog && id != t.TopicID:
				code = kafka.InconsistentTopicID
			case hasRole && p.LeaderEpoch <= old.LeaderEpoch:
				code = kafka.StaleControllerEpoch
			default:
				b.logs[name], b.roles[name] = t.TopicID, p
			}
			answers.Partitions = append(answers.Partitions, kmsg.LeaderAndISRResponseTopicPartition{Partition: p.Partition, ErrorCode: int16(code)})
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

func (w *world) stopReplicas(b *fakeBroker, request *kmsg.StopReplicaRequest) kmsg.Response {
	response := &kmsg.StopReplicaResponse{}
	for _, t := range request.Topics {
		for _, p := range t.PartitionStates {
			name := tp(t.Topic, kafka.PartitionID(p.Partition))
			if p.Delete && p.LeaderEpoch >= 0 {
				require.NotContains(w.t, w.state(name).ISR, b.id, "an in-sync replica of %s is deleted", name)
			}
			if p.Delete {
				delete(b.logs, name)
				delete(b.roles, name)
			}
			response.Partitions = append(response.Partitions, kmsg.StopReplicaResponsePartition{Topic: t.Topic, Partition: p.Partition})
		}
	}
	return response
}

// growISRs lets the first leader that has a follower to take in ask for that.
func (w *world) growISRs() bool {
	for _, b := range w.live() {
		for _, name := range slices.SortedFunc(maps.Keys(b.roles), kafka.TopicPartition.Compare) {
			role := b.roles[name]
			for _, id := range role.Replicas {
				follower := w.brokers[kafka.BrokerID(id)]
				if w.slow || role.Leader != int32(b.id) || slices.Contains(role.ISR, id) || follower.store == nil {
					continue
				}
				if following, ok := follower.roles[name]; ok && following.LeaderEpoch == role.LeaderEpoch && w.propose(b, name, id) {
					return true
				}
			}
		}
	}
	return false
}

func (w *world) propose(b *fakeBroker, name kafka.TopicPartition, member int32) bool {
	role := b.roles[name]
	response, _ := w.ask(&kmsg.AlterPartitionRequest{
		Version: 2, BrokerID: int32(b.id), BrokerEpoch: int64(b.epoch),
		Topics: []kmsg.AlterPartitionRequestTopic{{TopicID: b.logs[name], Partitions: []kmsg.AlterPartitionRequestTopicPartition{{
			Partition: role.Partition, LeaderEpoch: role.LeaderEpoch, PartitionEpoch: role.ZKVersion,
			NewISR: append(slices.Clone(role.ISR), member),
		}}}},
	}).(*kmsg.AlterPartitionResponse)
	if response.ErrorCode != 0 {
		return true // The controller has changed.
	}
	answer := response.Topics[0].Partitions[0]
	if answer.ErrorCode == 0 {
		role.ISR, role.ZKVersion = answer.ISR, answer.PartitionEpoch
		b.roles[name] = role
	}
	return answer.ErrorCode == 0 || answer.ErrorCode == int16(kafka.InvalidUpdateVersion)
}

func (w *world) ask(request kmsg.Request) kmsg.Response {
	if c := w.controller(); c != nil {
		return c.machine.Handle(w.now, request)
	}
	return notController(request)
}

// reassign asks as a client does, again while the outcome is unknown.
func (w *world) reassign(name kafka.TopicPartition, target ...int32) kafka.ErrorCode {
	for {
		response, _ := w.ask(&kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic:      name.Topic,
			Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: int32(name.Partition), Replicas: target}},
		}}}).(*kmsg.AlterPartitionAssignmentsResponse)
		w.run()
		if response.ErrorCode == 0 && response.Topics[0].Partitions[0].ErrorCode != int16(kafka.RequestTimedOut) {
			return kafka.ErrorCode(response.Topics[0].Partitions[0].ErrorCode)
		}
		w.heal()
	}
}

// heal starts the brokers that are down, and lets retries come due.
func (w *world) heal() {
	for _, id := range slices.Sorted(maps.Keys(w.brokers)) {
		if w.brokers[id].store == nil {
			w.start(id)
		}
	}
	w.wait(retryDelay)
}

func (w *world) state(name kafka.TopicPartition) kafka.PartitionState {
	found, _, err := w.operator.PartitionStates([]kafka.TopicPartition{name})
	require.NoError(w.t, err)
	require.Contains(w.t, found, name)
	return found[name].PartitionState
}

func (w *world) write(path, data string) {
	_, err := w.operator.Raw().Create(path, []byte(data), zkstore.Persistent)
	if err != nil {
		_, err = w.operator.Raw().Set(path, []byte(data), zkstore.AnyVersion)
	}
	require.NoError(w.t, err)
}

func (w *world) children(path string) []string {
	names, _ := w.operator.Raw().Children(path)
	return names
}

func (w *world) requireLogged(snippet string) {
	for _, entry := range w.logs.All() {
		if text := fmt.Sprint(entry.Message, entry.ContextMap()); strings.Contains(text, snippet) {
			return
		}
	}
	w.t.Fatalf("no log line has %q: %v", snippet, w.logs.All())
}

// requireAtRest checks that ZooKeeper, the disks and the brokers' roles all show
// exactly the given assignment, fully in sync, and that no work is left over.
func (w *world) requireAtRest(want map[kafka.TopicPartition]replicas) {
	t := w.t
	names, err := w.operator.TopicNames()
	require.NoError(t, err)
	topics, _, err := w.operator.Topics(names)
	require.NoError(t, err)
	stored := map[kafka.TopicPartition]replicas{}
	for _, topic := range topics {
		for number, assignment := range topic.Partitions {
			require.Empty(t, slices.Concat(assignment.Adding, assignment.Removing))
			stored[tp(topic.Name, number)] = assignment.Replicas
		}
	}
	require.Equal(t, want, stored)
	require.ElementsMatch(t, names, w.children("/config/topics"))
	require.Equal(t, []string{"delete_topics"}, w.children("/admin"))
	require.Empty(t, w.children("/admin/delete_topics"))
	require.Empty(t, w.children("/klamm/reassignments"))

	for _, b := range w.live() {
		for name := range b.logs {
			require.Contains(t, want[name], b.id, "broker %d has a stray log of %s", b.id, name)
		}
		for name, assigned := range want {
			state := w.state(name)
			require.ElementsMatch(t, assigned, state.ISR, "ISR of %s", name)
			require.Contains(t, assigned, state.Leader)
			require.EqualValues(t, state.PartitionEpoch, b.metadata[name].ZKVersion, "broker %d's metadata of %s", b.id, name)
			require.Equal(t, kafka.Int32s(assigned), b.metadata[name].Replicas)
			if slices.Contains(assigned, b.id) {
				require.EqualValues(t, state.LeaderEpoch, b.roles[name].LeaderEpoch, "broker %d's role in %s", b.id, name)
				require.Equal(t, kafka.Int32s(assigned), b.roles[name].Replicas)
			}
		}
	}
}
