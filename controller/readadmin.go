package controller

import (
	"errors"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
	"klamm/zkstore"
)

// Operators and their tools ask for work by writing znodes under /admin.

func (t *term) readMarkers() error {
	if err := t.watch(mark{kind: deleteMarkers}, t.store.WatchDeleteMarkers); err != nil {
		return err
	}
	names, err := t.store.DeleteMarkers()
	if err != nil {
		return err
	}
	if err := t.learnTopics(convert(names, func(name string) kafka.TopicPartition { return kafka.TopicPartition{Topic: name} })); err != nil {
		return err
	}
	t.view.SetMarkers(names)
	return nil
}

// usable sorts out the result of reading a znode that outsiders write.
func (t *term) usable(err error) (bool, error) {
	if bad, ok := errors.AsType[*zkstore.BadNodeError](err); ok {
		t.reportSkipped(bad)
		return false, nil
	}
	if errors.Is(err, zkstore.ErrNoNode) {
		return false, nil
	}
	return err == nil, err
}

func (t *term) readMoves() error {
	if err := t.watch(mark{kind: moveZnode}, t.store.WatchReassignmentPlan); err != nil {
		return err
	}
	plan, err := t.store.ReassignmentPlan()
	if ok, err := t.usable(err); !ok {
		t.view.SetMoves(nil)
		return err
	}
	if err := t.learnTopics(convert(plan.Moves, func(m zkstore.Move) kafka.TopicPartition { return m.Partition })); err != nil {
		return err
	}
	t.view.SetMoves(&plan)
	return nil
}

func (t *term) readElection() error {
	if err := t.watch(mark{kind: electionZnode}, t.store.WatchPreferredElection); err != nil {
		return err
	}
	request, err := t.store.PreferredElection()
	if ok, err := t.usable(err); !ok {
		return err
	}
	if err := t.learnTopics(request.Partitions); err != nil {
		return err
	}
	for _, tp := range request.Partitions {
		t.view.Elect(tp, cluster.Preferred)
	}
	t.election = &request.Version
	return nil
}
