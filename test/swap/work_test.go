//go:build full

package swap

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
)

// busySettings let a cluster compact, and notice a death, within a test.
var busySettings = map[string]string{
	"min.insync.replicas": "2", "log.cleaner.backoff.ms": "1000", "zookeeper.session.timeout.ms": "10000",
	"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3",
}

const (
	plain     = "plain"     // Written with acks=all, and read by a group.
	copied    = "copied"    // A copy of plain, made in transactions.
	compacted = "compacted" // A few keys, written again and again.
	undecided = "undecided" // Holds a transaction that is open from start to end.
)

// overrides are the topics, with their own settings.
var overrides = map[string]map[string]string{
	plain:     {"segment.bytes": "200000", "max.message.bytes": "500000"},
	copied:    {"compression.type": "lz4", "retention.ms": "86400000"},
	compacted: {"cleanup.policy": "compact", "segment.bytes": "20000", "min.cleanable.dirty.ratio": "0.01"},
	undecided: {"message.timestamp.type": "LogAppendTime", "max.message.bytes": "1000"},
}

// job is a client that works through a swap, and remembers what it was told.
type job interface {
	// step does a little more. After an error it is called again.
	step(ctx context.Context) error
	// verify is called after the last step.
	verify(t *testing.T)
}

// work is all that a cluster's users do while it is swapped.
type work struct {
	cluster *harness.Cluster
	load    *harness.Load
	open    *kgo.Client
	jobs    []*runningJob
	stop    func()
	// afterSwap, if set, has more to check on a broker that has settled.
	afterSwap func(*harness.Broker)
}

type runningJob struct {
	job
	steps   atomic.Int64
	failure atomic.Pointer[error] // The latest.
}

// startWork takes the cluster twice: as its administrator, and as its users reach it.
func startWork(t *testing.T, c, users *harness.Cluster) *work {
	for topic, settings := range overrides {
		c.CreateTopic(t, topic, settings, everyLeader...)
	}
	w := &work{cluster: c, load: harness.StartLoad(t, users, plain), open: openTransaction(t, users, undecided, len(everyLeader))}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w.stop = func() { cancel(); running.Wait() }
	for _, each := range []job{newReader(t, users), newCopier(t, users), newRewriter(t, users)} {
		j := &runningJob{job: each}
		w.jobs = append(w.jobs, j)
		running.Go(func() {
			for ctx.Err() == nil {
				if err := j.step(ctx); err != nil {
					j.failure.Store(&err)
				} else {
					j.steps.Add(1)
				}
			}
		})
	}
	t.Cleanup(w.stop)
	w.awaitProgress(t)
	return w
}

func (w *work) awaitProgress(t *testing.T) {
	t.Helper()
	w.load.AwaitProgress(t)
	for _, j := range w.jobs {
		before := j.steps.Load()
		harness.Eventually(t, fmt.Sprintf("%T to go on", j.job), func() error {
			if j.steps.Load() >= before+5 {
				return nil
			} else if failure := j.failure.Load(); failure != nil {
				return *failure
			}
			return context.DeadlineExceeded
		})
	}
}

// settle gives a broker that has returned its leaderships back, and sees it serve them.
func (w *work) settle(t *testing.T, b *harness.Broker) {
	t.Helper()
	w.cluster.AwaitBrokers(t)
	for _, topic := range []string{plain, copied, compacted, undecided, kafka.OffsetsTopic, kafka.TransactionsTopic} {
		w.cluster.RestoreLeaders(t, topic)
	}
	w.awaitProgress(t)
	w.requireOverrides(t)
	requireUndecided(t, w.cluster, undecided)
	if w.afterSwap != nil {
		w.afterSwap(b)
	}
}

func (w *work) requireOverrides(t *testing.T) {
	t.Helper()
	awaitSizeLimit(t, w.cluster, undecided)
	admin := w.cluster.Admin(t)
	defer admin.Close()
	for topic, want := range overrides {
		require.Equal(t, want, overridesOf(t, admin, topic), topic)
	}
}

func overridesOf(t *testing.T, admin *kadm.Client, topic string) map[string]string {
	t.Helper()
	described, err := admin.DescribeTopicConfigs(harness.Context(t), topic)
	require.NoError(t, err)
	require.NoError(t, described[0].Err)
	own := map[string]string{}
	for _, setting := range described[0].Configs {
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[setting.Key] = setting.MaybeValue()
		}
	}
	return own
}

func (w *work) verify(t *testing.T) {
	t.Helper()
	w.awaitProgress(t)
	w.stop()
	w.load.Verify(t)
	for _, j := range w.jobs {
		j.verify(t)
	}
	commitAndRead(t, w.cluster, w.open, undecided)
	for _, topic := range []string{copied, undecided} {
		w.cluster.AwaitIdenticalReplicas(t, topic)
	}
	for _, topic := range []string{compacted, kafka.OffsetsTopic, kafka.TransactionsTopic} {
		awaitEquivalentReplicas(t, w.cluster, topic)
	}
}
