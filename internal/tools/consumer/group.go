package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// membership is the tool's part in a consumer group. Without a name it does nothing.
type membership struct {
	name      string
	commits   bool
	isolation client.Isolation

	ready   chan struct{} // Closed once cluster is set: the client starts to join as soon as it is made.
	cluster client.Cluster
}

const assignorPackage = "org.apache.kafka.clients.consumer."

var assignors = map[string]func() kgo.GroupBalancer{
	assignorPackage + "RangeAssignor":             kgo.RangeBalancer,
	assignorPackage + "RoundRobinAssignor":        kgo.RoundRobinBalancer,
	assignorPackage + "StickyAssignor":            kgo.StickyBalancer,
	assignorPackage + "CooperativeStickyAssignor": kgo.CooperativeStickyBalancer,
}

// options takes the group's properties, with the defaults of Java's consumer.
func (m *membership) options(cmd *cobra.Command, p *client.Properties, isolation client.Isolation) []kgo.Opt {
	m.isolation, m.ready = isolation, make(chan struct{})
	property := p.Word("group.id", m.name)
	if m.name = cmp.Or(m.name, property); m.name != property {
		p.Refuse("--group %s and group.id=%s do not match", m.name, property)
	}
	if m.name == "" {
		if cmd.Flags().Changed("group") {
			p.Refuse("--group cannot be empty")
		}
		return nil
	}
	if cmd.Flags().Changed("partition") {
		p.Refuse("Options group and partition cannot be specified together.")
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(m.name),
		kgo.Balancers(takeAssignors(p)...),
		kgo.SessionTimeout(p.Millis("session.timeout.ms", 45*time.Second)),
		kgo.HeartbeatInterval(p.Millis("heartbeat.interval.ms", 3*time.Second)),
		kgo.RebalanceTimeout(p.Millis("max.poll.interval.ms", 5*time.Minute)),
	}
	if instance := p.Word("group.instance.id", ""); instance != "" {
		options = append(options, kgo.InstanceID(instance))
	}
	if m.commits = p.Bool("enable.auto.commit", true); !m.commits {
		return append(options, kgo.DisableAutoCommit())
	}
	return append(options,
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(p.Millis("auto.commit.interval.ms", 5*time.Second)),
		kgo.AdjustFetchOffsetsFn(m.commitStarts),
		kgo.KeepControlRecords(), // Or the marker that ends a transaction would count as lag for ever.
	)
}

func takeAssignors(p *client.Properties) (balancers []kgo.GroupBalancer) {
	const key = "partition.assignment.strategy"
	for _, class := range cli.List(p.Word(key, assignorPackage+"RangeAssignor,"+assignorPackage+"CooperativeStickyAssignor")) {
		if assignor, known := assignors[class]; known {
			balancers = append(balancers, assignor())
		} else {
			p.Refuse("%s=%s: Klamm has the assignors of %s, and cannot load Java classes", key, class, strings.TrimSuffix(assignorPackage, "."))
		}
	}
	return balancers
}

func (m *membership) connected(cluster client.Cluster) {
	m.cluster = cluster
	close(m.ready)
}

type assignment = map[string]map[int32]kgo.Offset

// commitStarts fixes where the group starts in partitions that are new to it. Otherwise a run
// that printed nothing would leave no offset, and the next would skip what was written in between.
func (m *membership) commitStarts(ctx context.Context, assigned assignment) (assignment, error) {
	select {
	case <-m.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var fresh []kafka.TopicPartition
	end := client.Latest
	for topic, partitions := range assigned {
		for number, start := range partitions {
			if at := start.EpochOffset().Offset; at < 0 {
				fresh, end = append(fresh, client.Named(topic, number)), kafka.Timestamp(at)
			}
		}
	}
	// The client goes on asking for a partition that does not answer now.
	starts, _ := m.cluster.ListOffsets(ctx, fresh, end, m.isolation)
	if len(starts) == 0 {
		return assigned, nil
	}
	for tp, start := range starts {
		assigned[tp.Topic][int32(tp.Partition)] = kgo.NewOffset().At(int64(start))
	}
	member, generation := m.cluster.GroupMetadata()
	return assigned, m.cluster.Commit(ctx, client.Committer{Group: m.name, Member: member, Generation: generation}, starts)
}

func (m *membership) printed(records []*kgo.Record) {
	if m.commits {
		m.cluster.MarkCommitRecords(records...)
	}
}

func (m *membership) commitPrinted(ctx context.Context) error {
	if !m.commits {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.cluster.Timeout)
	defer cancel()
	if err := m.cluster.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("group %s will read the last records again, since their offsets were not committed: %w", m.name, err)
	}
	return nil
}

// canRejoin tells a lost session from a refusal that another try would only repeat.
func canRejoin(err error) bool {
	code, refused := errors.AsType[*kerr.Error](err)
	return !refused || code.Retriable || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) ||
		errors.Is(err, kerr.RebalanceInProgress)
}
