package cluster

import (
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

// anyLogDir, among a move's log directories, leaves the choice to the broker.
const anyLogDir = "any"

// moveZnode follows /admin/reassign_partitions. The controller takes each entry
// out when it is done, and deletes the znode with the last.
type moveZnode struct {
	stored *zkstore.ReassignmentPlan // Nil if the znode is absent or cannot be used.
	open   set[kafka.TopicPartition]
	// placements are the log directories that brokers have yet to be asked for.
	placements map[kafka.BrokerID][]placement
}

type placement struct {
	kafka.TopicPartition
	dir string
}

func (z *moveZnode) settle(tp kafka.TopicPartition) { delete(z.open, tp) }

// trimmed returns what should remain of the znode, or nil to leave it alone.
func (z *moveZnode) trimmed() *zkstore.ReassignmentPlan {
	if z.stored == nil || len(z.open) > 0 && len(z.open) == len(z.stored.Moves) {
		return nil
	}
	entries := slices.DeleteFunc(slices.Clone(z.stored.Moves), func(m zkstore.Move) bool { return !z.open.has(m.Partition) })
	return &zkstore.ReassignmentPlan{Moves: entries, Version: z.stored.Version}
}

// SetMoves records /admin/reassign_partitions, or with nil that there is no
// usable one. Moves that have started go on when their entries disappear.
func (v *View) SetMoves(plan *zkstore.ReassignmentPlan) {
	if plan != nil && v.moves.stored != nil && samePlan(plan, v.moves.stored) {
		return // The echo of the controller's own write.
	}
	v.moves = moveZnode{open: set[kafka.TopicPartition]{}, placements: map[kafka.BrokerID][]placement{}}
	if plan == nil {
		return
	}
	if err := checkPlan(plan); err != nil {
		v.log.Error("Ignoring /admin/reassign_partitions until it is replaced or deleted", zap.Error(err))
		return
	}
	v.moves.stored = plan
	for _, move := range plan.Moves {
		p, err := v.movable(move.Partition)
		if err != nil {
			v.log.Warn("Dropping an entry of /admin/reassign_partitions", zap.Error(err))
			continue
		}
		v.moves.open.add(move.Partition)
		p.wanted = move.Replicas
		v.dirty.add(p)
		for i, dir := range move.LogDirs {
			if id := move.Replicas[i]; dir != anyLogDir {
				v.moves.placements[id] = append(v.moves.placements[id], placement{move.Partition, dir})
			}
		}
	}
}

// MovesWritten records that ZooKeeper has accepted Plan.Moves.
func (v *View) MovesWritten(plan zkstore.ReassignmentPlan) {
	plan.Version++
	v.moves.stored = &plan
	if len(plan.Moves) == 0 {
		v.moves.stored = nil
	}
}

// HoldMoves suspends writes to the znode until it has been read again.
func (v *View) HoldMoves() { v.moves.stored = nil }

func samePlan(plan, other *zkstore.ReassignmentPlan) bool {
	return plan.Version == other.Version && slices.EqualFunc(plan.Moves, other.Moves, func(a, b zkstore.Move) bool {
		return a.Partition == b.Partition && slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.LogDirs, b.LogDirs)
	})
}

// checkPlan looks at a plan as a whole, before any of it starts.
func checkPlan(plan *zkstore.ReassignmentPlan) error {
	seen := set[kafka.TopicPartition]{}
	for _, move := range plan.Moves {
		if err := CheckReplicas(move.Replicas); err != nil {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s: %w", move.Partition, err)
		}
		if len(move.LogDirs) > 0 && len(move.LogDirs) != len(move.Replicas) {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s has %d replicas but %d log_dirs",
				move.Partition, len(move.Replicas), len(move.LogDirs))
		}
		if seen.has(move.Partition) {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s is listed twice", move.Partition)
		}
		seen.add(move.Partition)
	}
	return nil
}
