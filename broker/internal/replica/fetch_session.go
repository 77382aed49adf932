package replica

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

const (
	// A request's session epoch asks for a new session, for none, or counts up
	// within one.
	newSessionEpoch = 0
	noSessionEpoch  = -1

	// A session that has been unused for this long gives way to any new one.
	sessionIdleLimit = 2 * time.Minute
	// maxSessionPartitions bounds what one session makes the broker remember.
	maxSessionPartitions = 200_000
)

// nextSessionEpoch skips the two special values when it wraps.
func nextSessionEpoch(epoch int32) int32 { return epoch%math.MaxInt32 + 1 }

// sessionState says who may use a Fetch next.
type sessionState struct {
	id        int32 // Zero if the Fetch serves a single request.
	replica   kafka.BrokerID
	byTopicID bool

	mu        sync.Mutex // Guards the rest.
	nextEpoch int32
	usedAt    time.Time
	// busy is true while a request owns the Fetch. If the session is closed
	// meanwhile, that request cleans up.
	busy, closed bool
}

// sessionCache holds the open sessions. Using one takes only its own lock.
type sessionCache struct {
	byID sync.Map // From int32 to *Fetch.

	mu    sync.Mutex // Guards adding and removing. Taken before a session's lock.
	count int
}

// fetchFor returns the Fetch that a request continues, or a new one.
func (m *Manager) fetchFor(now time.Time, request *kmsg.FetchRequest, replica kafka.BrokerID) (f *Fetch, full bool, err error) {
	byTopicID := request.Version >= 13
	if found, ok := m.sessions.byID.Load(request.SessionID); ok && found.(*Fetch).session.replica == replica {
		f = found.(*Fetch)
	}
	if request.SessionEpoch != newSessionEpoch && request.SessionEpoch != noSessionEpoch {
		if f == nil {
			return nil, false, kafka.FetchSessionIDNotFound
		}
		return f, false, f.session.resume(request.SessionEpoch, byTopicID)
	}

	if f != nil {
		m.sessions.mu.Lock()
		m.sessions.remove(f)
		m.sessions.mu.Unlock()
	}
	f = &Fetch{manager: m, entries: map[PartitionKey]*fetchEntry{}}
	f.session = sessionState{replica: replica, byTopicID: byTopicID, nextEpoch: 1, busy: true, closed: true}
	if request.SessionEpoch == newSessionEpoch && len(request.Topics) > 0 {
		m.openSession(now, f)
	}
	return f, true, nil
}

func (s *sessionState) resume(epoch int32, byTopicID bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return kafka.FetchSessionIDNotFound
	case s.busy || epoch != s.nextEpoch:
		return kafka.InvalidFetchSessionEpoch
	case byTopicID != s.byTopicID:
		return kafka.FetchSessionTopicIDError
	}
	s.busy, s.nextEpoch = true, nextSessionEpoch(epoch)
	return nil
}

// openSession gives f an id, if there is room. Declining is always allowed: the
// reader then names all its partitions in every request.
func (m *Manager) openSession(now time.Time, f *Fetch) {
	c := &m.sessions
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count >= int(m.options.Config().FetchSessionSlots) && !c.evictFor(now, f) {
		return
	}
	f.session.closed, f.session.usedAt = false, now
	for taken := true; taken; {
		f.session.id = 1 + m.options.Random.Int32N(math.MaxInt32)
		_, taken = c.byID.LoadOrStore(f.session.id, f)
	}
	c.count++
}

// evictFor closes the least recently used session that is idle or, to make room
// for a follower, a consumer's.
func (c *sessionCache) evictFor(now time.Time, newcomer *Fetch) bool {
	var victim *Fetch
	var victimUsedAt time.Time
	for _, value := range c.byID.Range {
		s := &value.(*Fetch).session
		s.mu.Lock()
		usedAt := s.usedAt
		s.mu.Unlock()
		if now.Sub(usedAt) <= sessionIdleLimit && (newcomer.session.replica < 0 || s.replica >= 0) {
			continue
		}
		if victim == nil || cmp.Or(usedAt.Compare(victimUsedAt), cmp.Compare(s.id, victim.session.id)) < 0 {
			victim, victimUsedAt = value.(*Fetch), usedAt
		}
	}
	if victim != nil {
		c.remove(victim)
	}
	return victim != nil
}

// remove closes a session. The caller holds c.mu.
func (c *sessionCache) remove(f *Fetch) {
	s := &f.session
	s.mu.Lock()
	wasOpen, busy := !s.closed, s.busy
	s.closed = true
	s.mu.Unlock()
	if !wasOpen {
		return
	}
	c.byID.Delete(s.id)
	c.count--
	if !busy {
		f.close()
	}
}

// release ends a request's ownership of f.
func (c *sessionCache) release(now time.Time, f *Fetch) {
	if len(f.entries) > maxSessionPartitions {
		c.discard(f)
		return
	}
	s := &f.session
	s.mu.Lock()
	closed := s.closed
	s.busy, s.usedAt = false, now
	s.mu.Unlock()
	if closed {
		f.close()
	}
}

// discard closes a Fetch that the caller's request owns.
func (c *sessionCache) discard(f *Fetch) {
	c.mu.Lock()
	c.remove(f)
	c.mu.Unlock()
	f.close()
}
