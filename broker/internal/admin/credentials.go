package admin

import (
	"context"
	"slices"
	"time"

	"klamm/broker/internal/credential"
	"klamm/zkstore"
)

// RefreshUsers catches up with the SCRAM credentials, so that a client sees its
// own change through whichever broker it asks.
func (a *Admin) RefreshUsers(ctx context.Context) error { return a.do(ctx, a.Credentials.Users.Follow) }

// RefreshTokens does the same for delegation tokens.
func (a *Admin) RefreshTokens(ctx context.Context) error {
	return a.do(ctx, a.Credentials.Tokens.Follow)
}

// AlterUser changes a user's SCRAM credentials.
func (a *Admin) AlterUser(ctx context.Context, name string, change credential.Change) error {
	return a.do(ctx, func(store *zkstore.Store) error { return a.Credentials.Alter(store, name, change) })
}

// CreateToken is Tokens.Create.
func (a *Admin) CreateToken(ctx context.Context, now time.Time, wanted zkstore.Token, lifetime time.Duration) (credential.Token, error) {
	return ask(ctx, a, func(store *zkstore.Store) (credential.Token, error) {
		return a.Credentials.Create(store, now, wanted, lifetime)
	})
}

// SetTokenExpiry is Tokens.SetExpiry.
func (a *Admin) SetTokenExpiry(ctx context.Context, now time.Time, principal string, mac []byte, period time.Duration) (time.Time, error) {
	mac = slices.Clone(mac) // The call may outlive the request.
	return ask(ctx, a, func(store *zkstore.Store) (time.Time, error) {
		return a.Credentials.SetExpiry(store, now, principal, mac, period)
	})
}
