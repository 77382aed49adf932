package quota

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

var start = time.Unix(1_700_000_000, 0)

type rig struct {
	*Quotas
	t     *testing.T
	store *zkstore.Store
}

func newRig(t *testing.T) rig {
	store, err := zkstore.NewMemory(time.Now).Connect(t.Context())
	require.NoError(t, err)
	require.NoError(t, store.CreateBasePaths())
	q := New(config.Quotas{Window: time.Second, Burst: 2 * time.Second, MutationBurst: 5 * time.Second}, zap.NewNop())
	require.NoError(t, q.Load(store))
	return rig{q, t, store}
}

// set removes the quota if the rate is zero.
func (r rig) set(entity zkstore.Entity, kind Kind, rate float64) {
	require.NoError(r.t, Alter(r.store, entity, []Change{{kind.String(), rate, rate == 0}}, false))
	require.NoError(r.t, r.Follow(r.store))
}

func client(name string) zkstore.Entity {
	return zkstore.Entity{Type: zkstore.EntityClients, Name: name}
}

func TestTheMostSpecificQuotaWins(t *testing.T) {
	const other, user, id = zkstore.DefaultName, "CN%3Da%20b", "app%2F1"
	ranking := []struct {
		entity                   zkstore.Entity
		sharedByIDs, sharedByAll bool
	}{
		{entity: zkstore.UserClientEntity(user, id)},
		{entity: zkstore.UserClientEntity(user, other)},
		{entity: zkstore.UserEntity("CN=a b"), sharedByIDs: true},
		{entity: zkstore.UserClientEntity(other, id)},
		{entity: zkstore.UserClientEntity(other, other)},
		{entity: zkstore.Entity{Type: zkstore.EntityUsers, Name: other}, sharedByIDs: true},
		{entity: client(id), sharedByAll: true},
		{entity: client(other), sharedByAll: true},
	}
	r := newRig(t)
	for i, place := range ranking {
		r.set(place.entity, Fetch, float64(100+i))
	}
	for i, place := range ranking {
		meter := r.Meter(start, nil, "User:CN=a b", "app/1")
		require.EqualValues(t, 100+i, meter.FetchBytes(math.MaxInt32), place.entity)
		require.False(t, meter.Limits(Produce))
		require.Equal(t, place.sharedByIDs, meter.accounts[Fetch] == r.Meter(start, nil, "User:CN=a b", "second").accounts[Fetch], place.entity)
		require.Equal(t, place.sharedByAll, meter.accounts[Fetch] == r.Meter(start, nil, "User:second", "app/1").accounts[Fetch], place.entity)
		r.set(place.entity, Fetch, 0)
	}
	require.Nil(t, r.Meter(start, nil, "User:CN=a b", "app/1"))
	left, err := r.store.QuotaEntities()
	require.NoError(t, err)
	require.Empty(t, left, "emptied znodes go")
}

func TestConnectionsThatShareAQuotaKeepToItTogether(t *testing.T) {
	const rate, seconds = 1_000_000, 600
	r, random := newRig(t), rand.New(rand.NewPCG(3, 4))
	r.set(client(zkstore.DefaultName), Produce, rate)
	var meters [5]*Meter
	var resume, sent [len(meters)]time.Duration
	total := 0.0
	for clock := time.Duration(0); clock < seconds*time.Second; clock += 5 * time.Millisecond {
		for i := range meters {
			if now, size := start.Add(clock), float64(random.IntN(100_000)); clock >= resume[i] {
				meters[i] = r.Meter(now, meters[i], "User:a", "greedy")
				resume[i], sent[i], total = clock+meters[i].Charge(now, Produce, size), sent[i]+1, total+size
			}
		}
		if clock%time.Second == 0 {
			require.Zero(t, r.Meter(start.Add(clock), nil, "User:a", "modest").Charge(start.Add(clock), Produce, rate))
		}
	}
	require.InEpsilon(t, rate*(seconds+2), total, 0.001)
	for i := range sent {
		require.InEpsilon(t, float64(sent[0]), float64(sent[i]), 0.05, "none starves")
	}
}

func TestDelays(t *testing.T) {
	r := newRig(t)
	for _, kind := range []Kind{Produce, RequestTime, Mutations} {
		r.set(client("c"), kind, 10)
	}
	m := r.Meter(start, nil, "User:a", "c")
	require.Zero(t, m.Charge(start, Produce, 20), "the burst")
	require.Equal(t, 3*time.Second, m.Charge(start, Produce, 30))
	require.Equal(t, 2*time.Second, m.Charge(start.Add(time.Second), Produce, 0))
	require.Equal(t, 2*time.Second, m.Charge(start, Produce, 0), "a clock that lags pays nothing back")
	require.Equal(t, 100*time.Millisecond, m.Charge(start.Add(time.Hour), Produce, 21), "no more than a burst is saved up")
	require.Equal(t, longestDelay, m.Charge(start, Produce, 1e18))
	require.Equal(t, time.Second, m.Charge(start, Mutations, 60))
	require.Equal(t, time.Second, m.Charge(start, RequestTime, 1000))
	require.Zero(t, m.Charge(start.Add(time.Second), RequestTime, 0), "time beyond a window is forgiven")

	r.set(client("c"), Produce, 11)
	require.Zero(t, r.Meter(start, m, "User:a", "c").Charge(start, Produce, 1), "a new rate starts afresh")
	m = r.Meter(start, m, "User:a", "c")
	require.Zero(t, testing.AllocsPerRun(10, func() { r.Meter(start, m, "User:a", "c").Charge(start, Produce, 1) }))
}

func TestInventedClientIDsTakeBoundedMemory(t *testing.T) {
	r := newRig(t)
	r.set(client(zkstore.DefaultName), Produce, 1)
	r.Meter(start, nil, "User:a", "debtor").Charge(start, Produce, 1e6)
	for i := range maxAccounts + 100 {
		r.Meter(start, nil, "User:a", fmt.Sprint(i))
	}
	require.Len(t, r.accounts, maxAccounts+1)
	later := start.Add(3 * meterLifetime)
	require.Positive(t, r.Meter(later, nil, "User:a", "debtor").Charge(later, Produce, 0))
	require.Len(t, r.accounts, 1)
}

func TestWhatIsStored(t *testing.T) {
	r, user := newRig(t), zkstore.UserEntity("a")
	require.NoError(t, r.store.SetConfig(user, map[string]string{"SCRAM-SHA-256": "secret", "consumer_byte_rate": "0"}))
	r.set(user, Produce, math.MaxInt64)
	r.set(user, RequestTime, 50)
	for _, bad := range []Change{
		{Key: "producer_byte_rate", Rate: 1.5}, {Key: "producer_byte_rate"}, {Key: "producer_byte_rate", Rate: 1e19},
		{Key: "request_percentage", Rate: math.NaN()}, {Key: "request_percentage", Rate: math.Inf(1)},
		{Key: "connection_creation_rate", Rate: 1}, {Key: "SCRAM-SHA-256", Remove: true},
	} {
		require.ErrorIs(t, Alter(r.store, user, []Change{{Key: "controller_mutation_rate", Rate: 1}, bad}, false), kafka.InvalidRequest, bad)
	}
	stored, err := r.store.Config(user)
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"SCRAM-SHA-256": "secret", "consumer_byte_rate": "0", "producer_byte_rate": "9223372036854775807", "request_percentage": "50.0",
	}, stored)
	require.False(t, r.Meter(start, nil, "User:a", "").Limits(Fetch))

	_, err = r.store.Raw().Set("/config/users/a", []byte("{"), zkstore.AnyVersion)
	require.NoError(t, err)
	require.NoError(t, r.Load(r.store))
	require.True(t, r.Meter(start, nil, "User:a", "").Limits(Produce), "a damaged znode changes nothing")
	require.NoError(t, r.store.Raw().Delete("/config/users/a", zkstore.AnyVersion))
	require.NoError(t, r.Load(r.store))
	require.Empty(t, r.All())
}

func TestTheDoor(t *testing.T) {
	door := NewDoor(config.Quotas{Window: time.Second, Burst: 2 * time.Second})
	noisy, quiet := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	admitted := 0
	for clock := time.Duration(0); clock <= 10*time.Second; clock += time.Millisecond {
		delay, ok := door.Admit(start.Add(clock), "A", noisy, ConnectionRates{Broker: 10, Listener: Unlimited, Address: 5})
		require.Zero(t, delay, "refused connections use none of the broker's rate")
		if ok {
			admitted++
		}
	}
	require.InDelta(t, 5*12, admitted, 1)
	_, ok := door.Admit(start, "A", quiet, ConnectionRates{Unlimited, Unlimited, 0})
	require.False(t, ok)

	for _, rates := range []ConnectionRates{{Unlimited, 4, Unlimited}, {4, Unlimited, Unlimited}} {
		now := start.Add(time.Hour)
		for range 8 + 40 {
			delay, ok := door.Admit(now, "B", quiet, rates)
			require.True(t, ok)
			now = now.Add(delay)
		}
		require.Equal(t, 10*time.Second, now.Sub(start.Add(time.Hour)))
	}
	require.Empty(t, door.addresses)
}
