package survey

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

var orders = kafka.TopicPartition{Topic: "orders"}

func leading(broker kafka.BrokerID, end kafka.Offset, size int64) []report {
	return []report{{
		broker: broker, ends: map[kafka.TopicPartition]kafka.Offset{orders: end}, sizes: map[kafka.TopicPartition]int64{orders: size},
		groups: []*Group{{Name: "billing", Committed: map[kafka.TopicPartition]kafka.Offset{orders: 110}}},
	}}
}

func TestRatesAndLagsFollowTheSamples(t *testing.T) {
	at := time.Now()
	sample := merge(at, leading(1, 100, 1000), nil)
	require.Equal(t, []Point{{At: at, Lags: map[Subscription]int64{}}}, sample.History, "a commit beyond the end is no lag")
	for _, step := range []struct {
		why     string
		reports []report
		rate    Rate
		lag     int64
	}{
		{"growth", leading(1, 120, 1500), Rate{10, 250}, 10},
		{"retention", leading(1, 130, 200), Rate{5, 0}, 20},
		{"another leader, whose log has another size", leading(2, 132, 9000), Rate{1, 0}, 22},
		{"no leader", nil, Rate{}, 0},
		{"back again", leading(2, 500, 9900), Rate{}, 390},
		{"the topic was made anew", leading(2, 0, 0), Rate{}, 0},
	} {
		at = at.Add(2 * time.Second)
		sample = merge(at, step.reports, sample)
		point := sample.History[len(sample.History)-1]
		require.Equal(t, step.rate, point.Rates["orders"], step.why)
		require.Equal(t, step.lag, point.Lags[Subscription{"billing", "orders"}], step.why)
	}
	require.Len(t, merge(at.Add(Memory), nil, sample).History, 2)
}

func TestAMoveEndsOnlyOnTheControllersWord(t *testing.T) {
	at := time.Now()
	sample := merge(at, []report{{moves: []Move{{Partition: orders}}}}, nil)
	sample = merge(at, []report{{err: kafka.NotController}}, sample)
	require.Len(t, sample.Moves, 1)
	require.Empty(t, sample.Ended)
	sample = merge(at, []report{{moves: []Move{}}}, sample)
	require.Empty(t, sample.Moves)
	require.Equal(t, []Move{{Partition: orders, Ended: at}}, sample.Ended)
}

// hung is a broker that never answers.
type hung struct{ asked, closed atomic.Int32 }

func (h *hung) Do(ctx context.Context, _ kmsg.Request) (kmsg.Response, error) {
	h.asked.Add(1)
	<-ctx.Done()
	return nil, errors.New("no answer")
}

func (h *hung) Close() error {
	h.closed.Add(1)
	return nil
}

func TestBrokersAreAskedOnlyAtThePaceAndOnlyForAViewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &hung{}
		surveyor := surveyorOf(broker)
		first := surveyor.Sample()
		require.Equal(t, []kafka.BrokerID{1}, first.Silent)
		require.Same(t, first, surveyor.Sample())
		time.Sleep(first.Pace)
		require.Len(t, surveyor.Sample().History, 2)

		time.Sleep(time.Hour)
		require.EqualValues(t, 2, broker.asked.Load())
		require.EqualValues(t, 1, broker.closed.Load())
	})
}

// refusing is a broker that answers at once, with an error.
type refusing struct {
	hung
	asked context.Context
}

func (r *refusing) Do(ctx context.Context, _ kmsg.Request) (kmsg.Response, error) {
	r.asked = ctx
	return nil, kafka.BrokerNotAvailable
}

func TestASampleLeavesItsConnectionsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &refusing{}
		surveyor := surveyorOf(broker)
		defer surveyor.Forget()
		surveyor.Sample()
		time.Sleep(slowestPace)
		require.NoError(t, broker.asked.Err(), "a connection closes with the context of its last request")
		require.Zero(t, broker.closed.Load())
	})
}

func surveyorOf(broker Conn) *Surveyor {
	cluster := metadata.NewCache()
	cluster.Update(&kmsg.UpdateMetadataRequest{Version: 7, LiveBrokers: []kmsg.UpdateMetadataRequestLiveBroker{{ID: 1}}})
	return New(cluster, func(kafka.BrokerID) Conn { return broker })
}
