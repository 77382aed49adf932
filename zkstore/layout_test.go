package zkstore

import (
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

type ids = []kafka.BrokerID

var (
	someTime = time.UnixMilli(17)
	orders0  = kafka.TopicPartition{Topic: "orders"}
	broker1  = kafka.Broker{ID: 1, Rack: "r1", Endpoints: []kafka.Endpoint{
		{Listener: "OUTSIDE", Protocol: kafka.SSL, Host: "::1", Port: 9093},
		{Listener: "INSIDE", Protocol: kafka.Plaintext, Host: "a", Port: 9092},
	}}
)

func newTopic(name string, partitions int) Topic {
	topic := Topic{Name: name, ID: kafka.TopicID{1}, Partitions: map[kafka.PartitionID]Assignment{}}
	for partition := range kafka.PartitionID(partitions) {
		topic.Partitions[partition] = Assignment{Replicas: ids{1, 2}}
	}
	return topic
}

func firstStates(topic Topic) (writes []StateWrite) {
	for partition := range kafka.PartitionID(len(topic.Partitions)) {
		tp := kafka.TopicPartition{Topic: topic.Name, Partition: partition}
		writes = append(writes, StateWrite{tp, kafka.PartitionState{Leader: 1, ISR: ids{1, 2}}})
	}
	return writes
}

func openCluster(t *testing.T, open connector) (client, *Fence) {
	store := open()
	require.NoError(t, store.CreateBasePaths())
	return store, must(store.Elect(1, someTime))
}

func testWrittenShapes(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	require.NoError(t, store.CreateBasePaths())
	require.Nil(t, must(store.get("/latest_producer_id_block")).Data)

	require.ErrorIs(t, errOf(store.ClusterID()), ErrNoNode)
	require.Equal(t, "first", must(store.CreateClusterID("first")))
	require.Equal(t, "first", must(store.CreateClusterID("second")))
	require.EqualValues(t, 1001, must(store.GenerateBrokerID(1000)))
	require.EqualValues(t, 1002, must(store.GenerateBrokerID(1000)))
	require.Equal(t, ProducerIDBlock{0, 1000}, must(fence.AllocateProducerIDs(1)))
	require.Equal(t, ProducerIDBlock{1000, 1000}, must(fence.AllocateProducerIDs(2)))
	require.NoError(t, fence.EnsureFeatures(2))
	must(store.Register(broker1, someTime))
	must(store.Register(kafka.Broker{ID: 2, Endpoints: broker1.Endpoints[:1]}, someTime))
	topic := newTopic("orders", 2)
	topic.Partitions[1] = Assignment{Replicas: ids{3, 1}, Adding: ids{3}}
	require.NoError(t, store.CreateTopic(topic, nil))
	writes := firstStates(topic)
	writes[1].State = kafka.PartitionState{Leader: 3, LeaderEpoch: 4, ISR: ids{3}, Recovering: true}
	must(fence.CreateStates(writes))
	require.NoError(t, store.SetConfig(DefaultBrokerEntity(), map[string]string{"k": "v"}))
	require.NoError(t, store.ReportLogDirFailure(0))

	for path, want := range map[string]string{
		"/cluster/id":               `{"version":"1","id":"first"}`,
		"/controller":               `{"version":2,"brokerid":1,"timestamp":"17","kraftControllerEpoch":-1}`,
		"/controller_epoch":         `1`,
		"/feature":                  `{"version":2,"status":1,"features":{}}`,
		"/latest_producer_id_block": `{"version":1,"broker":2,"block_start":"1000","block_end":"1999"}`,
		"/brokers/ids/1": `{"version":5,"host":"a","port":9092,"endpoints":["OUTSIDE://[::1]:9093","INSIDE://a:9092"],
			"listener_security_protocol_map":{"OUTSIDE":"SSL","INSIDE":"PLAINTEXT"},
			"rack":"r1","jmx_port":-1,"timestamp":"17","features":{}}`,
		"/brokers/ids/2": `{"version":5,"host":null,"port":-1,"endpoints":["OUTSIDE://[::1]:9093"],
			"listener_security_protocol_map":{"OUTSIDE":"SSL"},"jmx_port":-1,"timestamp":"17","features":{}}`,
		"/brokers/topics/orders": `{"version":3,"topic_id":"AQAAAAAAAAAAAAAAAAAAAA","partitions":{"0":[1,2],"1":[3,1]},
			"adding_replicas":{"1":[3]},"removing_replicas":{}}`,
		"/brokers/topics/orders/partitions/0/state": `{"version":1,"leader":1,"leader_epoch":0,"controller_epoch":1,"isr":[1,2]}`,
		"/brokers/topics/orders/partitions/1/state": `{"version":1,"leader":3,"leader_epoch":4,"controller_epoch":1,"isr":[3],
			"leader_recovery_state":1}`,
		"/config/topics/orders":                                `{"version":1,"config":{}}`,
		"/config/brokers/<default>":                            `{"version":1,"config":{"k":"v"}}`,
		"/config/changes/config_change_0000000000":             `{"version":2,"entity_path":"brokers/<default>"}`,
		"/log_dir_event_notification/log_dir_event_0000000000": `{"version":1,"broker":0,"event":1}`,
	} {
		assert.JSONEq(t, want, string(must(store.get(path)).Data), path)
	}
}

func testRegistration(t *testing.T, open connector) {
	first, _ := openCluster(t, open)
	second, changed := open(), newMark()
	must(second.WatchBrokers(changed.set))
	epoch := must(first.Register(broker1, someTime))
	await(t, changed)
	require.EqualValues(t, must(first.get("/brokers/ids/1")).Stat.Czxid, epoch)
	require.Equal(t, epoch, must(first.Register(broker1, someTime)))

	var taken *IDTakenError
	require.ErrorAs(t, errOf(second.Register(broker1, someTime)), &taken)
	require.Equal(t, Registration{broker1, epoch}, taken.Holder)

	first.Close()
	await(t, changed)
	next := must(second.Register(broker1, someTime))
	require.Greater(t, next, epoch)
	live, _, err := second.Brokers()
	require.NoError(t, err)
	require.Equal(t, []Registration{{broker1, next}}, live)
}

func testElection(t *testing.T, open connector) {
	first, deposed := openCluster(t, open)
	second := open()
	require.NoError(t, first.CreateTopic(newTopic("orders", 1), nil))
	require.Equal(t, Controller{ID: 1, Mine: true}, must(first.Controller()))
	require.Equal(t, Controller{ID: 1}, must(second.Controller()))
	require.ErrorIs(t, errOf(second.Elect(2, someTime)), ErrExists)

	require.NoError(t, second.Raw().Delete("/controller", AnyVersion))
	require.Equal(t, Controller{ID: kafka.NoBroker}, must(first.Controller()))
	successor := must(second.Elect(2, someTime))
	require.EqualValues(t, 2, successor.Epoch())

	writes := firstStates(newTopic("orders", 1))
	for name, err := range map[string]error{
		"create states": errOf(deposed.CreateStates(writes)),
		"update states": errOf(deposed.UpdateStates(writes)),
		"update topic":  errOf(deposed.UpdateTopics([]Topic{newTopic("orders", 2)})),
		"delete topic":  deposed.DeleteTopics([]string{"orders"}),
		"producer ids":  errOf(deposed.AllocateProducerIDs(1)),
		"features":      deposed.EnsureFeatures(2),
		"delete plan":   deposed.DeleteReassignmentPlan(0),
		"resign":        deposed.Resign(),
	} {
		assert.ErrorIs(t, err, ErrFenced, name)
	}

	again := must(second.Elect(2, someTime))
	require.EqualValues(t, 3, again.Epoch())
	require.ErrorIs(t, successor.Resign(), ErrFenced)
	require.NoError(t, again.Resign())
	require.Equal(t, kafka.NoBroker, must(first.Controller()).ID)
}

func testRoster(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	topic := newTopic("orders", 1)
	require.NoError(t, store.CreateTopic(topic, nil))
	writes := firstStates(topic)
	require.Empty(t, must(fence.Roster()).Live)

	whole := open()
	must(whole.Register(broker1, someTime))
	require.NoError(t, must(fence.CreateStates(writes))[0].Err, "a broker that has its logs stops nothing")

	whole.Close()
	wiped := open()
	require.NoError(t, wiped.DeclareLoss(broker1.ID))
	epoch := must(wiped.Register(broker1, someTime))
	require.ErrorIs(t, errOf(fence.UpdateStates(writes)), ErrConflict)

	roster := must(fence.Roster())
	require.Equal(t, epoch, roster.Live[0].Epoch)
	require.Equal(t, broker1.ID, roster.Losses[0].Broker)
	require.NoError(t, must(fence.UpdateStates(writes))[0].Err)
}

func testOneWinner(t *testing.T, open connector) {
	candidates := []client{open(), open(), open(), open()}
	winners := make(chan kafka.ControllerEpoch, len(candidates))
	var running sync.WaitGroup
	for id, candidate := range candidates {
		running.Go(func() {
			if fence, err := candidate.Elect(kafka.BrokerID(id), someTime); err == nil {
				winners <- fence.Epoch()
			} else {
				assert.ErrorIs(t, err, ErrExists)
			}
		})
	}
	running.Wait()
	require.Len(t, winners, 1)
	require.EqualValues(t, 1, <-winners)
}

func testTopicLife(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	config := map[string]string{"retention.ms": "5"}
	must(store.Raw().Create("/config/topics/orders", []byte("left over"), Persistent))
	require.NoError(t, store.CreateTopic(newTopic("orders", 3), config))
	require.ErrorIs(t, store.CreateTopic(newTopic("orders", 1), nil), ErrExists)
	require.Equal(t, config, must(store.Config(TopicEntity("orders"))))
	require.ErrorIs(t, store.CreateTopic(newTopic("orders/x", 1), nil), kafka.InvalidTopic)

	topic := must(store.Topic("orders"))
	must(fence.CreateStates(firstStates(topic)))
	topic.Partitions[3] = Assignment{Replicas: ids{3, 1}, Adding: ids{3}, Removing: ids{1}}
	version := must(store.UpdateTopic(topic))
	require.ErrorIs(t, must(fence.UpdateTopics([]Topic{topic}))[0], ErrConflict)
	topic.Version = version
	require.Equal(t, topic, must(store.Topic("orders")))

	require.ErrorIs(t, store.MarkForDeletion("absent"), ErrNoNode)
	require.NoError(t, store.MarkForDeletion("orders"))
	require.ErrorIs(t, store.MarkForDeletion("orders"), ErrExists)
	require.Equal(t, []string{"orders"}, must(store.DeleteMarkers()))
	require.NoError(t, fence.RemoveDeleteMarkers([]string{"orders"}))
	require.Equal(t, []string{"orders"}, must(store.TopicNames()))
	require.NoError(t, store.MarkForDeletion("orders"))
	require.NoError(t, fence.DeleteTopics([]string{"orders", "absent"}))
	for _, folder := range []string{"/brokers/topics", "/config/topics", "/admin/delete_topics"} {
		require.Empty(t, must(store.list(folder)), folder)
	}
}

func testBulkStates(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	topic := newTopic("orders", 2*maxBatchOps+5)
	require.NoError(t, store.CreateTopic(topic, nil))
	writes := firstStates(topic)
	must(fence.CreateStates(writes[7:8]))
	orphan := firstStates(newTopic("absent", 1))
	for i, result := range must(fence.CreateStates(append(orphan, writes...))) {
		require.ErrorIs(t, result.Err, map[int]error{0: ErrNoNode, 8: ErrExists}[i], i)
	}

	const stale = maxBatchOps + 1
	must(fence.UpdateStates(writes[stale : stale+1]))
	for i := range writes {
		writes[i].State.Leader, writes[i].State.LeaderEpoch = 2, kafka.LeaderEpoch(i)
	}
	results := must(fence.UpdateStates(writes))
	stored, _, err := store.PartitionStates(mapSlice(writes, func(w StateWrite) kafka.TopicPartition { return w.Partition }))
	require.NoError(t, err)
	for i, result := range results {
		if i == stale {
			require.ErrorIs(t, result.Err, ErrConflict)
			require.EqualValues(t, 1, stored[writes[i].Partition].Leader)
			continue
		}
		want := writes[i].State
		want.PartitionEpoch, want.ControllerEpoch = 1, 1
		require.Equal(t, StateResult{State: want}, result)
		require.Equal(t, want, stored[writes[i].Partition].PartitionState)
	}
}

func testConfigs(t *testing.T, open connector) {
	store, _ := openCluster(t, open)
	require.NoError(t, store.CreateTopic(newTopic("orders", 1), nil))
	require.Empty(t, must(store.Config(BrokerEntity(1))))
	require.ErrorIs(t, store.SetConfig(TopicEntity("absent"), nil), ErrNoNode)
	refusal := errors.New("refused")
	require.ErrorIs(t, store.UpdateConfig(BrokerEntity(1), func(map[string]string) error { return refusal }), refusal)
	require.Equal(t, Notices[Entity]{Last: NoSequence}, must(store.ConfigChanges(NoSequence)))

	require.NoError(t, store.SetConfig(TopicEntity("orders"), map[string]string{"a": "1"}))
	require.NoError(t, store.SetConfig(BrokerEntity(1), map[string]string{"b": "2"}))
	must(store.commit(configChanges.post([]byte(`{"version":1,"entity_type":"clients","entity_name":"c"}`))))
	must(store.commit(configChanges.post([]byte(`{"version":2}`))))
	changes := must(store.ConfigChanges(NoSequence))
	require.Equal(t, []Entity{TopicEntity("orders"), BrokerEntity(1), {"clients", "c"}}, changes.Items)
	require.Len(t, changes.Skipped, 1)
	require.Equal(t, Notices[Entity]{Last: changes.Last}, must(store.ConfigChanges(changes.Last)))
	all, _, err := store.Configs(EntityTopics)
	require.NoError(t, err)
	require.Equal(t, map[string]map[string]string{"orders": {"a": "1"}}, all)

	require.NoError(t, store.PurgeConfigChanges(time.Now().Add(-time.Hour)))
	require.Len(t, must(store.list(configChangesPath)), 4)
	require.NoError(t, store.PurgeConfigChanges(time.Now().Add(time.Hour)))
	require.Empty(t, must(store.list(configChangesPath)))
}

func testConcurrentConfigUpdates(t *testing.T, open connector) {
	const writers = 5
	store, _ := openCluster(t, open)
	var running sync.WaitGroup
	for i := range writers {
		running.Go(func() {
			assert.NoError(t, store.UpdateConfig(BrokerEntity(1), func(config map[string]string) error {
				config[strconv.Itoa(i)] = "set"
				return nil
			}))
		})
	}
	running.Wait()
	require.Len(t, must(store.Config(BrokerEntity(1))), writers)
}

func testNotices(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	require.NoError(t, store.ReportLogDirFailure(3))
	handled := must(store.LogDirFailures())
	require.Equal(t, ids{3}, handled.Items)
	require.NoError(t, store.ReportLogDirFailure(4))
	require.NoError(t, fence.DeleteLogDirFailures(handled.Last))
	require.Equal(t, ids{4}, must(store.LogDirFailures()).Items)

	must(store.commit(isrChanges.post([]byte(`{"version":1,"partitions":[{"topic":"orders","partition":0}]}`))))
	must(store.commit(isrChanges.post([]byte(`{`))))
	changes := must(store.ISRChanges())
	require.Equal(t, []kafka.TopicPartition{orders0}, changes.Items)
	require.NoError(t, fence.DeleteISRChanges(changes.Last))
	require.Empty(t, must(store.list(isrChangesPath)))
}

func testAdminRequests(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	changed := newMark()
	must(store.WatchReassignmentPlan(changed.set))
	require.ErrorIs(t, errOf(store.ReassignmentPlan()), ErrNoNode)
	must(store.Raw().Create(reassignmentPath, []byte(`{"partitions":[{"topic":"orders"}]}`), Persistent))
	await(t, changed)
	require.ErrorContains(t, errOf(store.ReassignmentPlan()), `entry 1 needs "topic" and "partition"`)

	const text = `{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[3,2]}]}`
	must(store.Raw().Set(reassignmentPath, []byte(text), AnyVersion))
	await(t, changed)
	plan := must(store.ReassignmentPlan())
	require.Equal(t, ReassignmentPlan{[]Move{{Partition: orders0, Replicas: ids{3, 2}}}, 1}, plan)
	version := must(fence.UpdateReassignmentPlan(plan))
	require.JSONEq(t, text, string(must(store.get(reassignmentPath)).Data))
	require.ErrorIs(t, fence.DeleteReassignmentPlan(plan.Version), ErrConflict)
	require.NoError(t, fence.DeleteReassignmentPlan(version))

	must(store.Raw().Create(preferredElectionPath, []byte(text), Persistent))
	require.Equal(t, PreferredElection{[]kafka.TopicPartition{orders0}, 0}, must(store.PreferredElection()))
	require.NoError(t, fence.DeletePreferredElection(0))
	require.Equal(t, []string{"delete_topics"}, must(store.list("/admin")))
}

func testBadNodesAreSkipped(t *testing.T, open connector) {
	store, fence := openCluster(t, open)
	must(store.Register(broker1, someTime))
	topic := newTopic("orders", 2)
	require.NoError(t, store.CreateTopic(topic, nil))
	writes := firstStates(topic)
	must(fence.CreateStates(writes))
	for _, path := range []string{"/brokers/ids/2", "/brokers/ids/x", "/brokers/topics/bad", "/config/topics/bad", "/feature"} {
		must(store.Raw().Create(path, []byte("{oops"), Persistent))
	}
	must(store.Raw().Set(statePath(orders0), []byte("{}"), AnyVersion))
	paths := func(bad []*BadNodeError) []string {
		return mapSlice(bad, func(e *BadNodeError) string { return e.Path })
	}

	brokers, skipped, err := store.Brokers()
	require.NoError(t, err)
	require.Len(t, brokers, 1)
	require.Equal(t, []string{"/brokers/ids/2", "/brokers/ids/x"}, paths(skipped))

	topics, skipped, err := store.Topics([]string{"absent", "bad", "orders"})
	require.NoError(t, err)
	require.Len(t, topics, 1)
	require.Equal(t, []string{"/brokers/topics/bad"}, paths(skipped))

	configs, skipped, err := store.Configs(EntityTopics)
	require.NoError(t, err)
	require.Len(t, configs, 1)
	require.Equal(t, []string{"/config/topics/bad"}, paths(skipped))

	states, badStates, err := store.PartitionStates([]kafka.TopicPartition{orders0, writes[1].Partition})
	require.NoError(t, err)
	require.Len(t, states, 1)
	require.EqualValues(t, 1, badStates[orders0].Version)

	require.NoError(t, fence.EnsureFeatures(2))
	require.JSONEq(t, `{"version":2,"status":1,"features":{}}`, string(must(store.get("/feature")).Data))

	// Guessing here would hand out producer ids twice.
	must(store.Raw().Set(producerIDBlockPath, []byte("{}"), AnyVersion))
	require.ErrorContains(t, errOf(fence.AllocateProducerIDs(1)), `"/latest_producer_id_block" cannot be parsed`)
}
