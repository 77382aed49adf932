package controller

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
	"klamm/zkstore"
)

// execute carries out one plan. It fails only with an error that ends the
// term: an item that fails alone is held, and marked to be read again.
func (t *term) execute(now time.Time, plan cluster.Plan) error {
	if err := t.readSettings(now, plan.Settings); err != nil {
		return err
	}
	if err := t.writeMoves(now, plan.Moves); err != nil {
		return err
	}
	if _, err := t.writeStates(now, plan.States); err != nil {
		return err
	}
	if err := t.writeNotes(now, plan.Notes); err != nil {
		return err
	}
	if err := t.writeTopics(now, plan.Topics); err != nil {
		return err
	}
	if err := t.deleteTopics(now, plan.Deletions); err != nil {
		return err
	}
	return t.removeMarkers(now, plan.Markers)
}

// reread follows a write that failed. A lost race is routine, and is read
// again at once. Anything else may last, so it waits.
func (t *term) reread(now time.Time, each mark, err error) {
	if errors.Is(err, zkstore.ErrConflict) || errors.Is(err, zkstore.ErrExists) ||
		errors.Is(err, zkstore.ErrNoNode) && !t.postponed[each] {
		t.marks.put(each)
		if errors.Is(err, zkstore.ErrNoNode) {
			t.later(now, each) // If that does not cure it, the next attempt waits.
		}
		return
	}
	t.report("write of "+each.topic, err)
	t.later(now, each)
}

// holdTopics is what follows a failed write for some topics as a whole.
func (t *term) holdTopics(now time.Time, names []string, err error) error {
	if endsTerm(err) {
		return err
	}
	for _, name := range names {
		t.view.HoldTopic(name)
		t.reread(now, mark{kind: topicZnode, topic: name}, err)
	}
	return nil
}

// writeStates returns the partitions whose write failed.
func (t *term) writeStates(now time.Time, writes []cluster.StateWrite) (failed map[kafka.TopicPartition]bool, err error) {
	var creates, updates []zkstore.StateWrite
	for _, w := range writes {
		write := zkstore.StateWrite{Partition: w.TopicPartition, State: w.State}
		if w.State.PartitionEpoch == 0 {
			creates = append(creates, write)
		} else {
			write.State.PartitionEpoch-- // The store wants the epoch that is replaced.
			updates = append(updates, write)
		}
	}
	failed = map[kafka.TopicPartition]bool{}
	apply := func(writes []zkstore.StateWrite, how func([]zkstore.StateWrite) ([]zkstore.StateResult, error)) error {
		if len(writes) == 0 {
			return nil
		}
		results, err := how(writes)
		if endsTerm(err) {
			return err
		}
		if errors.Is(err, zkstore.ErrConflict) {
			t.marks.put(mark{kind: brokerZnodes}) // The roster is out of date.
		}
		for i, w := range writes {
			result := zkstore.StateResult{Err: err}
			if err == nil {
				result = results[i]
			}
			if result.Err == nil {
				t.view.StateWritten(cluster.StateWrite{TopicPartition: w.Partition, State: result.State})
				continue
			}
			failed[w.Partition] = true
			t.view.Hold(w.Partition)
			t.reread(now, stateMark(w.Partition), result.Err)
		}
		return nil
	}
	if err := apply(updates, t.fence.UpdateStates); err != nil {
		return nil, err
	}
	return failed, apply(creates, t.fence.CreateStates)
}

func (t *term) writeNotes(now time.Time, all []zkstore.MoveNotes) error {
	if len(all) == 0 {
		return nil
	}
	var kept []zkstore.MoveNotes
	var emptied []string
	for _, notes := range all {
		t.noted[notes.Topic] = true
		if len(notes.Origin)+len(notes.Retired) == 0 {
			emptied = append(emptied, notes.Topic)
		} else {
			kept = append(kept, notes)
		}
	}
	if err := errors.Join(t.fence.WriteMoveNotes(kept), t.fence.DeleteMoveNotes(emptied)); err != nil {
		return t.holdTopics(now, convert(all, func(notes zkstore.MoveNotes) string { return notes.Topic }), err)
	}
	for _, notes := range all {
		t.view.SetNotes(notes)
	}
	for _, name := range emptied {
		delete(t.noted, name)
	}
	return nil
}

func (t *term) writeTopics(now time.Time, topics []zkstore.Topic) error {
	if len(topics) == 0 {
		return nil
	}
	results, err := t.fence.UpdateTopics(topics)
	if err != nil {
		return t.holdTopics(now, convert(topics, func(topic zkstore.Topic) string { return topic.Name }), err)
	}
	for i, topic := range topics {
		if results[i] == nil {
			t.view.TopicWritten(topic)
			continue
		}
		if errors.Is(results[i], zkstore.ErrTooLarge) {
			t.view.Withdraw(topic.Name)
		}
		if err := t.holdTopics(now, []string{topic.Name}, results[i]); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) writeMoves(now time.Time, plan *zkstore.ReassignmentPlan) (err error) {
	switch {
	case plan == nil:
		return nil
	case len(plan.Moves) == 0:
		err = t.fence.DeleteReassignmentPlan(plan.Version)
	default:
		_, err = t.fence.UpdateReassignmentPlan(*plan)
	}
	switch {
	case err == nil:
		t.view.MovesWritten(*plan)
	case endsTerm(err):
		return err
	default:
		t.view.HoldMoves()
		t.reread(now, mark{kind: moveZnode}, err)
	}
	return nil
}

func (t *term) deleteTopics(now time.Time, names []string) error {
	if len(names) == 0 {
		return nil
	}
	// A watch that fires is set again, and one on a znode that is gone for good can never be dropped.
	for _, name := range names {
		t.unwatch(mark{kind: topicZnode, topic: name})
	}
	if err := t.fence.DeleteTopics(names); err != nil {
		return t.holdTopics(now, names, err)
	}
	for _, name := range names {
		t.view.TopicDeleted(name)
	}
	return nil
}

func (t *term) removeMarkers(now time.Time, names []string) error {
	if len(names) == 0 {
		return nil
	}
	// Finish a deletion that was cut short after the topic's own znode went.
	existing, err := t.store.TopicNames()
	var gone, refused []string
	for _, name := range names {
		if _, exists := slices.BinarySearch(existing, name); exists {
			t.log.Warn("Not deleting a topic: delete.topic.enable is false, or its znode cannot be read", zap.String("topic", name))
			refused = append(refused, name)
		} else {
			gone = append(gone, name)
		}
	}
	if err == nil {
		err = errors.Join(t.fence.DeleteTopics(gone), t.fence.RemoveDeleteMarkers(refused))
	}
	for _, name := range names {
		t.view.MarkerRemoved(name)
	}
	return t.retryIfFailed(now, deleteMarkers, err)
}
