package quota

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"klamm/zkstore"
)

const (
	// meterLifetime is how long a connection keeps a Meter before it asks for a
	// new one. So an account that nobody has asked for in twice that is unused.
	meterLifetime = time.Minute
	// maxAccounts bounds what clients can make the broker remember by inventing
	// ids. Beyond it, newcomers under one quota share an account.
	maxAccounts = 100_000
)

// accountKey holds a hash, since clients choose their ids and the length of them.
type accountKey struct {
	kind  Kind
	owner uint64
}

// account is a bucket that connections share.
type account struct {
	askedAt time.Time // Guarded by Quotas.mu.

	mu     sync.Mutex // Guards the rest.
	limit  Limit
	bucket Bucket
}

// Meter charges one principal's use under one client id. It never changes. A
// nil Meter, like one that has no quota of a kind, charges nothing.
type Meter struct {
	table               *table
	principal, clientID string
	expires             time.Time
	window              time.Duration
	accounts            [Connections]*account
}

// Meter returns the meter for a connection's next request, which is its last one
// unless something has changed. It is nil while no quota is set.
func (q *Quotas) Meter(now time.Time, last *Meter, principal, clientID string) *Meter {
	t := q.current.Load()
	if !t.forRequests {
		return nil
	}
	if last != nil && last.table == t && last.principal == principal && last.clientID == clientID && now.Before(last.expires) {
		return last
	}
	m := &Meter{table: t, principal: principal, clientID: clientID, expires: now.Add(meterLifetime), window: q.settings.Window}
	_, user, _ := strings.Cut(principal, ":")
	ranking := rank(zkstore.EscapeName(user), zkstore.EscapeName(clientID))
	for kind := range Connections {
		for _, candidate := range ranking {
			if rate := t.rates[candidate.rule][kind]; kind.usable(rate) {
				m.accounts[kind] = q.account(now, kind, candidate, rate)
				break
			}
		}
	}
	return m
}

// candidate is a place where a client's quota may be set, and whose account it
// would then be: a default gives each user or client id an account of its own.
type candidate struct{ rule, owner zkstore.Entity }

// rank lists the candidates in Kafka's order. The first that has the quota wins.
func rank(user, client string) [8]candidate {
	const other = zkstore.DefaultName
	ofUser := func(name string) zkstore.Entity { return zkstore.Entity{Type: zkstore.EntityUsers, Name: name} }
	ofClient := func(name string) zkstore.Entity { return zkstore.Entity{Type: zkstore.EntityClients, Name: name} }
	ofBoth := zkstore.UserClientEntity
	pair := ofBoth(user, client)
	return [...]candidate{
		{pair, pair}, {ofBoth(user, other), pair}, {ofUser(user), ofUser(user)},
		{ofBoth(other, client), pair}, {ofBoth(other, other), pair}, {ofUser(other), ofUser(user)},
		{ofClient(client), ofClient(client)}, {ofClient(other), ofClient(client)},
	}
}

func (q *Quotas) account(now time.Time, kind Kind, of candidate, rate float64) *account {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !now.Before(q.sweepAt) {
		q.sweep(now)
	}
	key := accountKey{kind, maphash.Comparable(q.seed, of.owner)}
	if q.accounts[key] == nil && len(q.accounts) >= maxAccounts {
		key.owner = maphash.Comparable(q.seed, of.rule)
	}
	a := q.accounts[key]
	if a == nil {
		a = new(account)
		q.accounts[key] = a
	}
	a.askedAt = now
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.limit.PerSecond != rate {
		// What was saved up or owed under another rate would be a wait of any length under this one.
		a.limit, a.bucket = Limit{PerSecond: rate, Burst: q.settings.Burst}, Bucket{}
		if kind == Mutations {
			a.limit.Burst = q.settings.MutationBurst
		}
	}
	return a
}

// sweep forgets the accounts that are unused and as good as new.
func (q *Quotas) sweep(now time.Time) {
	q.sweepAt = now.Add(meterLifetime)
	for key, a := range q.accounts {
		a.mu.Lock()
		if now.Sub(a.askedAt) > 2*meterLifetime && a.bucket.Full(now, a.limit) {
			delete(q.accounts, key)
		}
		a.mu.Unlock()
	}
}

// Limits reports whether the client has a quota of a kind.
func (m *Meter) Limits(kind Kind) bool { return m != nil && m.accounts[kind] != nil }

// Charge books an amount, and returns how long the client must then hold back.
func (m *Meter) Charge(now time.Time, kind Kind, amount float64) time.Duration {
	if !m.Limits(kind) {
		return 0
	}
	a := m.accounts[kind]
	a.mu.Lock()
	defer a.mu.Unlock()
	if kind == RequestTime {
		// One stall of the machine must not shut a client out for long.
		return a.bucket.chargeUpTo(now, a.limit, amount, m.window)
	}
	return a.bucket.Charge(now, a.limit, amount)
}

// FetchBytes cuts the size of a fetch to one window's worth, so that the pause
// after it is short.
func (m *Meter) FetchBytes(asked int32) int32 {
	if !m.Limits(Fetch) {
		return asked
	}
	a := m.accounts[Fetch]
	a.mu.Lock()
	defer a.mu.Unlock()
	return int32(min(float64(asked), a.limit.PerSecond*m.window.Seconds()))
}
