package replica

import (
	"errors"
	"sync/atomic"
	"time"

	"klamm/config"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
)

// fetchEntry is one partition of a Fetch. Only marked is touched from outside
// the request that is being served.
type fetchEntry struct {
	fetch     *Fetch
	position  position
	partition *Partition // Nil until it is found here.
	watch     watch
	marked    atomic.Bool // It is in Fetch.marked.

	due       bool // It is in Fetch.due.
	stale     bool // result must be worked out again.
	forgotten bool

	result FetchResult
	// urgent results are sent without waiting for the request's minimum bytes.
	urgent bool
	// settled entries have nothing to say until their partition changes.
	settled        bool
	throttled      bool // The records of result count against the leader's throttle.
	throttledUntil time.Time

	// What the reader was last told.
	toldHighWatermark, toldLogStart kafka.Offset
	// toldIn is the epoch that it then believed in. A follower drops the answers of an earlier one.
	toldIn kafka.LeaderEpoch
}

func newFetchEntry(f *Fetch, key PartitionKey) *fetchEntry {
	e := &fetchEntry{fetch: f, result: FetchResult{PartitionKey: key}, toldHighWatermark: kafka.NoOffset}
	e.watch = watch{entry: e, wakeOn: committed}
	if f.request.isFollower() && !f.manager.options.Config().RackAwareFetch {
		e.watch.wakeOn = appended
	} else if f.request.isFollower() {
		e.watch.wakeOn |= appended
	}
	return e
}

// markChanged is called by the partition, under its lock.
func (e *fetchEntry) markChanged(wake bool) {
	f := e.fetch
	if e.marked.CompareAndSwap(false, true) {
		f.marking.Lock()
		f.marked = append(f.marked, e)
		f.marking.Unlock()
	}
	if waiter := f.parked.Load(); wake && waiter != nil {
		wakeup.Signal(waiter.watch.wake)
	}
}

// examine works out the entry's result afresh.
func (e *fetchEntry) examine(now time.Time) {
	e.dropRecords()
	e.stale, e.urgent, e.settled, e.throttledUntil = false, false, false, time.Time{}
	r := &e.result
	r.From, r.MaxBytes, r.Diverging, r.ReadFrom = e.position.offset, e.position.maxBytes, NoEpochEnd, kafka.NoBroker
	if r.Err = kafka.CodeOf(e.read(now)); r.Err != kafka.NoError {
		r.HighWatermark, r.LastStable, r.LogStart = kafka.NoOffset, kafka.NoOffset, kafka.NoOffset
		e.urgent = true
		e.unwatch() // The next look may find another replica under this name.
		return
	}
	offsets := e.partition.log.Offsets()
	r.HighWatermark, r.LastStable, r.LogStart = offsets.HighWatermark, offsets.LastStable, offsets.Start
	// A follower learns at once that records were deleted, since the request that
	// deleted them waits for it; and of a new watermark, if consumers read from it.
	if e.fetch.request.isFollower() && e.toldHighWatermark != kafka.NoOffset {
		e.urgent = e.urgent || e.toldLogStart != r.LogStart || (e.watch.wakeOn&committed != 0 && e.toldHighWatermark != r.HighWatermark)
	}
}

func (e *fetchEntry) read(now time.Time) error {
	request := &e.fetch.request
	if err := e.find(); err != nil {
		return err
	}
	p := e.partition
	if request.version < 10 && p.Settings().Compression == config.CompressionZstd {
		return kafka.UnsupportedCompressionType // Readers that know zstd use v10 or later.
	}
	granted, err := p.admit(now, request.reader, e.position)
	if err != nil {
		return err
	}
	if granted.diverging != NoEpochEnd || granted.nearer != kafka.NoBroker {
		e.result.Diverging, e.result.ReadFrom, e.urgent = granted.diverging, granted.nearer, true
		return nil
	}
	maxBytes, allowed := e.allowance(now, granted)
	if !allowed {
		return nil
	}
	// The first batch of a reply goes whole whatever the limits, or a reader
	// could never get past it (KIP-74). Before v3 each partition's is read
	// whole, and cut to the limit once it has been converted.
	wholeFirstBatch := request.bytes == 0 || (request.version < 3 && request.bytes < request.maxBytes)
	records, err := p.read(granted, request.reader, e.position.offset, maxBytes, wholeFirstBatch)
	if errors.Is(err, kafka.OffsetMovedToTieredStorage) {
		records, err = e.readArchive(granted, maxBytes, wholeFirstBatch)
	}
	if err != nil {
		return err
	}
	e.result.Records = records
	request.bytes += records.Len()
	if e.throttled {
		request.throttledBytes += records.Len()
	}
	// At the end of an older segment, waiting would bring nothing more.
	e.urgent = records.More() && records.Len() > 0
	// An outsider stays due, so that each of its fetches can propose it again.
	e.settled = records.Len() == 0 && !records.More() && !granted.outsider
	return nil
}

// allowance returns how many bytes the entry may add to the reply.
func (e *fetchEntry) allowance(now time.Time, granted admission) (maxBytes int, allowed bool) {
	request, m := &e.fetch.request, e.fetch.manager
	maxBytes = max(0, min(int(e.position.maxBytes), request.maxBytes-request.bytes))
	e.throttled = request.isFollower() &&
		e.partition.Settings().LeaderThrottledReplicas.Includes(e.result.Partition, m.options.Self)
	// In-sync followers count towards the rate, but are never held back.
	if !e.throttled || !granted.outsider {
		return maxBytes, true
	}
	rate := m.options.Config().LeaderThrottledRate
	if e.throttledUntil = m.leaderThrottle.shutUntil(now, rate); !e.throttledUntil.IsZero() {
		m.leaderThrottle.warnIfForgotten(now, e.partition, request.replica)
	}
	left := throttledFetchBytes(rate, request.maxBytes) - request.throttledBytes
	return min(maxBytes, left), e.throttledUntil.IsZero() && left > 0
}

// find resolves the entry's key to a replica, and starts watching it.
func (e *fetchEntry) find() error {
	m, r := e.fetch.manager, &e.result
	if e.partition == nil {
		if r.Name = r.Topic; e.fetch.session.byTopicID {
			topic := m.options.Cluster.Current().TopicByID(r.TopicID)
			if topic == nil {
				return kafka.UnknownTopicID
			}
			r.Name = topic.Name
		}
	}
	if !e.fetch.request.mayRead(r.Name) {
		return kafka.TopicAuthorizationFailed
	}
	if e.partition != nil {
		return nil
	}
	p, err := m.Partition(kafka.TopicPartition{Topic: r.Name, Partition: r.Partition})
	if err != nil {
		return err
	}
	if id := p.log.TopicID(); e.fetch.session.byTopicID && !id.IsZero() && id != r.TopicID {
		return kafka.InconsistentTopicID
	}
	e.partition = p
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addWatch(&e.watch)
	return nil
}

// hasNews reports whether an incremental reply must mention the partition.
func (e *fetchEntry) hasNews() bool {
	r := &e.result
	return e.urgent || r.Records.Len() > 0 || r.HighWatermark != e.toldHighWatermark || r.LogStart != e.toldLogStart ||
		e.toldIn != e.position.leaderEpoch
}

// handOver returns the result, and with it the duty to release its records.
func (e *fetchEntry) handOver() FetchResult {
	result := e.result
	if bytes := result.Records.Len(); bytes > 0 {
		e.partition.counters.sent(e.fetch.request.reader, bytes)
	}
	e.result.Records = logstore.Range{}
	e.toldHighWatermark, e.toldLogStart, e.toldIn = result.HighWatermark, result.LogStart, e.position.leaderEpoch
	if result.Diverging != NoEpochEnd {
		e.toldHighWatermark = kafka.NoOffset // The reader takes no watermark until it has cut its log.
	}
	return result
}

func (e *fetchEntry) dropRecords() {
	records, request := &e.result.Records, &e.fetch.request
	request.bytes -= records.Len()
	if e.throttled {
		request.throttledBytes -= records.Len()
	}
	records.Release()
	*records = logstore.Range{}
}

func (e *fetchEntry) unwatch() {
	if p := e.partition; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.removeWatch(&e.watch)
		e.partition = nil
	}
}

func (e *fetchEntry) forget() {
	e.dropRecords()
	e.unwatch()
	e.forgotten = true
}
