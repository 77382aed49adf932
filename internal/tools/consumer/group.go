package consumer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/props"
)

// membership is the tool's part in a consumer group. Without a name it does nothing.
type membership struct {
	name    string
	commits bool
	starts  *consume.Starts
	cluster client.Cluster
}

// options takes the group's properties, with the defaults of Java's consumer.
func (m *membership) options(cmd *cobra.Command, p *props.Set, isolation client.Isolation) []kgo.Opt {
	m.starts = consume.NewStarts(isolation)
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
	options := consume.GroupOptions(p, m.name)
	if m.commits = p.Bool("enable.auto.commit", true); !m.commits {
		return append(options, kgo.DisableAutoCommit())
	}
	return append(options,
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(p.Millis("auto.commit.interval.ms", 5*time.Second)),
		m.starts.Option(),
		kgo.KeepControlRecords(), // Or the marker that ends a transaction would count as lag for ever.
	)
}

func (m *membership) connected(cluster client.Cluster) {
	m.cluster = cluster
	m.starts.Connected(m.name, cluster)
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
