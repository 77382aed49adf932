package coordinator

import (
	"container/heap"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/internal/record"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// shard is one partition that this broker leads, with its machine.
type shard[M Machine] struct {
	host   *Host[M]
	id     kafka.PartitionID
	tenure replica.Tenure
	logger *zap.Logger

	mu      sync.Mutex // Guards the rest, and the machine. Taken before the partition's.
	machine M
	loading *loader // Nil once the machine has started.
	stopped bool
	epoch   kafka.LeaderEpoch // The last that was seen during the tenure.

	builder record.Builder
	open    []*openEntry // Oldest first.
	// refused entries wrote nothing, so they do not wait for the open ones.
	refused []*openEntry
	waiter  *replica.Waiter
	timers  timerHeap
	// steppedBy is when the host has been told to step this shard. Zero is never.
	steppedBy time.Time
}

// openEntry is an entry whose outcome its machine has yet to hear.
type openEntry struct {
	Entry
	write    replica.Write
	refusal  error
	deadline time.Time // For Done. Zero if it has none, or has been called.
}

func newShard[M Machine](now time.Time, h *Host[M], tenure replica.Tenure) *shard[M] {
	tp := tenure.Partition().ID()
	s := &shard[M]{
		host: h, id: tp.Partition, tenure: tenure, logger: h.options.Logger.With(zap.Stringer("partition", tp)),
		loading: &loader{started: now}, waiter: replica.NewWaiter(h.wake),
	}
	s.epoch = s.Epoch()
	s.machine = h.options.NewMachine(s)
	return s
}

func (s *shard[M]) run(now time.Time, use func(M)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, leads := s.tenure.Epoch(); !leads || s.stopped {
		return kafka.NotCoordinator
	}
	if s.loading != nil {
		return kafka.CoordinatorLoadInProgress
	}
	// The machine must have all that is committed: a marker, for one, must not
	// overtake the offsets that it ends.
	s.settle(now)
	use(s.machine)
	// With no other replica to wait for, an entry completes here and now.
	if due := s.advance(now); !due.IsZero() && (s.steppedBy.IsZero() || due.Before(s.steppedBy)) {
		s.steppedBy = due
		wakeup.Signal(s.host.wake)
	}
	return nil
}

func (s *shard[M]) step(now time.Time, mayLoad *bool) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loading != nil {
		if *mayLoad && !now.Before(s.loading.retryAt) {
			*mayLoad = false
			s.loadMore(now)
		}
		if s.loading != nil && s.loading.retryAt.After(now) {
			return s.loading.retryAt
		} else if s.loading != nil {
			return now
		}
	}
	// A promise to step is kept even if its cause has gone, so that a stream of
	// entries does not wake the host for each one's deadline.
	if due := s.advance(now); !s.steppedBy.After(now) || (!due.IsZero() && due.Before(s.steppedBy)) {
		s.steppedBy = due
	}
	return s.steppedBy
}

// advance does all that is due, and returns when more will be.
func (s *shard[M]) advance(now time.Time) (due time.Time) {
	for {
		s.settle(now)
		if len(s.timers) == 0 || s.timers[0].when.After(now) {
			break
		}
		heap.Pop(&s.timers).(timer).fire(now)
	}
	if len(s.timers) > 0 {
		due = s.timers[0].when
	}
	for _, entry := range s.open {
		if entry.deadline.IsZero() {
			continue
		}
		if entry.deadline.After(now) {
			return wakeup.Earliest(due, entry.deadline)
		}
		entry.finish(now, kafka.RequestTimedOut)
		return s.advance(now) // Done may have appended.
	}
	return due
}

func (s *shard[M]) settle(now time.Time) {
	for {
		if len(s.refused) > 0 {
			entry := s.refused[0]
			s.refused[0], s.refused = nil, s.refused[1:]
			entry.finish(now, forClient(entry.refusal))
		} else if len(s.open) == 0 || !s.settleOldest(now) {
			return
		}
	}
}

// settleOldest reports whether the oldest entry has ended.
func (s *shard[M]) settleOldest(now time.Time) bool {
	entry := s.open[0]
	done, err := entry.write.Poll(now, s.waiter, s.stopped)
	if !done {
		return false
	}
	s.open[0], s.open = nil, s.open[1:]
	if s.stopped {
		err = kafka.NotLeaderOrFollower
	}
	if err == nil && entry.Apply != nil {
		entry.Apply(now, entry.write.First)
	}
	entry.finish(now, forClient(err))
	return true
}

func (e *openEntry) finish(now time.Time, err error) {
	done := e.Done
	e.Done, e.deadline = nil, time.Time{}
	if done != nil {
		done(now, err)
	}
}

// forClient turns a partition's error into a coordinator's.
func forClient(err error) error {
	switch kafka.CodeOf(err) {
	case kafka.NotLeaderOrFollower, kafka.StorageError:
		return kafka.NotCoordinator
	case kafka.NotEnoughReplicas:
		return kafka.CoordinatorNotAvailable
	case kafka.RecordListTooLarge:
		return kafka.MessageTooLarge
	default:
		return err
	}
}

func (s *shard[M]) stop(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped, s.timers = true, nil
	s.settle(now)
	if s.loading == nil {
		s.machine.Stop(now)
	}
}

// Append implements Shard.
func (s *shard[M]) Append(now time.Time, entry Entry) {
	header := record.Header{
		Attributes: record.Attributes(0).WithCodec(s.host.options.Codec), Epoch: kafka.NoLeaderEpoch,
		ProducerID: kafka.NoProducerID, ProducerEpoch: -1, BaseSequence: record.NoSequence,
	}
	var origin *replica.Origin
	if txn := entry.Transaction; txn != nil {
		origin = &txn.Origin
		header.Attributes |= record.Transactional
		header.ProducerID, header.ProducerEpoch, header.BaseSequence = txn.Producer, txn.Epoch, 0
	}
	s.builder.Start(header)
	for i, r := range entry.Records {
		s.builder.Add(&record.Record{Offset: kafka.Offset(i), Timestamp: kafka.TimestampOf(now), Key: r.Key, Value: r.Value})
	}
	entry.Records = nil
	open := &openEntry{Entry: entry}
	if entry.Timeout > 0 {
		open.deadline = now.Add(entry.Timeout)
	}
	open.write, open.refusal = s.tenure.Append(now, s.builder.Finish(record.LevelsOf(s.tenure.Partition().Settings())), origin)
	if open.refusal != nil {
		s.refused = append(s.refused, open)
	} else {
		s.open = append(s.open, open)
	}
}

// At implements Shard.
func (s *shard[M]) At(when time.Time, fire func(now time.Time)) {
	heap.Push(&s.timers, timer{when, fire})
}

// Epoch implements Shard.
func (s *shard[M]) Epoch() kafka.LeaderEpoch {
	epoch, leads := s.tenure.Epoch()
	if leads {
		s.epoch = epoch
	}
	return s.epoch
}

// Partition implements Shard.
func (s *shard[M]) Partition() kafka.PartitionID { return s.id }
