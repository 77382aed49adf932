package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// operator moves replicas, and deletes a topic and creates it again.
type operator struct {
	link
	scratch *topic
	// targets are the moves that the controller has accepted, and that have not been seen to end.
	targets map[*partition][]kafka.BrokerID
}

func startOperator(w *world) {
	o := &operator{link: link{world: w, name: "operator"}, targets: map[*partition][]kafka.BrokerID{}}
	if w.oneIn(2) {
		w.repeat(3*time.Second, o.reassign)
	}
	if w.oneIn(3) {
		o.createScratch()
		w.repeat(4*time.Second, o.deleteOrCreate)
	}
}

func (o *operator) createScratch() {
	w := o.world
	o.scratch = w.createTopic("scratch", 1)
	w.clients = append(w.clients, startProducer(o.scratch.partitions[0]))
}

func (o *operator) deleteOrCreate() {
	w := o.world
	switch {
	case !o.scratch.doomed:
		w.note(deleted, "%s", o.scratch.name)
		o.scratch.doomed = true
		for _, p := range o.scratch.partitions {
			assigned := p.assignment()
			p.lastReplicas = slices.DeleteFunc(assigned.Replicas, func(id kafka.BrokerID) bool { return slices.Contains(assigned.Removing, id) })
		}
		w.must(w.admin().DeleteTopic(o.scratch.name))
	case o.scratch.isGone() && len(w.admin().Brokers) >= replicationFactor:
		w.note(recreated, "%s", o.scratch.name)
		o.createScratch()
	}
}

// reassign starts a move, or replaces or cancels one that is under way.
func (o *operator) reassign() {
	w := o.world
	live := w.livePartitions()
	p, target := pick(w, live), someOf(w, replicationFactor, []kafka.BrokerID{0, 1, 2, 3})
	for _, other := range live {
		if assigned := other.assignment(); len(assigned.Adding) > 0 && w.oneIn(2) {
			p, target = other, pick(w, [][]kafka.BrokerID{nil, target})
		} else if slices.Equal(assigned.Replicas, o.targets[other]) {
			w.tally[moved]++
			delete(o.targets, other)
		}
	}
	asked := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(p.tp.Partition)}
	if target != nil {
		asked.Replicas = kafka.Int32s(target)
	}
	request := &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: p.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{asked}},
	}}
	controller := w.controller()
	if controller == nil {
		return
	}
	w.log("the operator moves %v to %v", p, target)
	o.send(controller.id, request, func(response kmsg.Response, err error) {
		answer, _ := response.(*kmsg.AlterPartitionAssignmentsResponse)
		if err != nil || answer.ErrorCode != 0 || answer.Topics[0].Partitions[0].ErrorCode != 0 {
			return
		}
		if o.targets[p] = target; target == nil {
			w.note(moveCancelled, "%v", p)
		}
	})
}
