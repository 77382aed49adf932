package cluster

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

type topic struct {
	name       string
	id         kafka.TopicID
	idStored   bool
	version    zkstore.Version
	created    zkstore.Zxid
	partitions map[kafka.PartitionID]*partition
	notes      zkstore.MoveNotes // As stored.
	held       bool              // Its znodes must be read before they are written.
	deleting   bool
}

func (t *topic) sorted() []*partition {
	return slices.SortedFunc(maps.Values(t.partitions), comparePartitions)
}

// TopicID returns the id of the topic that a znode describes. It is zero if
// neither the znode nor the view has one.
func (v *View) TopicID(znode zkstore.Topic) kafka.TopicID {
	if t := v.topics[znode.Name]; znode.ID.IsZero() && t != nil && t.created == znode.Created {
		return t.id
	}
	return znode.ID
}

// SetTopic records a topic's znode. id must not be zero; if the znode lacks
// it, it will be written there. SetTopic returns the partitions that are new
// to the view. They are held until their state is known.
func (v *View) SetTopic(znode zkstore.Topic, id kafka.TopicID) []kafka.TopicPartition {
	t := v.topics[znode.Name]
	if t != nil && (t.id != id || t.created != znode.Created) {
		v.TopicVanished(znode.Name)
		t = nil
	}
	if t == nil {
		t = &topic{name: znode.Name, id: id, created: znode.Created, partitions: map[kafka.PartitionID]*partition{}}
		v.topics[t.name], v.byID[id] = t, t
		v.markerChanged(t.name)
	}
	if t.held {
		v.Reconsider(t.name)
	}
	t.idStored, t.version, t.held = !znode.ID.IsZero(), znode.Version, false
	v.dirtyTopics.add(t)

	for _, p := range t.sorted() {
		if _, listed := znode.Partitions[p.Partition]; !listed {
			v.log.Warn("A partition was removed from its topic's znode by hand; its logs are kept",
				zap.Stringer("partition", p), zap.Int32s("brokers", kafka.Int32s(p.Replicas)))
			v.forget(p)
		}
	}
	var added []kafka.TopicPartition
	for _, number := range slices.Sorted(maps.Keys(znode.Partitions)) {
		if p := t.partitions[number]; p != nil {
			v.setAssignment(p, Assignment(znode.Partitions[number]))
		} else {
			added = append(added, v.addPartition(t, number, Assignment(znode.Partitions[number])))
		}
	}
	return added
}

func (v *View) addPartition(t *topic, number kafka.PartitionID, a Assignment) kafka.TopicPartition {
	p := &partition{
		TopicPartition: kafka.TopicPartition{Topic: t.name, Partition: number},
		topic:          t, Assignment: a, state: noState, held: true,
		topLeaderEpoch: noState.LeaderEpoch, topPartitionEpoch: noState.PartitionEpoch,
	}
	t.partitions[number] = p
	v.reindex(p)
	return p.TopicPartition
}

func (v *View) setAssignment(p *partition, a Assignment) {
	if p.equal(a) {
		return
	}
	v.logMove(p, a)
	p.Assignment = a
	p.needsEpoch = p.needsEpoch || !p.epochUnsent
	p.failed = p.failed.where(a.replicas().has)
	p.deletionAsked = p.deletionAsked.without(a.Replicas...)
	v.reindex(p)
	v.dirty.add(p)
	v.tell(p, tellRoles|tellMetadata)
}

// TopicWritten records that ZooKeeper has accepted a write from Plan.Topics.
func (v *View) TopicWritten(znode zkstore.Topic) {
	znode.Version++
	v.SetTopic(znode, znode.ID)
}

// HoldTopic suspends writes to a topic's znode until it has been read again.
// Elections go on meanwhile.
func (v *View) HoldTopic(name string) {
	if t := v.topics[name]; t != nil {
		t.held = true
	}
}

// TopicVanished records that a topic's znode is gone. Missing metadata is no
// order to destroy data, so the brokers stop serving the topic and keep its logs.
func (v *View) TopicVanished(name string) {
	t := v.topics[name]
	if t == nil {
		return
	}
	if keepers := t.keepers(); len(keepers) > 0 {
		v.log.Warn("A topic's znode was deleted by hand; its logs are kept",
			zap.String("topic", name), zap.Stringer("id", t.id), zap.Int32s("brokers", kafka.Int32s(keepers)))
	}
	for _, p := range t.sorted() {
		v.forget(p)
	}
	delete(v.topics, name)
	delete(v.byID, t.id)
	delete(v.dirtyTopics, t)
	v.markerChanged(name)
}

// farewell is the last that brokers hear of a partition.
type farewell struct {
	kafka.TopicPartition
	id   kafka.TopicID
	stop bool // The broker has a replica, which must stop.
}

func (v *View) forget(p *partition) {
	toldAlready := p.topic.deleting && p.news == 0
	for _, b := range v.brokers {
		if !toldAlready || b.uninformed {
			b.gone = append(b.gone, farewell{p.TopicPartition, p.topic.id, p.replicas().has(b.ID)})
		}
	}
	p.Assignment, p.retired = Assignment{}, nil
	v.reindex(p)
	v.closeInquiry(p)
	v.moves.settle(p.TopicPartition)
	delete(p.topic.partitions, p.Partition)
	delete(v.dirty, p)
	delete(v.news, p)
}
