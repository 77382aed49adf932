// Package mirror is kafka-mirror-maker.sh: it copies topics from one cluster to
// another. The source group's offset never passes a record that the target has
// not acknowledged, so a failure can repeat records but not lose them.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/consume"
	"klamm/internal/tools/internal/produce"
	"klamm/internal/tools/internal/props"
)

const maxStreams = 256

// classFlags name Java classes, or pass them arguments.
var classFlags = []string{"message.handler", "message.handler.args", "consumer.rebalance.listener", "rebalance.listener.args"}

type tool struct {
	cmd *cobra.Command

	consumerFile, producerFile string
	include, whitelist, abort  string
	streams                    int
	commitMillis               int32
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "mirror-maker",
		Short:   "Copy topics to another cluster",
		Example: "  klamm mirror-maker --consumer.config source.properties --producer.config target.properties --include orders",
	}
	t := &tool{cmd: cmd}
	flags := cmd.Flags()
	flags.StringVar(&t.consumerFile, "consumer.config", "", "a `file` with the source's bootstrap.servers and a group.id (required)")
	flags.StringVar(&t.producerFile, "producer.config", "", "a `file` with the target's bootstrap.servers (required)")
	flags.StringVar(&t.include, "include", "", "copy every topic that this `regex` matches (required)")
	flags.StringVar(&t.whitelist, "whitelist", "", "the older name of --include (`regex`)")
	flags.IntVar(&t.streams, "num.streams", 1, "how many members of the group to run")
	flags.Int32Var(&t.commitMillis, "offset.commit.interval.ms", 60000, "how often to commit what has been copied")
	flags.StringVar(&t.abort, "abort.on.send.failure", "true", "only true: a record that cannot be written is never skipped")
	flags.Bool("new.consumer", false, "the only consumer, as in Kafka")
	cli.Retire(cmd, classFlags...)
	return cli.Tool(cmd, t.run)
}

func (t *tool) checkFlags() error {
	switch classes := cli.Given(t.cmd, classFlags...); {
	case len(classes) > 0:
		return fmt.Errorf("--%s: Klamm's tools cannot load Java classes", classes[0])
	case !strings.EqualFold(t.abort, "true"):
		return fmt.Errorf("--abort.on.send.failure %s: the mirror never skips a record. To pass one, move the group's offset with kafka-consumer-groups.sh", t.abort)
	case t.streams < 1 || t.streams > maxStreams:
		return fmt.Errorf("--num.streams %d: want 1 to %d", t.streams, maxStreams)
	case t.include == "" && t.whitelist == "":
		return errors.New("include list must be specified: give --include")
	}
	return cli.Require(t.cmd, "consumer.config", "producer.config")
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	pattern, err := cli.TopicPattern(cmp.Or(t.include, t.whitelist))
	if err != nil {
		return err
	}
	interrupted, restore := interrupt.Context(cmd.Context())
	defer restore()
	streams, ctx := errgroup.WithContext(interrupted)
	for number := range t.streams {
		streams.Go(func() error { return t.runStream(ctx, number, pattern.String()) })
	}
	return streams.Wait()
}

func (t *tool) runStream(ctx context.Context, number int, pattern string) error {
	// Connecting has its own time limit. Cutting it short would report a failure where there is none.
	connecting := context.WithoutCancel(ctx)
	target, err := t.connectTarget(connecting)
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	defer target.Close()
	source, err := t.connectSource(connecting, number, pattern)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	defer source.CloseAllowingRebalance()
	if err := refuseLoop(connecting, source, target.Cluster); err != nil {
		return err
	}
	return stream{t.cmd, source, target}.run(ctx)
}

func (t *tool) load(file string) (*connect.Flags, *props.Set, error) {
	p, err := props.Load(file, nil)
	if err != nil {
		return nil, nil, err
	}
	connection, err := connect.FlagsIn(t.cmd, p, file)
	return connection, p, err
}

func (t *tool) connectTarget(ctx context.Context) (*produce.Producer, error) {
	connection, p, err := t.load(t.producerFile)
	if err != nil {
		return nil, err
	}
	p.Default("delivery.timeout.ms", strconv.Itoa(math.MaxInt32))
	settings := produce.TakeSettings(p)
	settings.OwnTimestamps = true
	if settings.Acks == kgo.NoAck() {
		p.Refuse("acks=0: the mirror commits only what the target has acknowledged")
	}
	return produce.Connect(ctx, connection, p, settings)
}

func (t *tool) connectSource(ctx context.Context, number int, pattern string) (client.Cluster, error) {
	connection, p, err := t.load(t.consumerFile)
	if err != nil {
		return client.Cluster{}, err
	}
	group := p.Word("group.id", "")
	if group == "" {
		p.Refuse("group.id is missing from %s", t.consumerFile)
	}
	if p.Bool("enable.auto.commit", false) {
		p.Refuse("enable.auto.commit=true: the mirror commits only what the target has acknowledged")
	}
	if instance := p.Word("group.instance.id", ""); instance != "" {
		// Streams with one id would fence each other.
		p.Default("group.instance.id", fmt.Sprintf("%s-%d", instance, number))
	}
	p.Default("client.id", fmt.Sprintf("%s-%d", group, number))
	fetching, isolation := consume.FetchOptions(p)
	starts := consume.NewStarts(isolation)
	source, err := connection.ConnectWith(ctx, p, slices.Concat(fetching, consume.GroupOptions(p, group), []kgo.Opt{
		kgo.ConsumeRegex(), kgo.ConsumeTopics(pattern), consume.ResetOption(p, "latest"), starts.Option(),
		// Only marked offsets are committed, also at a rebalance, which waits for the poll to be delivered.
		kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitInterval(time.Duration(t.commitMillis) * time.Millisecond),
	})...)
	if err == nil {
		starts.Connected(group, source)
	}
	return source, err
}

// refuseLoop keeps a topic from being copied onto itself until the disks are full.
func refuseLoop(ctx context.Context, source, target client.Cluster) error {
	var ids [2]string
	for i, cluster := range []client.Cluster{source, target} {
		response, err := cluster.Outline(ctx)
		if err != nil {
			return err
		}
		if response.ClusterID == nil {
			return nil
		}
		ids[i] = *response.ClusterID
	}
	if ids[0] == ids[1] {
		return fmt.Errorf("the source and the target are the same cluster, %s: each copy would be copied again", ids[0])
	}
	return nil
}
