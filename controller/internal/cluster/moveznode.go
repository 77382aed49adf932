package cluster

import (
	"slices"

	"go.uber.org/zap"

	"klamm/kafka"
)

// Moves is /admin/reassign_partitions. The controller takes each entry out
// when it is done, and deletes the znode with the last.
type Moves struct {
	Entries []Move
	Version int32
}

// Move is one entry of Moves.
type Move struct {
	kafka.TopicPartition
	Replicas []kafka.BrokerID
	LogDirs  []string // Empty, or one for each replica: a path or AnyLogDir.
}

// AnyLogDir leaves the choice of a log directory to the broker.
const AnyLogDir = "any"

type moveZnode struct {
	stored *Moves // Nil if the znode is absent or cannot be used.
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
func (z *moveZnode) trimmed() *Moves {
	if z.stored == nil || len(z.open) > 0 && len(z.open) == len(z.stored.Entries) {
		return nil
	}
	entries := slices.DeleteFunc(slices.Clone(z.stored.Entries), func(m Move) bool { return !z.open.has(m.TopicPartition) })
	return &Moves{Entries: entries, Version: z.stored.Version}
}

// SetMoves records /admin/reassign_partitions, or with nil that there is no
// usable one. Moves that have started go on when their entries disappear.
func (v *View) SetMoves(moves *Moves) {
	if moves != nil && v.moves.stored != nil && moves.same(v.moves.stored) {
		return // The echo of the controller's own write.
	}
	v.moves = moveZnode{open: set[kafka.TopicPartition]{}, placements: map[kafka.BrokerID][]placement{}}
	if moves == nil {
		return
	}
	if err := moves.check(); err != nil {
		v.log.Error("Ignoring /admin/reassign_partitions until it is replaced or deleted", zap.Error(err))
		return
	}
	v.moves.stored = moves
	for _, move := range moves.Entries {
		p, err := v.movable(move.TopicPartition)
		if err != nil {
			v.log.Warn("Dropping an entry of /admin/reassign_partitions", zap.Error(err))
			continue
		}
		v.moves.open.add(move.TopicPartition)
		p.wanted = move.Replicas
		v.dirty.add(p)
		for i, dir := range move.LogDirs {
			if id := move.Replicas[i]; dir != AnyLogDir {
				v.moves.placements[id] = append(v.moves.placements[id], placement{move.TopicPartition, dir})
			}
		}
	}
}

// MovesWritten records that ZooKeeper has accepted Plan.Moves.
func (v *View) MovesWritten(moves Moves) {
	moves.Version++
	v.moves.stored = &moves
	if len(moves.Entries) == 0 {
		v.moves.stored = nil
	}
}

// HoldMoves suspends writes to the znode until it has been read again.
func (v *View) HoldMoves() { v.moves.stored = nil }

func (m *Moves) same(other *Moves) bool {
	return m.Version == other.Version && slices.EqualFunc(m.Entries, other.Entries, func(a, b Move) bool {
		return a.TopicPartition == b.TopicPartition && slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.LogDirs, b.LogDirs)
	})
}

// check looks at a plan as a whole, before any of it starts.
func (m *Moves) check() error {
	seen := set[kafka.TopicPartition]{}
	for _, move := range m.Entries {
		if err := CheckReplicas(move.Replicas); err != nil {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s: %w", move.TopicPartition, err)
		}
		if len(move.LogDirs) > 0 && len(move.LogDirs) != len(move.Replicas) {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s has %d replicas but %d log_dirs",
				move.TopicPartition, len(move.Replicas), len(move.LogDirs))
		}
		if seen.has(move.TopicPartition) {
			return kafka.Errorf(kafka.InvalidReplicaAssignment, "partition %s is listed twice", move.TopicPartition)
		}
		seen.add(move.TopicPartition)
	}
	return nil
}
