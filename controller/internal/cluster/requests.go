package cluster

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interbroker"
	"klamm/kafka"
)

// beingDeleted stands for the leader in UpdateMetadata, where it removes the
// partition, and for the leader epoch in StopReplica, where it passes any check.
const beingDeleted = -2

// Grouped splits a list into its runs of one topic, as requests and responses
// list partitions.
func Grouped[T any](items []T, topic func(T) string) [][]T {
	var groups [][]T
	for start, end := 0, 1; start < len(items); end++ {
		if end == len(items) || topic(items[end]) != topic(items[start]) {
			groups, start = append(groups, items[start:end]), end
		}
	}
	return groups
}

func byTopic(partitions []*partition) [][]*partition {
	return Grouped(partitions, func(p *partition) string { return p.Topic })
}

// RecoveryState gives a state's Recovering as the wire has it.
func RecoveryState(state kafka.PartitionState) int8 {
	if state.Recovering {
		return 1
	}
	return 0
}

func (r *round) leaderAndISR(b *broker, partitions []*partition, all bool) []kmsg.Request {
	partitions = slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool {
		return !all && p.news&tellRoles == 0 || p.held || !p.stored || p.topic.deleting || !p.replicas().has(b.ID)
	})
	if len(partitions) == 0 {
		return nil
	}
	request := &kmsg.LeaderAndISRRequest{
		Version:      r.policy.Protocol.LeaderAndISR,
		ControllerID: int32(r.self), ControllerEpoch: int32(r.epoch), BrokerEpoch: int64(b.Epoch),
	}
	leaders := set[kafka.BrokerID]{}
	for _, group := range byTopic(partitions) {
		t := kmsg.LeaderAndISRRequestTopicState{Topic: group[0].Topic, TopicID: group[0].topic.id}
		for _, p := range group {
			leaders.add(p.state.Leader)
			t.PartitionStates = append(t.PartitionStates, p.role(b.ID))
		}
		request.TopicStates = append(request.TopicStates, t)
	}
	for _, id := range slices.Sorted(maps.Keys(leaders)) {
		if leader := r.brokers[id]; leader != nil {
			request.LiveLeaders = append(request.LiveLeaders,
				kmsg.LeaderAndISRRequestLiveLeader{BrokerID: int32(id), Host: leader.Contact.Host, Port: leader.Contact.Port})
		}
	}
	return []kmsg.Request{request}
}

func (p *partition) role(id kafka.BrokerID) kmsg.LeaderAndISRRequestTopicPartition {
	return kmsg.LeaderAndISRRequestTopicPartition{
		Partition:           int32(p.Partition),
		ControllerEpoch:     int32(p.state.ControllerEpoch),
		Leader:              int32(p.state.Leader),
		LeaderEpoch:         int32(p.state.LeaderEpoch),
		ISR:                 kafka.Int32s(p.state.ISR),
		ZKVersion:           int32(p.state.PartitionEpoch),
		Replicas:            kafka.Int32s(p.Replicas),
		AddingReplicas:      kafka.Int32s(p.Adding),
		RemovingReplicas:    kafka.Int32s(p.Removing),
		LeaderRecoveryState: RecoveryState(p.state),
		// A broker with a failed disk creates a missing log only if it is new.
		// Otherwise the log may be on that disk, and an empty one would lose it.
		IsNew: p.isNew || ids(p.Adding).has(id) && !p.isr().has(id),
	}
}

func (v *View) describe(partitions []*partition) []kmsg.UpdateMetadataRequestTopicState {
	var topics []kmsg.UpdateMetadataRequestTopicState
	for _, group := range byTopic(partitions) {
		t := kmsg.UpdateMetadataRequestTopicState{
			Topic: group[0].Topic, TopicID: group[0].topic.id,
			PartitionStates: make([]kmsg.UpdateMetadataRequestTopicPartition, len(group)),
		}
		for i, p := range group {
			t.PartitionStates[i] = kmsg.UpdateMetadataRequestTopicPartition{
				Partition:       int32(p.Partition),
				ControllerEpoch: int32(p.state.ControllerEpoch),
				Leader:          int32(p.state.Leader),
				LeaderEpoch:     int32(p.state.LeaderEpoch),
				ISR:             kafka.Int32s(p.state.ISR),
				ZKVersion:       int32(p.state.PartitionEpoch),
				Replicas:        kafka.Int32s(p.Replicas),
				OfflineReplicas: kafka.Int32s(p.replicas().where(func(id kafka.BrokerID) bool { return !v.running(p, id) })),
			}
			if p.topic.deleting {
				t.PartitionStates[i].Leader = beingDeleted
			}
		}
		topics = append(topics, t)
	}
	return topics
}

func (r *round) updateMetadata(b *broker, topics []kmsg.UpdateMetadataRequestTopicState) kmsg.Request {
	if r.live == nil {
		for _, live := range r.sortedBrokers() {
			r.live = append(r.live, live.describe())
		}
	}
	return &kmsg.UpdateMetadataRequest{
		Version:      r.policy.Protocol.UpdateMetadata,
		ControllerID: int32(r.self), ControllerEpoch: int32(r.epoch), BrokerEpoch: int64(b.Epoch),
		TopicStates: topics, LiveBrokers: r.live,
	}
}

func (b *broker) describe() kmsg.UpdateMetadataRequestLiveBroker {
	live := kmsg.UpdateMetadataRequestLiveBroker{ID: int32(b.ID)}
	if b.Rack != "" {
		live.Rack = new(b.Rack)
	}
	for _, e := range b.Endpoints {
		live.Endpoints = append(live.Endpoints, kmsg.UpdateMetadataRequestLiveBrokerEndpoint{
			Host: e.Host, Port: e.Port, ListenerName: string(e.Listener), SecurityProtocol: int16(e.Protocol),
		})
	}
	return live
}

// stop is one partition of a StopReplica request.
type stop struct {
	kafka.TopicPartition
	epoch  kafka.LeaderEpoch
	delete bool
}

func (r *round) stopReplica(b *broker, partitions []*partition) []kmsg.Request {
	var stops []stop
	for _, p := range partitions {
		epoch := p.state.LeaderEpoch
		if p.topic.deleting {
			epoch = beingDeleted
		}
		switch {
		case p.mustDelete(b.ID):
			if b.uninformed || !p.deletionAsked.has(b.ID) {
				p.deletionAsked = p.deletionAsked.with(b.ID)
				stops = append(stops, stop{p.TopicPartition, epoch, true})
			}
		case b.stopping && !p.topic.deleting && !p.isr().has(b.ID):
			// Or it would fetch on, and its leader would ask to have it back.
			stops = append(stops, stop{p.TopicPartition, epoch, false})
		}
	}
	return r.stopRequest(b, stops)
}

func (r *round) stopRequest(b *broker, stops []stop) []kmsg.Request {
	if len(stops) == 0 {
		return nil
	}
	request := &kmsg.StopReplicaRequest{
		Version:      r.policy.Protocol.StopReplica,
		ControllerID: int32(r.self), ControllerEpoch: int32(r.epoch), BrokerEpoch: int64(b.Epoch),
	}
	for _, group := range Grouped(stops, func(s stop) string { return s.Topic }) {
		t := kmsg.StopReplicaRequestTopic{Topic: group[0].Topic}
		for _, s := range group {
			t.PartitionStates = append(t.PartitionStates, kmsg.StopReplicaRequestTopicPartitionState{
				Partition: int32(s.Partition), LeaderEpoch: int32(s.epoch), Delete: s.delete,
			})
		}
		request.Topics = append(request.Topics, t)
	}
	return []kmsg.Request{request}
}

// farewells takes partitions that no longer exist out of service, and leaves
// their logs alone.
func (r *round) farewells(b *broker) []kmsg.Request {
	if len(b.gone) == 0 {
		return nil
	}
	var topics []kmsg.UpdateMetadataRequestTopicState
	var stops []stop
	for _, group := range Grouped(b.gone, func(f farewell) string { return f.Topic }) {
		t := kmsg.UpdateMetadataRequestTopicState{Topic: group[0].Topic, TopicID: group[0].id}
		for _, f := range group {
			t.PartitionStates = append(t.PartitionStates,
				kmsg.UpdateMetadataRequestTopicPartition{Partition: int32(f.Partition), Leader: beingDeleted})
			if f.stop {
				stops = append(stops, stop{f.TopicPartition, beingDeleted, false})
			}
		}
		topics = append(topics, t)
	}
	return append([]kmsg.Request{r.updateMetadata(b, topics)}, r.stopRequest(b, stops)...)
}

// logDirs passes on the log_dirs of /admin/reassign_partitions. A broker that
// has the replica moves it. One that is about to get it remembers the place,
// which is why this goes before LeaderAndIsr.
func (r *round) logDirs(b *broker) []kmsg.Request {
	placements := r.moves.placements[b.ID]
	if len(placements) == 0 {
		return nil
	}
	delete(r.moves.placements, b.ID)
	byDir := map[string][]placement{}
	for _, p := range placements {
		byDir[p.dir] = append(byDir[p.dir], p)
	}
	request := &kmsg.AlterReplicaLogDirsRequest{Version: interbroker.AlterReplicaLogDirs}
	for _, path := range slices.Sorted(maps.Keys(byDir)) {
		dir := kmsg.AlterReplicaLogDirsRequestDir{Dir: path}
		slices.SortFunc(byDir[path], func(a, b placement) int { return a.Compare(b.TopicPartition) })
		for _, group := range Grouped(byDir[path], func(p placement) string { return p.Topic }) {
			t := kmsg.AlterReplicaLogDirsRequestDirTopic{Topic: group[0].Topic}
			for _, p := range group {
				t.Partitions = append(t.Partitions, int32(p.Partition))
			}
			dir.Topics = append(dir.Topics, t)
		}
		request.Dirs = append(request.Dirs, dir)
	}
	return []kmsg.Request{request}
}
