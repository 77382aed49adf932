package reassign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

// session is one run of a tool against a cluster.
type session struct {
	ctx     context.Context // Ends when the operator interrupts the tool.
	cmd     *cobra.Command
	cluster client.Cluster
}

func connected(cmd *cobra.Command, connection *client.Flags, run func(session) error) error {
	cluster, err := connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = run(session{ctx, cmd, cluster})
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; moves that have started go on under their throttle, and the same command will take up from there")
	}
	return err
}

func (s session) printf(format string, args ...any) {
	fmt.Fprintf(s.cmd.OutOrStdout(), format, args...)
}

// move is a reassignment under way.
type move struct{ replicas, adding, removing []int32 }

func (m move) origin() []int32 { return without(m.replicas, m.adding) }
func (m move) target() []int32 { return without(m.replicas, m.removing) }

// snapshot is the cluster at one moment.
type snapshot struct {
	client.Layout
	moves map[kafka.TopicPartition]move
}

// snapshot waits out a change of controller.
func (s session) snapshot() (now snapshot, err error) {
	err = s.cluster.AskController(s.ctx, func(ctx context.Context) (err error) {
		if now.moves, err = s.listMoves(ctx); err == nil {
			now.Layout, err = s.cluster.Layout(ctx)
		}
		return err
	})
	return now, err
}

func (s session) listMoves(ctx context.Context) (map[kafka.TopicPartition]move, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, s.cluster)
	if err != nil {
		return nil, err
	}
	moves := map[kafka.TopicPartition]move{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			moves[client.Named(topic.Topic, p.Partition)] = move{p.Replicas, p.AddingReplicas, p.RemovingReplicas}
		}
	}
	return moves, client.ErrorFor(response.ErrorCode, response.ErrorMessage)
}

// assignment gives a partition at rest as a move that changes nothing. It is
// empty if there is no such partition.
func (now snapshot) assignment(tp kafka.TopicPartition) move {
	if m, moving := now.moves[tp]; moving {
		return m
	}
	p, _ := now.Partition(tp)
	return move{replicas: p.Replicas}
}

func (now snapshot) live(broker int32) bool { return slices.Contains(now.Brokers, broker) }

func (now snapshot) partitions() []kafka.TopicPartition {
	var all []kafka.TopicPartition
	for _, topic := range now.Topics {
		for _, p := range topic.Partitions {
			all = append(all, client.Named(topic.Name, p.Partition))
		}
	}
	return all
}

// checkKeepsData refuses to drop the replicas that a move was adding if they
// are the only ones in sync. A Java controller would do it.
func (now snapshot) checkKeepsData(tp kafka.TopicPartition, target []int32) error {
	m, moving := now.moves[tp]
	p, err := now.Partition(tp)
	if moving && err == nil && len(p.ISR) > 0 && len(without(p.ISR, slices.Concat(target, m.origin()))) == len(p.ISR) {
		return fmt.Errorf("this would delete the only in-sync replicas of %s, on %s; wait until one of %s is in sync",
			tp, brokersNamed(p.ISR), brokersNamed(m.origin()))
	}
	return nil
}

// alter starts the moves of a plan, and cancels those that have no replicas in it.
func (s session) alter(p plan) error {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = client.ByTopic(client.InOrder(p), func(name string, numbers []int32) kmsg.AlterPartitionAssignmentsRequestTopic {
		topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: name}
		for _, number := range numbers {
			topic.Partitions = append(topic.Partitions,
				kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: number, Replicas: p[client.Named(name, number)].replicas})
		}
		return topic
	})
	var refusals []string
	err := s.cluster.AskController(s.ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, s.cluster)
		if err != nil {
			return err
		}
		refusals = nil
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				switch err := client.ErrorFor(answer.ErrorCode, answer.ErrorMessage); {
				case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.NotController):
					return err
				case err != nil && !errors.Is(err, kerr.NoReassignmentInProgress):
					refusals = append(refusals, fmt.Sprintf("%s: %v", client.Named(topic.Topic, answer.Partition), err))
				}
			}
		}
		return client.ErrorFor(response.ErrorCode, response.ErrorMessage)
	})
	if err == nil && len(refusals) > 0 {
		s.printf("Error reassigning partition(s):\n%s\n", strings.Join(refusals, "\n"))
		return cli.ErrReported
	}
	return err
}

func without(ids, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(others, id) })
}

func distinct(ids []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// plural adds the "s" that Kafka's messages have unless there is exactly one.
func plural(word string, count int) string {
	if count == 1 {
		return word
	}
	return word + "s"
}

func counted(count int, word string) string { return fmt.Sprint(count, " ", plural(word, count)) }

func brokersNamed(ids []int32) string { return plural("broker", len(ids)) + " " + cli.JoinIDs(ids) }

// someNamed names the first few partitions of a list that may be long.
func someNamed(partitions []kafka.TopicPartition) string {
	const most = 10
	if len(partitions) <= most {
		return client.Join(partitions, ", ")
	}
	return fmt.Sprintf("%s and %d more", client.Join(partitions[:most], ", "), len(partitions)-most)
}
