package cluster

import (
	"maps"
	"slices"

	"klamm/kafka"
)

type set[T comparable] map[T]struct{}

func (s set[T]) add(item T) { s[item] = struct{}{} }

func (s set[T]) has(item T) bool {
	_, ok := s[item]
	return ok
}

// inOrder keeps map order out of decisions, so that one history gives one trace.
func inOrder(s set[*partition]) []*partition {
	return slices.SortedFunc(maps.Keys(s), comparePartitions)
}

func comparePartitions(a, b *partition) int { return a.Compare(b.TopicPartition) }

// ids is a short ordered list of brokers. Its methods never change it in
// place, so lists can be shared with plans and messages.
type ids []kafka.BrokerID

func (l ids) has(id kafka.BrokerID) bool { return slices.Contains(l, id) }

func (l ids) where(keep func(kafka.BrokerID) bool) ids {
	var kept ids
	for _, id := range l {
		if keep(id) {
			kept = append(kept, id)
		}
	}
	return kept
}

func (l ids) without(others ...kafka.BrokerID) ids {
	return l.where(func(id kafka.BrokerID) bool { return !slices.Contains(others, id) })
}

// with appends those of others that are missing.
func (l ids) with(others ...kafka.BrokerID) ids {
	return append(slices.Clip(l), ids(others).without(l...)...)
}

func (l ids) within(others ids) bool { return len(l.without(others...)) == 0 }

// CheckReplicas says why a list cannot be a partition's replicas.
func CheckReplicas(replicas []kafka.BrokerID) error {
	if len(replicas) == 0 {
		return kafka.Errorf(kafka.InvalidReplicaAssignment, "the list of replicas is empty")
	}
	seen := set[kafka.BrokerID]{}
	for _, id := range replicas {
		if id < 0 {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "%d is not a broker id", id)
		}
		if seen.has(id) {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "broker %d is listed twice", id)
		}
		seen.add(id)
	}
	return nil
}
