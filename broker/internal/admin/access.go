package admin

import (
	"context"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/quota"
	"klamm/internal/acl"
	"klamm/zkstore"
)

// CreateACLs returns an outcome for each ACL, unless it fails as a whole.
func (a *Admin) CreateACLs(ctx context.Context, bindings []acl.Binding) ([]error, error) {
	return ask(ctx, a, func(store *zkstore.Store) ([]error, error) { return a.Authorizer.Create(store, bindings) })
}

// DeleteACLs returns an outcome for each filter, unless it fails as a whole.
func (a *Admin) DeleteACLs(ctx context.Context, filters []acl.Filter) ([]auth.Deletion, error) {
	return ask(ctx, a, func(store *zkstore.Store) ([]auth.Deletion, error) { return a.Authorizer.Delete(store, filters) })
}

// AllQuotas catches up with ZooKeeper first, so that a client sees its own change
// through whichever broker it asks.
func (a *Admin) AllQuotas(ctx context.Context) (map[zkstore.Entity]quota.Rates, error) {
	err := a.do(ctx, a.Quotas.Follow)
	return a.Quotas.All(), err
}

// AlterQuotas returns once the changes are in force here.
func (a *Admin) AlterQuotas(ctx context.Context, entity zkstore.Entity, changes []quota.Change, validateOnly bool) error {
	return a.do(ctx, func(store *zkstore.Store) error {
		if err := quota.Alter(store, entity, changes, validateOnly); err != nil {
			return err
		}
		return a.Quotas.Follow(store)
	})
}
