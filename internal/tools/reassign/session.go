package reassign

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/words"
)

// session is one run of a tool against a cluster.
type session struct {
	ctx     context.Context // Ends when the operator interrupts the tool.
	cmd     *cobra.Command
	cluster client.Cluster
}

func connected(cmd *cobra.Command, connection *connect.Flags, run func(session) error) error {
	cluster, err := connection.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, stop := interrupt.Context(cmd.Context())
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

func brokersNamed(ids []int32) string {
	return words.Plural("broker", len(ids)) + " " + cli.JoinIDs(ids)
}
