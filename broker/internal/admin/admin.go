// Package admin carries out the requests that read or write ZooKeeper: topics,
// settings, ACLs, quotas, credentials and the offsets of the oldest consumers.
//
// A ZooKeeper call waits for as long as the ensemble is away, and a request
// must not. So each call runs apart, and its request gives up at a deadline.
package admin

import (
	"context"
	"errors"
	"io"
	"sync"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/credential"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/settings"
	"klamm/internal/security/authn"
	"klamm/kafka"
	"klamm/zkstore"
)

// maxCalls bounds the calls in flight, those that were given up on included.
const maxCalls = 32

// Parts are what an Admin needs from the rest of the broker.
type Parts struct {
	Self kafka.BrokerID
	// Store returns the broker's latest ZooKeeper session.
	Store       func() *zkstore.Store
	Settings    *settings.Live
	Cluster     *metadata.Cache
	Authorizer  *auth.Authorizer
	Quotas      *quota.Quotas
	Credentials credential.All
	Listeners   *authn.Listeners
	// Random places partitions and draws topic ids.
	Random io.Reader
}

// Admin is safe for concurrent use.
type Admin struct {
	Parts
	slots chan struct{}
	calls sync.WaitGroup
}

// New returns an Admin with no call in flight.
func New(parts Parts) *Admin { return &Admin{Parts: parts, slots: make(chan struct{}, maxCalls)} }

// Wait returns when no call is in flight. Closing the session ends them.
func (a *Admin) Wait() { a.calls.Wait() }

var errNoZooKeeper = kafka.Errorf(kafka.RequestTimedOut, "ZooKeeper did not answer in time; a change may still take effect")

// ask runs call in the current session, and stops waiting when ctx ends.
func ask[Result any](ctx context.Context, a *Admin, call func(*zkstore.Store) (Result, error)) (none Result, err error) {
	if ctx.Err() != nil {
		return none, errNoZooKeeper
	}
	select {
	case a.slots <- struct{}{}:
	case <-ctx.Done():
		return none, errNoZooKeeper
	}
	var result Result
	done := make(chan error, 1)
	a.calls.Go(func() {
		defer func() { <-a.slots }()
		store := a.Store()
		err := store.CatchUp() // The client may just have made a change through another broker.
		if err == nil {
			result, err = call(store)
		}
		done <- err
	})
	select {
	case err := <-done:
		if errors.Is(err, zkstore.ErrSessionExpired) || errors.Is(err, zkstore.ErrOutcomeUnknown) {
			err = errNoZooKeeper
		}
		return result, err
	case <-ctx.Done():
		return none, errNoZooKeeper
	}
}

// do is ask for a call without a result.
func (a *Admin) do(ctx context.Context, call func(*zkstore.Store) error) error {
	_, err := ask(ctx, a, func(store *zkstore.Store) (struct{}, error) { return struct{}{}, call(store) })
	return err
}
