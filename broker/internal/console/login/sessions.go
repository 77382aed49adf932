package login

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"klamm/internal/security/authn"
)

const (
	longestSession = 8 * time.Hour
	// maxSessions is how many there can be. One more ends the one that would end first.
	maxSessions = 1024
)

// digest stands for a session, so that looking one up takes a time that says
// nothing of the others.
type digest = [sha256.Size]byte

// sessions are the logins of open pages. They end with the broker.
type sessions struct {
	mu   sync.Mutex
	held map[digest]authn.Identity
}

func (s *sessions) open(now time.Time, who authn.Identity) string {
	if latest := now.Add(longestSession); who.Expires.IsZero() || who.Expires.After(latest) {
		who.Expires = latest
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[digest]authn.Identity{}
	}
	if len(s.held) == maxSessions {
		var first digest
		for key, other := range s.held {
			if first == (digest{}) || other.Expires.Before(s.held[first].Expires) {
				first = key
			}
		}
		delete(s.held, first)
	}
	session := rand.Text()
	s.held[sha256.Sum256([]byte(session))] = who
	return session
}

func (s *sessions) find(now time.Time, session string) (*authn.Identity, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if who, held := s.held[sha256.Sum256([]byte(session))]; held && now.Before(who.Expires) {
		return &who, nil
	}
	return nil, errUnknown
}

func (s *sessions) end(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, sha256.Sum256([]byte(session)))
}
