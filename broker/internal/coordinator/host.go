package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/metadata"
	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// Options describe one coordinator.
type Options[M Machine] struct {
	Topic    string
	Replicas *replica.Manager
	Cluster  *metadata.Cache
	Logger   *zap.Logger
	Codec    record.Codec // For the batches that it writes.
	// NewMachine returns the empty state of a partition.
	NewMachine func(Shard) M
}

// Host runs a Machine for each partition of its topic that this broker leads.
// Requests run on their callers' goroutines; Step does the rest.
type Host[M Machine] struct {
	options      Options[M]
	wake         chan struct{}
	rolesChanged atomic.Bool
	shards       atomic.Pointer[[]*shard[M]] // By partition number. Only Step replaces it.
}

// NewHost returns a host that coordinates nothing yet.
func NewHost[M Machine](options Options[M]) *Host[M] {
	h := &Host[M]{options: options, wake: make(chan struct{}, 1)}
	h.shards.Store(new([]*shard[M]))
	return h
}

// Wake is signalled when Step has work.
func (h *Host[M]) Wake() <-chan struct{} { return h.wake }

// RolesChanged says that this broker may have gained or lost a partition.
func (h *Host[M]) RolesChanged() {
	h.rolesChanged.Store(true)
	wakeup.Signal(h.wake)
}

// With runs use on the machine that holds a key. Otherwise the error is
// NotCoordinator or CoordinatorLoadInProgress.
func (h *Host[M]) With(now time.Time, key string, use func(M)) error {
	tp, exists := Locate(h.options.Cluster.Current(), h.options.Topic, key)
	if !exists {
		return kafka.NotCoordinator
	}
	return h.WithPartition(now, tp.Partition, use)
}

// WithPartition is With for a partition of the topic.
func (h *Host[M]) WithPartition(now time.Time, partition kafka.PartitionID, use func(M)) error {
	shards := *h.shards.Load()
	i, found := slices.BinarySearchFunc(shards, partition, func(s *shard[M], id kafka.PartitionID) int { return cmp.Compare(s.id, id) })
	if !found {
		return kafka.NotCoordinator
	}
	return shards[i].run(now, use)
}

// Each runs use on every machine that has loaded. If some have not, the error
// is CoordinatorLoadInProgress.
func (h *Host[M]) Each(now time.Time, use func(M)) (err error) {
	for _, s := range *h.shards.Load() {
		if failure := s.run(now, use); kafka.CodeOf(failure) == kafka.CoordinatorLoadInProgress {
			err = failure
		}
	}
	return err
}

// Step follows changes of leadership, loads a little more, completes writes and
// fires timers. It returns when it is next due, or the zero time.
func (h *Host[M]) Step(now time.Time) (again time.Time) {
	if h.rolesChanged.Swap(false) {
		h.followRoles(now)
	}
	mayLoad := true // One slice of one partition a step, so that the rest stay prompt.
	for _, s := range *h.shards.Load() {
		again = wakeup.Earliest(again, s.step(now, &mayLoad))
	}
	return again
}

func (h *Host[M]) followRoles(now time.Time) {
	lost := map[replica.Tenure]*shard[M]{}
	for _, s := range *h.shards.Load() {
		lost[s.tenure] = s
	}
	var shards []*shard[M]
	for _, tenure := range h.options.Replicas.Tenures(h.options.Topic) {
		s := lost[tenure]
		if delete(lost, tenure); s == nil {
			s = newShard(now, h, tenure)
		}
		shards = append(shards, s)
	}
	h.shards.Store(&shards)
	for _, s := range slices.SortedFunc(maps.Values(lost), func(a, b *shard[M]) int { return cmp.Compare(a.id, b.id) }) {
		s.stop(now)
	}
}
