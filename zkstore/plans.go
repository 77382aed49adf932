package zkstore

import (
	"errors"
	"fmt"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Move asks for a partition to end up on the given replicas.
type Move struct {
	Partition kafka.TopicPartition
	Replicas  []kafka.BrokerID
	LogDirs   []string // Optional. A Java controller ignores a plan that has any.
}

// ReassignmentPlan is /admin/reassign_partitions, which outside tools write.
// Its moves are as they were written: nothing has checked that they make sense.
type ReassignmentPlan struct {
	Moves   []Move
	Version Version
}

// ReassignmentPlan reads the plan, or gives ErrNoNode.
func (s *Store) ReassignmentPlan() (ReassignmentPlan, error) {
	return readOne(s, reassignmentPath, func(node tree.Node) (ReassignmentPlan, error) {
		moves, err := parseMoves(node)
		return ReassignmentPlan{moves, node.Stat.Version}, err
	})
}

// WatchReassignmentPlan reports the plan's creation, rewriting and deletion.
func (s *Store) WatchReassignmentPlan(changed func()) (cancel func(), err error) {
	return s.watch(reassignmentPath, tree.WatchData, changed)
}

// UpdateReassignmentPlan rewrites a plan that is still at plan.Version, and
// returns the new version.
func (f *Fence) UpdateReassignmentPlan(plan ReassignmentPlan) (Version, error) {
	shape := partitionListJSON{Version: 1, Partitions: mapSlice(plan.Moves, func(move Move) partitionJSON {
		return partitionJSON{move.Partition.Topic, &move.Partition.Partition, notNil(move.Replicas), move.LogDirs}
	})}
	results, err := f.commit(tree.Set(reassignmentPath, encode(shape), plan.Version))
	if err != nil {
		return 0, err
	}
	return results[0].Stat.Version, nil
}

// DeleteReassignmentPlan deletes the plan unless it has changed since the version.
func (f *Fence) DeleteReassignmentPlan(version Version) error {
	_, err := f.commit(tree.Delete(reassignmentPath, version))
	return ignoring(ErrNoNode, err)
}

// PreferredElection is /admin/preferred_replica_election, which outside tools write.
type PreferredElection struct {
	Partitions []kafka.TopicPartition
	Version    Version
}

// PreferredElection reads the request, or gives ErrNoNode.
func (s *Store) PreferredElection() (PreferredElection, error) {
	return readOne(s, preferredElectionPath, func(node tree.Node) (PreferredElection, error) {
		partitions, err := parsePartitionList(node)
		return PreferredElection{partitions, node.Stat.Version}, err
	})
}

// WatchPreferredElection reports the request's creation, rewriting and deletion.
func (s *Store) WatchPreferredElection(changed func()) (cancel func(), err error) {
	return s.watch(preferredElectionPath, tree.WatchData, changed)
}

// DeletePreferredElection deletes the request unless it has changed since the version.
func (f *Fence) DeletePreferredElection(version Version) error {
	_, err := f.commit(tree.Delete(preferredElectionPath, version))
	return ignoring(ErrNoNode, err)
}

type partitionListJSON struct {
	Version    int             `json:"version"`
	Partitions []partitionJSON `json:"partitions"`
}

type partitionJSON struct {
	Topic     string             `json:"topic"`
	Partition *kafka.PartitionID `json:"partition"`
	Replicas  []kafka.BrokerID   `json:"replicas"`
	LogDirs   []string           `json:"log_dirs,omitempty"`
}

func parseMoves(node tree.Node) ([]Move, error) {
	shape, err := decode[partitionListJSON](node)
	if err != nil {
		return nil, err
	}
	if shape.Partitions == nil {
		return nil, errors.New(`it has no "partitions"`)
	}
	moves := make([]Move, len(shape.Partitions))
	for i, entry := range shape.Partitions {
		if entry.Topic == "" || entry.Partition == nil {
			return nil, fmt.Errorf(`entry %d needs "topic" and "partition"`, i+1)
		}
		moves[i] = Move{kafka.TopicPartition{Topic: entry.Topic, Partition: *entry.Partition}, entry.Replicas, entry.LogDirs}
	}
	return moves, nil
}

func parsePartitionList(node tree.Node) ([]kafka.TopicPartition, error) {
	moves, err := parseMoves(node)
	return mapSlice(moves, func(move Move) kafka.TopicPartition { return move.Partition }), err
}
