package authn

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"klamm/internal/security"
)

const (
	// fetchPause keeps strangers with made-up key ids from flooding the provider.
	fetchPause  = 5 * time.Second
	maxJWKSSize = 1 << 20
)

// keySet is a provider's signing keys. They are read when a login needs them,
// so a broker starts without its provider, and keeps the keys while it is away.
type keySet struct {
	endpoint security.Endpoint
	maxAge   time.Duration
	latest   atomic.Pointer[fetchedKeys]

	fetching sync.Mutex // Guards the rest.
	retryAt  time.Time
	failure  error
}

type fetchedKeys struct {
	keys []jose.JSONWebKey
	at   time.Time
}

func newKeySet(s security.Settings, module security.LoginModule) (*keySet, error) {
	endpoint, err := security.OAuthEndpoint(s, "sasl.oauthbearer.jwks.endpoint.url", module)
	set := &keySet{endpoint: endpoint, maxAge: millis(s, "sasl.oauthbearer.jwks.endpoint.refresh.ms")}
	set.latest.Store(&fetchedKeys{})
	if err == nil && endpoint.Client == nil {
		_, err = set.fetch()
	}
	return set, err
}

// find returns the keys with an id, or all of them for no id.
func (s *keySet) find(now time.Time, id string) ([]jose.JSONWebKey, error) {
	held := s.latest.Load()
	keys := held.withID(id)
	if len(keys) == 0 {
		s.fetching.Lock()
	} else if now.Sub(held.at) < s.maxAge || !s.fetching.TryLock() {
		return keys, nil
	}
	defer s.fetching.Unlock()
	if !now.Before(s.retryAt) {
		began := time.Now()
		if keys, s.failure = s.fetch(); s.failure == nil {
			s.latest.Store(&fetchedKeys{keys, now})
		}
		s.retryAt = now.Add(time.Since(began) + fetchPause)
	}
	if keys = s.latest.Load().withID(id); len(keys) == 0 {
		return nil, s.failure
	}
	return keys, nil
}

func (f *fetchedKeys) withID(id string) []jose.JSONWebKey {
	return slices.DeleteFunc(slices.Clone(f.keys), func(key jose.JSONWebKey) bool { return id != "" && key.KeyID != id })
}

func (s *keySet) fetch() (keys []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	data, err := s.read()
	if err == nil {
		err = json.Unmarshal(data, &set)
	}
	for _, encoded := range set.Keys {
		// A provider may also list keys for encryption, and kinds that are new.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(encoded) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, *key)
		}
	}
	if err == nil && set.Keys == nil {
		err = errors.New(`it has no "keys"`)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the JWKS at %s: %w", s.endpoint.URL.Redacted(), err)
	}
	return keys, nil
}

func (s *keySet) read() ([]byte, error) {
	if s.endpoint.Client == nil {
		return security.ReadFile(s.endpoint.URL.Path)
	}
	response, err := s.endpoint.Client.Get(s.endpoint.URL.String())
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxJWKSSize))
}
