package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
)

// Fetch serves a reader's fetch requests, one at a time. Within a session
// (KIP-227) it lives from one request to the next and remembers the reader's
// partitions, so that a request costs only as much as has changed.
type Fetch struct {
	manager *Manager
	session sessionState
	entries map[PartitionKey]*fetchEntry
	// due holds the entries that may have something to say, in the order in
	// which they get to use the byte limit. The rest wait to be marked.
	due     []*fetchEntry
	spare   []*fetchEntry // Scratch space.
	request fetchRequest
	results []FetchResult

	// polls rises as Poll begins and as it ends. pollsSeen is the lag clock's.
	polls     atomic.Uint32
	pollsSeen uint32

	// parked is the connection to wake, while a request is open.
	parked  atomic.Pointer[Waiter]
	marking sync.Mutex // Guards marked. No other lock is taken under it.
	marked  []*fetchEntry
}

// fetchRequest is the request that is being served, and its running totals.
type fetchRequest struct {
	reader
	version            int16
	full               bool // Every partition is answered, with news or without.
	mayRead            func(topic string) bool
	minBytes, maxBytes int
	deadline           time.Time

	bytes          int
	throttledBytes int
}

// PartitionKey names a partition as a request does: by topic id in the newer
// versions, and by topic name in the older.
type PartitionKey struct {
	TopicID   kafka.TopicID
	Topic     string
	Partition kafka.PartitionID
}

// FetchResult is the answer for one partition.
type FetchResult struct {
	PartitionKey
	// Name is the topic's name, if it is known.
	Name                                string
	Err                                 kafka.ErrorCode
	HighWatermark, LastStable, LogStart kafka.Offset
	Diverging                           EpochEnd
	// ReadFrom is a nearer replica for a consumer to go to, or NoBroker.
	ReadFrom kafka.BrokerID
	// From and MaxBytes are what was asked for. Records may begin before the
	// one and exceed the other.
	From     kafka.Offset
	MaxBytes int32
	Records  logstore.Range
}

// StartFetch opens a request. The caller polls the result until it is ready,
// and then calls Finish; or it calls Abandon. mayRead authorizes each topic.
func (m *Manager) StartFetch(now time.Time, request *kmsg.FetchRequest, waiter *Waiter, mayRead func(topic string) bool) (*Fetch, error) {
	who := readerOf(request)
	f, full, err := m.fetchFor(now, request, who.replica)
	if err != nil {
		return nil, err
	}
	maxBytes := int(min(request.MaxBytes, m.options.Config().FetchMaxBytes))
	f.request = fetchRequest{
		reader:   who,
		version:  request.Version,
		full:     full,
		mayRead:  mayRead,
		minBytes: min(int(request.MinBytes), maxBytes),
		maxBytes: maxBytes,
		deadline: now.Add(time.Duration(request.MaxWaitMillis) * time.Millisecond),
	}
	f.parked.Store(waiter)
	f.update(request)
	for _, e := range f.due {
		e.stale = true
	}
	return f, nil
}

// FetchingReplica returns the id of the follower that sent a fetch, or a
// negative one for a consumer. From v15 it travels in a tagged field.
func FetchingReplica(request *kmsg.FetchRequest) kafka.BrokerID {
	if request.Version >= 15 {
		return kafka.BrokerID(request.ReplicaState.ID)
	}
	return kafka.BrokerID(request.ReplicaID)
}

func readerOf(request *kmsg.FetchRequest) reader {
	who := reader{replica: FetchingReplica(request), upTo: logstore.ToHighWatermark}
	switch {
	case who.isFollower():
		who.upTo, who.brokerEpoch = logstore.ToEnd, kafka.NoBrokerEpoch
		if request.Version >= 15 {
			who.brokerEpoch = kafka.BrokerEpoch(request.ReplicaState.Epoch)
		}
		return who
	case request.IsolationLevel == IsolationReadCommitted:
		who.upTo = logstore.ToLastStable
	}
	who.rack = request.Rack
	who.anyReplica = request.Version >= 11 || who.replica == debuggingReplica
	return who
}

// update applies the partitions that a request adds, moves and forgets.
func (f *Fetch) update(request *kmsg.FetchRequest) {
	for i := range request.Topics {
		topic := &request.Topics[i]
		for j := range topic.Partitions {
			asked := &topic.Partitions[j]
			key := PartitionKey{TopicID: topic.TopicID, Topic: topic.Topic, Partition: kafka.PartitionID(asked.Partition)}
			e := f.entries[key]
			if e == nil {
				e = newFetchEntry(f, key)
				f.entries[key] = e
			}
			e.position = position{
				leaderEpoch: max(kafka.LeaderEpoch(asked.CurrentLeaderEpoch), kafka.NoLeaderEpoch),
				offset:      kafka.Offset(asked.FetchOffset),
				lastEpoch:   kafka.LeaderEpoch(asked.LastFetchedEpoch),
				logStart:    kafka.Offset(asked.LogStartOffset),
				maxBytes:    asked.PartitionMaxBytes,
			}
			f.makeDue(e)
		}
	}
	if f.request.full {
		return // Such a request names all that it wants, and has nothing to forget.
	}
	for _, topic := range request.ForgottenTopics {
		for _, partition := range topic.Partitions {
			key := PartitionKey{TopicID: topic.TopicID, Topic: topic.Topic, Partition: kafka.PartitionID(partition)}
			if e := f.entries[key]; e != nil {
				e.forget()
				delete(f.entries, key)
			}
		}
	}
}

func (f *Fetch) makeDue(e *fetchEntry) {
	e.stale = true
	if !e.due {
		e.due = true
		f.due = append(f.due, e)
	}
}

// Poll looks at the partitions that have changed. It returns the zero time once
// the request should be answered, and otherwise when to poll at the latest.
func (f *Fetch) Poll(now time.Time) (again time.Time) {
	if f.request.isFollower() {
		f.polls.Add(1)
		defer f.polls.Add(1)
	}
	f.marking.Lock()
	for _, e := range f.marked {
		e.marked.Store(false) // Before looking, so that no later change is missed.
		f.makeDue(e)
	}
	clear(f.marked)
	f.marked = f.marked[:0]
	f.marking.Unlock()

	urgent := len(f.entries) == 0
	again = f.request.deadline
	for _, e := range f.due {
		if e.forgotten {
			continue
		}
		if e.stale || !e.throttledUntil.IsZero() {
			e.examine(now)
		}
		urgent = urgent || e.urgent
		again = wakeup.Earliest(again, e.throttledUntil)
	}
	if urgent || f.request.bytes >= f.request.minBytes || !now.Before(f.request.deadline) {
		return time.Time{}
	}
	return again
}

// Finish hands the answer to use, which must release every range of records.
// A session id of zero tells the reader that it has no session.
func (f *Fetch) Finish(now time.Time, use func(sessionID int32, results []FetchResult)) {
	waiting, served := f.due[:0], f.spare[:0]
	for _, e := range f.due {
		if e.forgotten {
			continue
		}
		hadRecords := e.result.Records.Len() > 0
		if f.request.full || e.hasNews() {
			f.results = append(f.results, e.handOver())
		}
		switch {
		case hadRecords:
			served = append(served, e)
		case e.settled:
			e.due = false
		default:
			waiting = append(waiting, e)
		}
	}
	// Those that were served go to the back, so that none can starve.
	f.due, f.spare = append(waiting, served...), served
	if bytes := f.request.throttledBytes; bytes > 0 {
		f.manager.leaderThrottle.charge(now, f.manager.options.Config().LeaderThrottledRate, bytes)
	}
	use(f.session.id, f.results)
	clear(f.results)
	f.results = f.results[:0]
	f.parked.Store(nil)
	f.manager.sessions.release(now, f)
}

// Abandon ends a request that will get no answer, and its session with it.
func (f *Fetch) Abandon() {
	f.parked.Store(nil)
	f.manager.sessions.discard(f)
}

// close frees what the fetch holds in its partitions.
func (f *Fetch) close() {
	for _, e := range f.entries {
		e.forget()
	}
}
