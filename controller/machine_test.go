package controller

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
	"klamm/zkstore"
)

func shutdownOf(b *fakeBroker) *kmsg.ControlledShutdownRequest {
	return &kmsg.ControlledShutdownRequest{Version: 3, BrokerID: int32(b.id), BrokerEpoch: int64(b.epoch)}
}

func askFor[Response kmsg.Response](w *world, request kmsg.Request) Response {
	response, ok := w.ask(request).(Response)
	require.True(w.t, ok)
	require.Equal(w.t, request.GetVersion(), response.GetVersion())
	w.run()
	return response
}

// twoReplicas has t-0 on brokers 2 and 3, and broker 1 as the controller.
func twoReplicas(t *testing.T) *world {
	w := newWorld(t, 3)
	w.create("t", replicas{2, 3})
	w.run()
	return w
}

var asCreated = map[kafka.TopicPartition]replicas{tp("t", 0): {2, 3}}

func TestThereIsAlwaysOneController(t *testing.T) {
	for name, upset := range map[string]func(w *world){
		"its broker dies":  func(w *world) { w.kill(1) },
		"it closes":        func(w *world) { w.brokers[1].machine.Close() },
		"znode is deleted": func(w *world) { require.NoError(t, w.operator.VacateController()) },
		"znode is edited":  func(w *world) { w.write("/controller", `{"version":2,"brokerid":9}`) },
		"znode is garbled": func(w *world) { w.write("/controller", `{`) },
		"znode is forged": func(w *world) {
			require.NoError(t, w.operator.VacateController())
			w.write("/controller", `{"version":2,"brokerid":2}`)
		},
		"epoch is rewritten": func(w *world) { w.write("/controller_epoch", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := twoReplicas(t)
			upset(w)
			w.run()
			w.create("u", replicas{3})
			w.run()
			require.Greater(t, w.state(tp("u", 0)).ControllerEpoch, kafka.ControllerEpoch(1))
			for _, b := range w.live() {
				require.Equal(t, b == w.controller(), b.machine.Active())
			}
		})
	}
}

func TestUncleanElectionFollowsSettings(t *testing.T) {
	offline := func(t *testing.T) *world {
		w := twoReplicas(t)
		w.kill(3)
		w.run()
		w.kill(2)
		w.start(3)
		w.run()
		require.Equal(t, kafka.NoBroker, w.state(tp("t", 0)).Leader)
		return w
	}
	setTopic := func(w *world, value string) {
		require.NoError(t, w.operator.SetConfig(zkstore.TopicEntity("t"), map[string]string{uncleanElectionSetting: value}))
		w.controller().machine.TopicConfigChanged("t")
		w.run()
	}
	setDefault := func(w *world) {
		w.settings.UncleanLeaderElection = true
		w.controller().machine.TopicConfigChanged("")
		w.run()
	}

	w := offline(t)
	setDefault(w)
	require.EqualValues(t, 3, w.state(tp("t", 0)).Leader)

	w = offline(t)
	setTopic(w, "false")
	setDefault(w)
	require.Equal(t, kafka.NoBroker, w.state(tp("t", 0)).Leader)
	w.write("/config/topics/t", "{")
	w.controller().machine.TopicConfigChanged("t")
	w.run()
	require.Equal(t, kafka.NoBroker, w.state(tp("t", 0)).Leader, "settings that cannot be read allow nothing")
	setTopic(w, "TRUE")
	require.True(t, w.state(tp("t", 0)).Recovering)

	w = offline(t)
	response := askFor[*kmsg.ElectLeadersResponse](w, &kmsg.ElectLeadersRequest{Version: 2, ElectionType: 1})
	require.Equal(t, []kmsg.ElectLeadersResponseTopic{{Topic: "t", Partitions: []kmsg.ElectLeadersResponseTopicPartition{{}}}}, response.Topics)
	require.EqualValues(t, 3, w.state(tp("t", 0)).Leader)
}

func TestPreferredLeaderReturns(t *testing.T) {
	for name, trigger := range map[string]func(w *world){
		"by timer": func(w *world) {
			w.wait(firstRebalanceDelay)
			require.EqualValues(t, 3, w.state(tp("t", 0)).Leader, "it is switched off")
			w.settings.AutoLeaderRebalance = true
			w.wait(w.settings.LeaderImbalanceCheck)
		},
		"by znode": func(w *world) {
			w.write("/admin/preferred_replica_election", `{"partitions":[{"topic":"t","partition":0},{"topic":"x","partition":0}]}`)
			w.run()
		},
		"by request": func(w *world) {
			request := &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0, 1}}}}
			answers := askFor[*kmsg.ElectLeadersResponse](w, request).Topics[0].Partitions
			require.EqualValues(t, kafka.NoError, answers[0].ErrorCode)
			require.EqualValues(t, kafka.UnknownTopicOrPartition, answers[1].ErrorCode)
			require.EqualValues(t, kafka.ElectionNotNeeded, askFor[*kmsg.ElectLeadersResponse](w, request).Topics[0].Partitions[0].ErrorCode)
			require.Empty(t, askFor[*kmsg.ElectLeadersResponse](w, &kmsg.ElectLeadersRequest{}).Topics)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoReplicas(t)
			w.kill(2)
			w.start(2)
			w.run()
			require.EqualValues(t, 3, w.state(tp("t", 0)).Leader)
			trigger(w)
			require.EqualValues(t, 2, w.state(tp("t", 0)).Leader)
			w.requireAtRest(asCreated)
		})
	}
}

func TestRestartThatNoControllerSaw(t *testing.T) {
	w := twoReplicas(t)
	w.slow = true
	w.kill(1)
	w.kill(2)
	w.start(2)
	w.run()
	require.Equal(t, replicas{3}, w.state(tp("t", 0)).ISR)
}

func TestAlterPartitionVersions(t *testing.T) {
	for version := range int16(4) {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			w := twoReplicas(t)
			w.slow = true
			leader := w.brokers[2]
			propose := func(epoch kafka.BrokerEpoch, partitionEpoch int32, isr ...int32) *kmsg.AlterPartitionResponse {
				sent := &kmsg.AlterPartitionRequest{Version: version, BrokerID: 2, BrokerEpoch: int64(epoch)}
				asked := kmsg.AlterPartitionRequestTopicPartition{PartitionEpoch: partitionEpoch, NewISR: isr}
				for _, id := range isr {
					asked.NewEpochISR = append(asked.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: -1})
				}
				sent.Topics = []kmsg.AlterPartitionRequestTopic{
					{Topic: "t", TopicID: leader.topicIDs["t"], Partitions: []kmsg.AlterPartitionRequestTopicPartition{asked}},
					{Topic: "x", TopicID: kafka.TopicID{1}, Partitions: []kmsg.AlterPartitionRequestTopicPartition{asked}},
				}
				received := &kmsg.AlterPartitionRequest{Version: version}
				require.NoError(t, received.ReadFrom(sent.AppendTo(nil)))
				return askFor[*kmsg.AlterPartitionResponse](w, received)
			}
			unknown, ineligible := kafka.UnknownTopicOrPartition, kafka.OperationNotAttempted
			if version >= 2 {
				unknown, ineligible = kafka.UnknownTopicID, kafka.IneligibleReplica
			}

			require.EqualValues(t, kafka.StaleBrokerEpoch, propose(leader.epoch+1, 0, 2).ErrorCode)
			response := propose(leader.epoch, 0, 2)
			require.Equal(t, kmsg.AlterPartitionResponseTopicPartition{LeaderID: 2, ISR: []int32{2}, PartitionEpoch: 1}, response.Topics[0].Partitions[0])
			require.EqualValues(t, unknown, response.Topics[1].Partitions[0].ErrorCode)
			require.EqualValues(t, ineligible, propose(leader.epoch, 1, 2, 1).Topics[0].Partitions[0].ErrorCode)
		})
	}
}

func TestControlledShutdown(t *testing.T) {
	w := twoReplicas(t)
	request := shutdownOf(w.brokers[2])
	request.BrokerEpoch--
	require.EqualValues(t, kafka.StaleBrokerEpoch, askFor[*kmsg.ControlledShutdownResponse](w, request).ErrorCode)
	request.Version = 1 // It has no epoch.
	require.Equal(t, &kmsg.ControlledShutdownResponse{Version: 1}, askFor[*kmsg.ControlledShutdownResponse](w, request))
	require.Equal(t, []kmsg.ControlledShutdownResponsePartitionsRemaining{{Topic: "t"}},
		askFor[*kmsg.ControlledShutdownResponse](w, shutdownOf(w.brokers[3])).PartitionsRemaining)
	request.BrokerID = 9
	require.EqualValues(t, kafka.BrokerNotAvailable, askFor[*kmsg.ControlledShutdownResponse](w, request).ErrorCode)
}

func TestProducerIDsAreNeverRepeated(t *testing.T) {
	w := newWorld(t, 2)
	allocate := func(id int32, epoch kafka.BrokerEpoch) *kmsg.AllocateProducerIDsResponse {
		return askFor[*kmsg.AllocateProducerIDsResponse](w, &kmsg.AllocateProducerIDsRequest{BrokerID: id, BrokerEpoch: int64(epoch)})
	}
	epoch := w.brokers[2].epoch
	require.Equal(t, &kmsg.AllocateProducerIDsResponse{ProducerIDLen: 1000}, allocate(2, epoch))
	w.kill(1)
	w.run()
	require.Equal(t, &kmsg.AllocateProducerIDsResponse{ProducerIDStart: 1000, ProducerIDLen: 1000}, allocate(2, epoch))
	require.EqualValues(t, kafka.StaleBrokerEpoch, allocate(2, epoch+1).ErrorCode)
	require.EqualValues(t, kafka.BrokerIDNotRegistered, allocate(1, epoch).ErrorCode)
}

func TestListReassignments(t *testing.T) {
	w := twoReplicas(t)
	w.slow = true
	require.Zero(t, w.reassign(tp("t", 0), 1, 3))
	list := func(topics ...kmsg.ListPartitionReassignmentsRequestTopic) []kmsg.ListPartitionReassignmentsResponseTopic {
		return askFor[*kmsg.ListPartitionReassignmentsResponse](w, &kmsg.ListPartitionReassignmentsRequest{Topics: topics}).Topics
	}
	want := []kmsg.ListPartitionReassignmentsResponseTopic{{Topic: "t", Partitions: []kmsg.ListPartitionReassignmentsResponseTopicPartition{
		{Replicas: []int32{1, 3, 2}, AddingReplicas: []int32{1}, RemovingReplicas: []int32{2}},
	}}}
	require.Equal(t, want, list())
	require.Equal(t, want, list(kmsg.ListPartitionReassignmentsRequestTopic{Topic: "t", Partitions: []int32{0, 7}}))
	require.Empty(t, list(kmsg.ListPartitionReassignmentsRequestTopic{Topic: "x", Partitions: []int32{0}}))

	w.kill(1)
	w.wait(0)
	w.wait(firstStallReport)
	w.requireLogged("move of t-0")
}

func TestNotices(t *testing.T) {
	w := twoReplicas(t)
	w.slow = true
	w.write("/brokers/topics/t/partitions/0/state", `{"leader":2,"leader_epoch":0,"controller_epoch":1,"isr":[3,2]}`)
	_, err := w.operator.Raw().Create("/isr_change_notification/isr_change_", []byte(`{"partitions":[{"topic":"t","partition":0}]}`), zkstore.Sequential)
	require.NoError(t, err)
	w.run()
	require.Equal(t, []int32{3, 2}, w.brokers[1].metadata[tp("t", 0)].ISR)
	require.Empty(t, w.children("/isr_change_notification"))

	w.brokers[2].diskFailed = true
	require.NoError(t, w.operator.ReportLogDirFailure(2))
	w.run()
	require.Equal(t, replicas{3}, w.state(tp("t", 0)).ISR)
	require.Empty(t, w.children("/log_dir_event_notification"))
}

func TestErasedTopicIDIsRestored(t *testing.T) {
	for _, controllerDies := range []bool{false, true} {
		w := twoReplicas(t)
		id := w.brokers[2].topicIDs["t"]
		if controllerDies {
			w.kill(1)
		}
		w.write("/brokers/topics/t", `{"version":1,"partitions":{"0":[2,3],"1":[3,2]}}`)
		w.run()
		topic, err := w.operator.Topic("t")
		require.NoError(t, err)
		require.Equal(t, id, topic.ID)
		w.requireAtRest(map[kafka.TopicPartition]replicas{tp("t", 0): {2, 3}, tp("t", 1): {3, 2}})
	}
}

func TestTopicDeletedByHandKeepsItsLogs(t *testing.T) {
	w := twoReplicas(t)
	require.NoError(t, w.operator.Raw().DeleteAll("/brokers/topics/t"))
	w.run()
	require.Empty(t, w.brokers[1].metadata)
	require.Contains(t, w.brokers[2].logs, tp("t", 0))
	w.requireLogged("its logs are kept")

	// A broker that refuses a new topic of that name does not get to lead it.
	w.create("t", replicas{2, 1})
	w.run()
	require.Equal(t, replicas{1}, w.state(tp("t", 0)).ISR)
	w.requireLogged("INCONSISTENT_TOPIC_ID")
}

func TestBadZnodesStopNothingElse(t *testing.T) {
	for _, path := range []string{
		"/brokers/ids/7", "/brokers/topics/bad", "/brokers/topics/t", "/brokers/topics/t/partitions/0/state",
		"/admin/reassign_partitions", "/admin/preferred_replica_election", "/isr_change_notification/isr_change_0000000001",
	} {
		t.Run(path, func(t *testing.T) {
			w := twoReplicas(t)
			before, missing := w.operator.Raw().Get(path)
			w.write(path, `{"partitions":`)
			w.kill(1)
			w.create("u", replicas{2})
			w.run()
			require.EqualValues(t, 2, w.state(tp("u", 0)).Leader)
			w.requireLogged(path)

			if missing == nil {
				w.write(path, string(before.Data))
			}
			w.write("/admin/reassign_partitions", `{"partitions":[{"topic":"t","partition":0,"replicas":[3]}]}`)
			w.wait(retryDelay)
			require.Equal(t, replicas{3}, w.state(tp("t", 0)).ISR)
		})
	}
}

func TestQueueToSilentBrokerIsBounded(t *testing.T) {
	w := newWorld(t, 1)
	c := w.controller()
	for i := range cluster.MaxUnanswered {
		w.create(fmt.Sprint("t", i), replicas{1})
		c.machine.Step(w.now)
		c.queue = append(c.queue, c.machine.Outbox()...)
	}
	require.LessOrEqual(t, len(c.queue), cluster.MaxUnanswered)
	w.run()
	require.Len(t, c.roles, cluster.MaxUnanswered, "it is told the rest once it answers")
}

func TestOneRequestOfAKindForManyPartitions(t *testing.T) {
	w := newWorld(t, 3)
	_, _, err := w.admin().CreateTopic(NewTopic{Name: "t", Partitions: 1000, ReplicationFactor: 3})
	require.NoError(t, err)
	w.run()
	w.kill(3)
	w.controller().machine.Step(w.now.Add(time.Millisecond))
	require.Len(t, w.controller().machine.Outbox(), 2*2)
}
