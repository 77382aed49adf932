package controller

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/zkstore"
)

// network records what each broker is sent, and fails while it is cut.
type network struct {
	mu       sync.Mutex
	cut      map[kafka.BrokerID]bool
	received map[kafka.BrokerID][]string
	open     int
}

type fakeConn struct {
	*network
	to kafka.BrokerID
}

func (n *network) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *network) dial(to kafka.BrokerID, _ kafka.Endpoint) Conn {
	n.locked(func() { n.open++ })
	return fakeConn{n, to}
}

func (c fakeConn) Do(_ context.Context, req kmsg.Request) (resp kmsg.Response, err error) {
	c.locked(func() {
		if c.cut[c.to] || req.Key() == kmsg.AlterReplicaLogDirs.Int16() {
			err = errors.New("connection reset")
			return
		}
		c.received[c.to], resp = append(c.received[c.to], kmsg.NameForKey(req.Key())), req.ResponseKind()
	})
	return resp, err
}

func (c fakeConn) Close() error {
	c.locked(func() { c.open-- })
	return nil
}

// The bubble fails the test if Run leaves a goroutine behind.
func TestControllerLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 0)
		register := func(id kafka.BrokerID) *zkstore.Store {
			store := w.connect()
			_, err := store.Register(advertised(id), w.now)
			require.NoError(t, err)
			return store
		}
		n := &network{cut: map[kafka.BrokerID]bool{2: true, 3: true}, received: map[kafka.BrokerID][]string{}}
		after := func(d time.Duration, check func()) {
			time.Sleep(d)
			synctest.Wait()
			n.locked(check)
		}
		c := New(w.options(1), n.dial)
		listCode := func() kafka.ErrorCode {
			response, err := c.Handle(t.Context(), &kmsg.ListPartitionReassignmentsRequest{})
			require.NoError(t, err)
			list, _ := response.(*kmsg.ListPartitionReassignmentsResponse)
			return kafka.ErrorCode(list.ErrorCode)
		}
		require.Equal(t, kafka.NotController, listCode())

		session, third := register(1), register(3)
		register(2)
		w.create("t", replicas{1, 2})
		var running sync.WaitGroup
		running.Go(func() { c.Run(t.Context(), session) })
		told := []string{"UpdateMetadata", "LeaderAndISR"}
		after(time.Minute, func() {
			require.Equal(t, told, n.received[1], "a broker that is cut off holds up no other")
			n.cut[2] = false
		})
		require.Zero(t, listCode())
		after(maxResendDelay, func() { require.Equal(t, told, n.received[2]) })

		third.Close()
		after(0, func() {
			require.Equal(t, 2, n.open, "resending ends with the registration")
			n.received[2] = nil
		})

		w.write("/admin/reassign_partitions", `{"partitions":[{"topic":"t","partition":0,"replicas":[2,1],"log_dirs":["/d","any"]}]}`)
		after(time.Second, func() { require.Contains(t, n.received[2], "LeaderAndISR", "a request that is not served gives way") })

		w.tree.Expire(session)
		running.Wait()
		require.False(t, c.Active())
		require.Equal(t, kafka.NotController, listCode())

		ctx, stop := context.WithCancel(t.Context())
		running.Go(func() { c.Run(ctx, register(1)) })
		after(0, func() { require.True(t, c.Active()) })
		stop()
		running.Wait()
		require.Zero(t, n.open)
		holder, err := w.operator.Controller()
		require.NoError(t, err)
		require.Equal(t, kafka.NoBroker, holder.ID)
	})
}
