package reassign

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"klamm/internal/placement"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/words"
	"klamm/kafka"
)

const (
	defaultThrottle  = 50 << 20
	defaultBatchSize = 50
	// reordersPerBatch can be large, since a new order copies nothing.
	reordersPerBatch = 2000
)

// balancing has the flags that rebalance and drain share.
type balancing struct {
	connection           *connect.Flags
	by, save, brokerList string
	execute, ignoreRacks bool
	throttle             int64
	batchSize            int
}

// movingFlags are those of balancing that concern moving replicas.
var movingFlags = []string{"by", "save", "broker-list", "disable-rack-aware", "throttle", "batch-size"}

var measures = map[string]placement.Measure{"count": placement.ByCount, "bytes": placement.ByBytes}

func addBalancingFlags(cmd *cobra.Command) *balancing {
	b := &balancing{connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&b.execute, "execute", false, "carry the plan out; without this it is only shown")
	flags.StringVar(&b.by, "by", "count", "even out replicas by `count` or by bytes")
	flags.StringVar(&b.save, "save", "", "write the plan to a `file` for kafka-reassign-partitions.sh")
	flags.StringVar(&b.brokerList, "broker-list", "", "the `ids` of the brokers to use (default: all that are live)")
	flags.BoolVar(&b.ignoreRacks, "disable-rack-aware", false, "plan as if no broker had a rack")
	flags.Int64Var(&b.throttle, "throttle", defaultThrottle, "limit each broker's copying to this many `bytes` a second; -1 for no limit")
	flags.IntVar(&b.batchSize, "batch-size", defaultBatchSize, "copy at most this many `partitions` at a time")
	return b
}

func (b *balancing) check() error {
	if _, known := measures[b.by]; !known {
		return fmt.Errorf("--by is count or bytes, not %q", b.by)
	}
	if b.batchSize < 1 {
		return errors.New("--batch-size must be at least 1")
	}
	return errors.Join(b.connection.Check(), checkRate(b.throttle))
}

// RebalanceCommand returns klamm rebalance.
func RebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out replicas and leaders over the brokers, moving as little as possible",
		Example: `  klamm rebalance --bootstrap-server localhost:9092
  klamm rebalance --bootstrap-server localhost:9092 --by bytes --throttle 50000000 --execute`,
	}
	b := addBalancingFlags(cmd)
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		if err := b.check(); err != nil {
			return err
		}
		return connected(cmd, b.connection, func(s session) error { return b.run(s, nil) })
	})
}

// DrainCommand returns klamm drain.
func DrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain BROKER[,BROKER...]",
		Short: "Move every replica off a broker, dead or alive, or only its leaders",
		Args:  cobra.ArbitraryArgs,
		Example: `  klamm drain --bootstrap-server localhost:9092 3
  klamm drain --bootstrap-server localhost:9092 3 --leaders-only --execute`,
	}
	b := addBalancingFlags(cmd)
	leadersOnly := cmd.Flags().Bool("leaders-only", false, "keep the replicas, and keep the broker from leading until --undo")
	undo := cmd.Flags().Bool("undo", false, "with --leaders-only: let the broker lead again")
	return cli.Tool(cmd, func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name the broker to drain, or several with commas and no spaces")
		}
		leaving, err := parseBrokers(args[0])
		if err = errors.Join(err, b.check(), cli.Exclude(cmd, "leaders-only", movingFlags...)); err != nil {
			return err
		}
		if *undo && !*leadersOnly {
			return errors.New("--undo goes with --leaders-only; to give a broker replicas again, use klamm rebalance")
		}
		return connected(cmd, b.connection, func(s session) error {
			if *leadersOnly {
				return s.demote(leaving, *undo, b.execute)
			}
			return b.run(s, leaving)
		})
	})
}

// run drains the leaving brokers, or rebalances if there are none.
func (b *balancing) run(s session, leaving []int32) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	sizes, err := s.describeDisks(now.Brokers, nil)
	if err != nil && measures[b.by] == placement.ByBytes {
		return err
	} else if err != nil {
		cli.Warn(s.cmd, "the sizes shown may be too low: %v", err)
	}
	before := now.toPlan(now.partitions(), sizes)
	placed, err := b.place(s, now, before, leaving)
	if err != nil {
		return err
	}
	p, stranded := now.changes(before, placed)
	s.summarize(now, before, p)
	if b.save != "" && len(p) > 0 {
		if err := os.WriteFile(b.save, []byte(p.String()+"\n"), 0o666); err != nil {
			return err
		}
		s.printf("Saved the plan in %s.\n", b.save)
	}
	if b.execute {
		err = b.carryOut(s, now, p, sizes)
	} else if len(p) > 0 {
		s.printf("Nothing has been changed. Add --execute to carry this out.\n")
	}
	if err == nil && len(stranded) > 0 {
		err = fmt.Errorf("these have no leader to copy from, and stay where they are: %s", words.Some(stranded))
	}
	return err
}

func (b *balancing) place(s session, now snapshot, partitions []placement.Partition, leaving []int32) (_ [][]kafka.BrokerID, err error) {
	holders := holdersOf(partitions)
	ids := now.Brokers
	if s.cmd.Flags().Changed("broker-list") {
		if ids, err = now.parseLive(b.brokerList); err != nil {
			return nil, err
		}
	} else if down := cli.Without(holders, ids); leaving == nil && len(down) > 0 {
		// It may only be restarting, and then all its data would be copied for nothing.
		return nil, fmt.Errorf("replicas are on %s, not running; start it, or move them with: klamm drain %s", brokersNamed(down), cli.JoinIDs(down))
	}
	brokers, err := now.receivers(cli.Without(ids, leaving), b.ignoreRacks)
	if err != nil {
		return nil, err
	}
	if leaving == nil {
		return placement.Rebalance(brokers, partitions, measures[b.by])
	}
	if unknown := cli.Without(leaving, slices.Concat(holders, now.Brokers)); len(unknown) > 0 {
		cli.Warn(s.cmd, "nothing is known of %s: not running, and no replicas", brokersNamed(unknown))
	}
	return placement.Drain(brokers, partitions, kafka.BrokerIDs(leaving), measures[b.by])
}

func holdersOf(partitions []placement.Partition) []int32 {
	holders := map[int32]bool{}
	for _, p := range partitions {
		for _, id := range p.Replicas {
			holders[int32(id)] = true
		}
	}
	return slices.Sorted(maps.Keys(holders))
}

// changes returns what differs in a placement. It sets aside the partitions
// whose move could never end.
func (now snapshot) changes(before []placement.Partition, placed [][]kafka.BrokerID) (p plan, stranded []kafka.TopicPartition) {
	p = plan{}
	for i, partition := range before {
		switch {
		case slices.Equal(partition.Replicas, placed[i]):
		case now.offline(partition.TopicPartition):
			stranded = append(stranded, partition.TopicPartition)
		default:
			p[partition.TopicPartition] = target{replicas: kafka.Int32s(placed[i])}
		}
	}
	return p, stranded
}
