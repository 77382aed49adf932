//go:build full && linux

package limits

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"klamm/internal/record/recordtest"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

var churnTime = flag.Duration("churn-time", 15*time.Minute, "how long the churn suite makes and deletes topics and groups")

const (
	rounds      = 5
	crowdSize   = 10_000
	deafClients = 100
	lifePace    = 200 * time.Millisecond
	idleLimit   = 20 * time.Second
)

// usage is what a broker holds.
type usage struct {
	goroutines, descriptors float64
	heap, resident          float64 // In MiB. The heap is what the collector's next target is 1.5 times.
	collections             float64
}

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f descriptors, heap %.1f MiB, resident %.0f MiB", u.goroutines, u.descriptors, u.heap, u.resident)
}

func usageOf(t *testing.T, b *harness.Broker) usage {
	_, text := b.Get(t, "/metrics")
	return usage{
		goroutines: figure(t, text, "go_goroutines"), descriptors: figure(t, text, "process_open_fds"),
		heap: figure(t, text, "go_memstats_next_gc_bytes") / 1.5 / mib, resident: figure(t, text, "process_resident_memory_bytes") / mib,
		collections: figure(t, text, "go_gc_duration_seconds_count"),
	}
}

// Every round does the same work. The first fills the caches and pools, and
// after each later one the brokers must come back to what they held then.
func TestFullChurn(t *testing.T) {
	usePlainBuild(t)
	c := harness.StartCluster(t, map[string]string{
		"connections.max.idle.ms": fmt.Sprint(idleLimit.Milliseconds()), "log.segment.delete.delay.ms": "100",
		"zookeeper.session.timeout.ms": "18000", "auto.create.topics.enable": "false",
		"offsets.topic.replication.factor": "2", "offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "5000",
	}, harness.Klamm, harness.Klamm)
	c.CreateTopic(t, "bulk", nil, []int32{0, 1}, []int32{1, 0})
	target := c.Brokers[0]
	admin := kadm.NewClient(c.Client(t, kgo.ConnIdleTimeout(idleLimit/4))) // Or it may write just as the broker hangs up.
	conn := dial(t, target.Addr)
	_, err := conn.Write(frameOf(t, produceOf(7, "bulk", recordtest.Batch{Records: zeros(mib / 2)}.Bytes())))
	require.NoError(t, err)
	_, err = readFrame(conn)
	require.NoError(t, errors.Join(err, conn.Close()))

	var lives atomic.Int64
	first := map[*harness.Broker]usage{}
	for round := 1; round <= rounds; round++ {
		deaf := startDeafClients(t, target)
		workers, ctx := errgroup.WithContext(t.Context())
		pace, end := time.Tick(lifePace), time.Now().Add(*churnTime/rounds)
		for range 8 {
			workers.Go(func() (err error) {
				for err == nil && (<-pace).Before(end) {
					err = liveOneLife(ctx, c, admin, lives.Add(1))
				}
				return err
			})
		}
		t.Logf("round %d, broker 0 with %d connections: %v", round, crowdSize, withCrowd(t, target))
		require.NoError(t, workers.Wait())
		for _, b := range c.Brokers {
			now := awaitRest(t, b, first[b])
			if t.Logf("round %d, broker %d after %d topics and groups: %v", round, b.ID, lives.Load(), now); round == 1 {
				first[b] = now
			}
		}
		for _, conn := range deaf { // Only now, since it was for the broker to drop them.
			require.NoError(t, conn.Close())
		}
	}
}

// awaitRest waits for the broker to come down to an earlier usage, if there is
// one. The scrapes make the garbage that has the collector run.
func awaitRest(t *testing.T, b *harness.Broker, earlier usage) (now usage) {
	const toEmptyPools = 3
	began := usageOf(t, b)
	b.Await(t, "the broker to let go", func() error {
		now = usageOf(t, b)
		if now.descriptors > deafClients {
			began = now
		}
		grown := now.goroutines > earlier.goroutines+10 || now.descriptors > earlier.descriptors+10 ||
			now.heap > earlier.heap+1 || now.resident > 1.5*earlier.resident
		if now.collections < began.collections+toEmptyPools || earlier != (usage{}) && grown {
			return fmt.Errorf("it has %v, and had %v", now, earlier)
		}
		return nil
	})
	return now
}

// startDeafClients asks for more than the sockets hold, and reads nothing.
func startDeafClients(t *testing.T, b *harness.Broker) (conns []net.Conn) {
	for i := range deafClients {
		conn := dial(t, b.Addr)
		version := []int16{3, 12}[i%2] // Converted in memory, and sent from the file.
		_, err := conn.Write(bytes.Repeat(frameOf(t, fetchOf(version, "bulk")), 100))
		require.NoError(t, err)
		conns = append(conns, conn)
	}
	return conns
}

// withCrowd returns the broker's usage while all of the crowd is connected and has been served.
func withCrowd(t *testing.T, b *harness.Broker) usage {
	hello, crowd := frameOf(t, kmsg.NewPtrApiVersionsRequest()), make([]net.Conn, crowdSize)
	greet := func(conns []net.Conn) {
		for _, conn := range conns {
			_, err := conn.Write(hello)
			require.NoError(t, err)
		}
		for _, conn := range conns {
			_, err := readFrame(conn)
			require.NoError(t, err)
		}
	}
	greeted := time.Now()
	for i := range crowd {
		if crowd[i] = dial(t, b.Addr); time.Since(greeted) > idleLimit/4 {
			greeted = time.Now()
			greet(crowd[:i])
		}
	}
	greet(crowd)
	crowded := usageOf(t, b)
	require.Greater(t, crowded.descriptors, float64(crowdSize))
	for _, conn := range crowd {
		require.NoError(t, conn.Close())
	}
	return crowded
}

// liveOneLife makes a topic, writes to it, reads it in a group and deletes it.
// Every other group is deleted too, and the rest are left to expire.
func liveOneLife(ctx context.Context, c *harness.Cluster, admin *kadm.Client, n int64) error {
	ctx, cancel := context.WithTimeout(ctx, proc.Patience)
	defer cancel()
	name := fmt.Sprint("life-", n)
	if _, err := admin.CreateTopic(ctx, 2, 2, nil, name); err != nil {
		return fmt.Errorf("creating %s: %w", name, err)
	}
	client, err := kgo.NewClient(c.Options(kgo.ClientID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics(name),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.FetchMaxWait(time.Second))...)
	if err != nil {
		return err
	}
	err = client.ProduceSync(ctx, &kgo.Record{Topic: name, Value: []byte(name)}).FirstErr()
	for err == nil && client.PollFetches(ctx).NumRecords() == 0 {
		err = ctx.Err()
	}
	err = errors.Join(err, client.CommitUncommittedOffsets(ctx))
	if client.Close(); err == nil && n%2 == 0 {
		_, err = admin.DeleteGroup(ctx, name)
	}
	if err == nil {
		_, err = admin.DeleteTopic(ctx, name)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
