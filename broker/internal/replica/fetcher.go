package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// Fetcher copies all the partitions that this broker follows from one leader,
// over one connection. A partition that fails is set aside for a moment and
// tried again; it never stops the others, and is never given up.
type Fetcher struct {
	manager *Manager
	leader  kafka.BrokerID
	wake    chan struct{}

	mu     sync.Mutex // Guards orders. The rest belongs to whoever drives the steps.
	orders []followOrder

	followed map[*Partition]*followed
	// moved holds those whose place in the session may be out of date.
	moved []*followed
	// aside holds those that are not being fetched just now.
	aside   []*followed
	session followerSession
	// asking holds the partitions of the ListOffsets request in flight.
	asking []*followed
	retry  backoff
}

// followOrder is how other goroutines tell a fetcher about a partition.
type followOrder struct {
	kind      orderKind
	partition *Partition
	// These are for startFollowing.
	epoch  kafka.LeaderEpoch
	inSync bool
}

type orderKind uint8

const (
	startFollowing orderKind = iota
	stopFollowing
	reportStart // Only tell the leader where the log now starts.
)

// followed is one partition during one leader epoch.
type followed struct {
	partition *Partition
	epoch     kafka.LeaderEpoch
	step      followStep
	// behind is true while the log ends below the leader's high watermark, which
	// no in-sync replica's does. Only then may a throttle hold it back.
	behind    bool
	retry     backoff
	notBefore time.Time

	isMoved, isAside, stopped bool
}

type followStep uint8

const (
	preparing followStep = iota
	fetching
	// After OFFSET_OUT_OF_RANGE, the follower asks where the leader's log ends
	// and, if it is not past that, where it starts.
	askingEnd
	askingStart
)

func newFetcher(m *Manager, leader kafka.BrokerID) *Fetcher {
	return &Fetcher{manager: m, leader: leader, wake: make(chan struct{}, 1), followed: map[*Partition]*followed{}}
}

func (f *Fetcher) follow(p *Partition, epoch kafka.LeaderEpoch, inSync bool) {
	f.order(followOrder{kind: startFollowing, partition: p, epoch: epoch, inSync: inSync})
}

func (f *Fetcher) drop(p *Partition) { f.order(followOrder{kind: stopFollowing, partition: p}) }

func (f *Fetcher) order(order followOrder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.orders = append(f.orders, order)
}

// Wake implements peer.Caller.
func (f *Fetcher) Wake() <-chan struct{} { return f.wake }

// Next implements peer.Caller.
func (f *Fetcher) Next(now time.Time) (kmsg.Request, time.Time) {
	f.takeOrders()
	if now.Before(f.retry.until) {
		return nil, f.retry.until
	}
	again := f.reviewAside(now)
	if len(f.asking) > 0 {
		return f.listOffsetsRequest(), time.Time{}
	}
	for _, one := range f.moved {
		one.isMoved = false
		if one.stopped || one.isAside {
			f.session.remove(one)
		} else {
			f.session.put(one, f.positionOf(one))
		}
	}
	clear(f.moved)
	f.moved = f.moved[:0]

	settings := f.manager.options.Config()
	maxWait := settings.ReplicaFetchWaitMax
	if !again.IsZero() {
		maxWait = min(maxWait, again.Sub(now)+time.Millisecond) // Be back in time for those set aside.
	}
	request := f.session.nextRequest(settings.Protocol.Fetch)
	if request == nil {
		return nil, again
	}
	request.ReplicaID = int32(f.manager.options.Self)
	if request.Version >= 15 {
		request.ReplicaState.ID = request.ReplicaID
		request.ReplicaState.Epoch = int64(f.manager.options.BrokerEpoch())
	}
	request.MaxWaitMillis = int32(maxWait.Milliseconds())
	request.MinBytes, request.MaxBytes = settings.ReplicaFetchMinBytes, settings.ReplicaFetchResponseMaxBytes
	return request, time.Time{}
}

func (f *Fetcher) takeOrders() {
	f.mu.Lock()
	orders := f.orders
	f.orders = nil
	f.mu.Unlock()
	for _, order := range orders {
		old := f.followed[order.partition]
		if old != nil {
			f.markMoved(old)
		}
		if order.kind == reportStart {
			continue
		}
		if old != nil {
			old.stopped = true
			delete(f.followed, order.partition)
		}
		if order.kind == startFollowing {
			one := &followed{partition: order.partition, epoch: order.epoch, behind: !order.inSync}
			f.followed[order.partition] = one
			f.setAside(one, time.Time{})
			f.retry = backoff{} // The controller has just seen this leader alive.
		}
	}
}

func (f *Fetcher) markMoved(one *followed) {
	if !one.isMoved {
		one.isMoved = true
		f.moved = append(f.moved, one)
	}
}

func (f *Fetcher) setAside(one *followed, until time.Time) {
	one.notBefore = until
	f.markMoved(one)
	if !one.isAside {
		one.isAside = true
		f.aside = append(f.aside, one)
	}
}

// reviewAside returns to work those whose time has come, and says when the next
// one's will.
func (f *Fetcher) reviewAside(now time.Time) (again time.Time) {
	f.asking = f.asking[:0]
	f.aside = slices.DeleteFunc(f.aside, func(one *followed) bool {
		if !one.stopped && !now.Before(one.notBefore) {
			f.resume(now, one)
		}
		if one.isAside && !one.stopped && one.notBefore.After(now) {
			again = wakeup.Earliest(again, one.notBefore)
		}
		return one.stopped || !one.isAside
	})
	return again
}

func (f *Fetcher) resume(now time.Time, one *followed) {
	if one.step == preparing {
		if err := one.partition.asFollower(one.epoch, func() error { return one.partition.prepareToFollow(!one.behind) }); err != nil {
			f.fail(now, one, err)
			return
		}
		one.step = fetching
	}
	if one.partition.handicap() != nil {
		// It only follows the leader's log start, which may make room on a full disk.
		one.step = askingStart
	}
	if one.step != fetching {
		f.asking = append(f.asking, one)
	} else if one.notBefore = f.throttledUntil(now, one); one.notBefore.IsZero() {
		one.isAside = false
		f.markMoved(one)
	}
}

func (f *Fetcher) fail(now time.Time, one *followed, err error) {
	if one.retry.fail(now, f.manager.options.Config().ReplicaFetchBackoff) {
		f.manager.options.Logger.Warn("Cannot copy a partition from its leader; still trying",
			zap.Stringer("partition", one.partition.id), zap.Int32("leader", int32(f.leader)), zap.Error(err))
	}
	f.setAside(one, one.retry.until)
}

func (f *Fetcher) positionOf(one *followed) position {
	settings, log := f.manager.options.Config(), one.partition.log
	maxBytes := int(settings.ReplicaFetchMaxBytes)
	if one.behind && f.isThrottled(one) {
		maxBytes = throttledFetchBytes(settings.FollowerThrottledRate, maxBytes)
	}
	offsets := log.Offsets()
	return position{
		leaderEpoch: one.epoch,
		offset:      offsets.End,
		lastEpoch:   log.LastEpoch(),
		logStart:    offsets.LocalStart, // Consumers are sent here only for what is on the disk.
		maxBytes:    int32(maxBytes),
	}
}

// Done implements peer.Caller.
func (f *Fetcher) Done(now time.Time, response kmsg.Response, err error) {
	switch response := response.(type) {
	case *kmsg.FetchResponse:
		if err = f.session.answered(response); err == nil {
			f.applyFetched(now, response)
		}
	case *kmsg.ListOffsetsResponse:
		f.applyOffsets(now, response)
	}
	if err == nil {
		f.retry = backoff{}
		return
	}
	f.session.restart()
	if f.retry.fail(now, f.manager.options.Config().ReplicaFetchBackoff) {
		f.manager.options.Logger.Warn("Cannot fetch from a leader; still trying",
			zap.Int32("leader", int32(f.leader)), zap.Error(err))
	}
}

func (f *Fetcher) applyFetched(now time.Time, response *kmsg.FetchResponse) {
	for i := range response.Topics {
		topic := &response.Topics[i]
		for j := range topic.Partitions {
			fetched := &topic.Partitions[j]
			key := PartitionKey{TopicID: topic.TopicID, Topic: topic.Topic, Partition: kafka.PartitionID(fetched.Partition)}
			if one := f.session.member(key); one != nil {
				f.applyPartition(now, one, fetched)
			}
		}
	}
}

func (f *Fetcher) applyPartition(now time.Time, one *followed, fetched *kmsg.FetchResponseTopicPartition) {
	p := one.partition
	switch code := kafka.ErrorCode(fetched.ErrorCode); code {
	case kafka.NoError:
	case kafka.OffsetMovedToTieredStorage:
		_ = p.asFollower(one.epoch, p.strand)
		f.fail(now, one, code)
		return
	case kafka.OffsetOutOfRange:
		one.step = askingEnd
		fallthrough
	default:
		f.fail(now, one, code)
		return
	}
	if err := p.asFollower(one.epoch, func() error { return p.copyFromLeader(now, fetched) }); err != nil {
		f.fail(now, one, err)
		return
	}
	one.retry = backoff{}
	one.behind = p.log.Offsets().End < kafka.Offset(fetched.HighWatermark)
	f.markMoved(one)
	if f.isThrottled(one) {
		f.manager.followerThrottle.charge(now, f.manager.options.Config().FollowerThrottledRate, len(fetched.RecordBatches))
		if until := f.throttledUntil(now, one); !until.IsZero() {
			f.setAside(one, until)
		}
	}
}
