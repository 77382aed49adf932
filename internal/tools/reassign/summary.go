package reassign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"

	"klamm/internal/placement"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/words"
	"klamm/kafka"
)

// share is what one broker carries.
type share struct{ replicas, leaders, bytes int64 }

type shares map[int32]share

func (all shares) add(replicas []int32, leader int32, bytes int64) {
	for _, id := range replicas {
		s := all[id]
		s.replicas, s.bytes = s.replicas+1, s.bytes+bytes
		if id == leader {
			s.leaders++
		}
		all[id] = s
	}
}

// summarize shows what a plan does to each broker.
func (s session) summarize(now snapshot, partitions []placement.Partition, p plan) {
	before, after := shares{}, shares{}
	var copies, reorders int
	var bytes int64
	for _, partition := range partitions {
		from := kafka.Int32s(partition.Replicas)
		to := from
		if t, changed := p[partition.TopicPartition]; changed {
			to = t.replicas
			added := len(cli.Without(to, from))
			if copies, bytes = copies+added, bytes+int64(added)*partition.Bytes; added == 0 {
				reorders++
			}
		}
		current, _ := now.Partition(partition.TopicPartition)
		before.add(from, current.Leader, partition.Bytes)
		after.add(to, to[0], partition.Bytes)
	}
	s.printShares(now, before, after)
	if len(now.moves) > 0 {
		s.printf("Under way, and counted above as done: %s.\n", words.Count(len(now.moves), "move"))
	}
	if len(p) == 0 {
		s.printf("No replica needs to move.\n")
		return
	}
	s.printf("To move: %s, %s. To reorder only: %s.\n", words.Count(copies, "replica"), size(bytes), words.Count(reorders, "partition"))
}

func (s session) printShares(now snapshot, before, after shares) {
	table := tabwriter.NewWriter(s.cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "BROKER\tRACK\tREPLICAS\tLEADERS\tBYTES")
	for _, id := range cli.Distinct(slices.AppendSeq(slices.Clone(now.Brokers), maps.Keys(before))) {
		name, was, will := fmt.Sprint(id), before[id], after[id]
		if !now.live(id) {
			name += " (down)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d -> %d\t%d -> %d\t%s -> %s\n", name, cmp.Or(now.Racks[id], "-"),
			was.replicas, will.replicas, was.leaders, will.leaders, size(was.bytes), size(will.bytes))
	}
	_ = table.Flush() // As with any other line of output.
}
