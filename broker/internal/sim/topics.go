package sim

import (
	"errors"
	"fmt"
	"slices"

	"klamm/controller"
	"klamm/kafka"
	"klamm/zkstore"
)

// topic is one life of a topic, from its creation to its deletion.
type topic struct {
	world             *world
	name              string
	id                kafka.TopicID
	partitions        []*partition
	compacted, tiered bool
	// doomed is set when its deletion is asked for, which ends every promise.
	doomed, gone bool
}

// partition is all that the simulation has seen of one.
type partition struct {
	*topic
	tp kafka.TopicPartition
	// log has an entry for each offset that has been below a replica's high watermark.
	log []batch
	// unreadTo is how far a replica has committed whose disk has failed.
	unreadTo kafka.Offset
	leaders  map[kafka.LeaderEpoch]kafka.BrokerID
	state    kafka.PartitionState // As in ZooKeeper.
	unwatch  func()
	// lastReplicas must delete their logs with the topic. One that had been moved
	// away, and is down, is not waited for.
	lastReplicas []kafka.BrokerID
}

func (p *partition) String() string { return p.tp.String() }

func (p *partition) end() kafka.Offset { return kafka.Offset(len(p.log)) }

func (w *world) admin() controller.Admin {
	admin := controller.Admin{Store: w.observer, Random: w.newEntropy()}
	live, _, err := w.observer.Brokers()
	w.must(err)
	for _, registration := range live {
		admin.Brokers = append(admin.Brokers, registration.Broker)
	}
	return admin
}

func (w *world) createTopic(name string, partitions int32) *topic {
	t := &topic{world: w, name: name, compacted: name == kafka.OffsetsTopic || name == kafka.TransactionsTopic}
	wanted := controller.NewTopic{Name: name, Partitions: partitions, ReplicationFactor: replicationFactor}
	if t.tiered = w.archive != nil && !t.compacted; t.tiered {
		wanted.Configs = tieredTopicSettings
	} else if t.compacted {
		wanted.Configs = map[string]string{"cleanup.policy": "compact"}
	}
	var err error
	t.id, _, err = w.admin().CreateTopic(wanted)
	w.must(err)
	w.log("topic %s is created as %v", name, t.id)
	for id := range kafka.PartitionID(partitions) {
		p := &partition{topic: t, tp: kafka.TopicPartition{Topic: name, Partition: id}, leaders: map[kafka.LeaderEpoch]kafka.BrokerID{}}
		p.state.Leader = kafka.NoBroker
		p.unwatch, err = w.observer.Raw().Watch(fmt.Sprintf("/brokers/topics/%s/partitions/%d/state", name, id), p.witnessState)
		w.must(err)
		t.partitions = append(t.partitions, p)
	}
	w.topics = append(w.topics, t)
	return t
}

// isGone reports whether the topic's deletion is complete.
func (t *topic) isGone() bool {
	if t.doomed && !t.gone {
		_, err := t.world.observer.Topic(t.name)
		if t.gone = errors.Is(err, zkstore.ErrNoNode); t.gone {
			for _, p := range t.partitions {
				p.unwatch()
			}
		}
	}
	return t.gone
}

func (p *partition) assignment() zkstore.Assignment {
	stored, err := p.world.observer.Topic(p.name)
	p.world.must(err)
	return stored.Partitions[p.tp.Partition]
}

func (t *topic) unhealed() error {
	if t.doomed && !t.isGone() {
		return fmt.Errorf("topic %s has not been deleted", t.name)
	}
	for _, p := range t.partitions {
		if err := p.unhealed(); err != nil {
			return err
		}
	}
	return nil
}

func (p *partition) unhealed() error {
	var replicas []kafka.BrokerID
	if !p.doomed {
		assigned := p.assignment()
		if replicas = assigned.Replicas; len(assigned.Adding)+len(assigned.Removing) > 0 || len(p.state.ISR) != len(replicas) || p.state.Leader < 0 {
			return fmt.Errorf("%v has the replicas %+v and the state %+v", p, assigned, p.state)
		}
	}
	for _, h := range p.world.hosts {
		switch held, wanted := h.replicas[p], slices.Contains(replicas, h.id); {
		case !wanted && held != nil && (!p.doomed || slices.Contains(p.lastReplicas, h.id)):
			return fmt.Errorf("broker %d still has a log of %v", h.id, p)
		case wanted && held == nil:
			return fmt.Errorf("broker %d has no log of %v", h.id, p)
		case wanted && (held.End != p.end() || held.LastStable != p.end() || held.Start > 0 && !p.compacted):
			return fmt.Errorf("%v is committed up to %d, and broker %d has %+v", p, p.end(), h.id, held.Offsets)
		}
	}
	return nil
}

// survivesWithout reports whether another of its replicas has all that is committed.
// One that a move is adding or removing does not count, since the move can be
// cancelled, or end, before the controller hears of the loss.
func (p *partition) survivesWithout(lost *host) bool {
	if p.unreadTo > p.end() {
		return false
	}
	assigned := p.assignment()
	return len(p.log) == 0 || slices.ContainsFunc(assigned.Replicas, func(id kafka.BrokerID) bool {
		h := p.world.hosts[id]
		held := h.replicas[p]
		if h == lost || h.lostWrites || held == nil || slices.Contains(assigned.Adding, id) || slices.Contains(assigned.Removing, id) {
			return false
		}
		// Logs that end in the same epoch were copied from the same leader.
		return held.compared >= p.end() || held.End >= p.end() && held.lastEpoch == p.log[len(p.log)-1].epoch
	})
}

// leader is whom a client would go to. It asks any broker, whose metadata may well be stale.
func (p *partition) leader() kafka.BrokerID {
	if asked := pick(p.world, p.world.hosts).process; asked != nil {
		if partition, known := asked.Cluster.Current().Partition(p.tp); known {
			return partition.Leader
		}
	}
	return kafka.NoBroker
}
