package zkstore

import (
	"errors"
	"slices"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// StoredState is a partition's state as it was read.
type StoredState struct {
	kafka.PartitionState
	Written Zxid // A broker with a higher epoch has registered since.
}

// PartitionStates reads the states of those partitions that have one.
func (s *Store) PartitionStates(
	partitions []kafka.TopicPartition,
) (found map[kafka.TopicPartition]StoredState, skipped map[kafka.TopicPartition]*BadNodeError, err error) {
	found = make(map[kafka.TopicPartition]StoredState, len(partitions))
	var refused []kafka.TopicPartition
	reasons, err := readEach(s, partitions, statePath, func(tp kafka.TopicPartition, node tree.Node) error {
		state, err := parseState(node)
		if err != nil {
			refused = append(refused, tp)
			return err
		}
		found[tp] = StoredState{state, node.Stat.Mzxid}
		return nil
	})
	skipped = make(map[kafka.TopicPartition]*BadNodeError, len(reasons))
	for i, reason := range reasons {
		skipped[refused[i]] = reason
	}
	return found, skipped, err
}

// StateWrite is a partition's next state. Its PartitionEpoch is that of the
// state which it replaces, and its ControllerEpoch is ignored.
type StateWrite struct {
	Partition kafka.TopicPartition
	State     kafka.PartitionState
}

// StateResult is what became of one StateWrite.
type StateResult struct {
	State kafka.PartitionState // As stored, with its new partition and controller epochs.
	Err   error                // ErrConflict, ErrExists, ErrNoNode or another of this partition alone.
}

// CreateStates writes the first state of each partition, and returns a result
// for each in order. After an error, some may have been written.
func (f *Fence) CreateStates(writes []StateWrite) ([]StateResult, error) {
	folders := mapSlice(writes, func(w StateWrite) string { return partitionsPath(w.Partition.Topic) })
	slices.Sort(folders)
	partitions := mapSlice(writes, func(w StateWrite) string { return partitionPath(w.Partition) })
	for _, parents := range [][]string{slices.Compact(folders), partitions} {
		// A parent that cannot be made shows as ErrNoNode in its partition's result.
		creates := mapSlice(parents, func(path string) tree.Op { return tree.Create(path, nil, tree.Persistent) })
		if _, err := f.commitEach(creates); err != nil {
			return nil, err
		}
	}
	return f.writeStates(writes, func(w StateWrite, data []byte) tree.Op {
		return tree.Create(statePath(w.Partition), data, tree.Persistent)
	})
}

// UpdateStates replaces each state that is still at its write's partition
// epoch, and returns a result for each in order. After an error, some may have
// been written.
func (f *Fence) UpdateStates(writes []StateWrite) ([]StateResult, error) {
	return f.writeStates(writes, func(w StateWrite, data []byte) tree.Op {
		return tree.Set(statePath(w.Partition), data, Version(w.State.PartitionEpoch))
	})
}

func (f *Fence) writeStates(writes []StateWrite, opFor func(StateWrite, []byte) tree.Op) ([]StateResult, error) {
	guarded := writer{f.store, slices.Concat(f.fence, f.rosterCheck)}
	applied, err := guarded.commitEach(mapSlice(writes, func(w StateWrite) tree.Op {
		return opFor(w, encodeState(w.State, f.epoch))
	}))
	if err != nil {
		return nil, err
	}
	results := make([]StateResult, len(writes))
	for i, op := range applied {
		if results[i].Err = op.err; op.err == nil {
			results[i].State = writes[i].State
			results[i].State.PartitionEpoch = kafka.PartitionEpoch(op.stat.Version)
			results[i].State.ControllerEpoch = f.epoch
		}
	}
	return results, nil
}

type stateJSON struct {
	ControllerEpoch kafka.ControllerEpoch `json:"controller_epoch"`
	Leader          *kafka.BrokerID       `json:"leader"`
	Version         int                   `json:"version"`
	LeaderEpoch     *kafka.LeaderEpoch    `json:"leader_epoch"`
	ISR             []kafka.BrokerID      `json:"isr"`
	RecoveryState   int                   `json:"leader_recovery_state,omitempty"`
}

const recovering = 1

func encodeState(state kafka.PartitionState, epoch kafka.ControllerEpoch) []byte {
	shape := stateJSON{
		Version: 1, Leader: &state.Leader, LeaderEpoch: &state.LeaderEpoch, ISR: notNil(state.ISR), ControllerEpoch: epoch,
	}
	if state.Recovering {
		shape.RecoveryState = recovering
	}
	return encode(shape)
}

func parseState(node tree.Node) (kafka.PartitionState, error) {
	shape, err := decode[stateJSON](node)
	if err != nil {
		return kafka.PartitionState{}, err
	}
	if shape.Leader == nil || shape.LeaderEpoch == nil || shape.ISR == nil {
		return kafka.PartitionState{}, errors.New(`it needs "leader", "leader_epoch" and "isr"`)
	}
	return kafka.PartitionState{
		Leader:          *shape.Leader,
		LeaderEpoch:     *shape.LeaderEpoch,
		ISR:             shape.ISR,
		Recovering:      shape.RecoveryState == recovering,
		PartitionEpoch:  kafka.PartitionEpoch(node.Stat.Version),
		ControllerEpoch: shape.ControllerEpoch,
	}, nil
}
