package client

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/kafka"
)

// Move is a partition's reassignment. While it runs, Replicas has both the old
// replicas and the new.
type Move struct{ Replicas, Adding, Removing []int32 }

// Origin is where the partition was before the move.
func (m Move) Origin() []int32 { return cli.Without(m.Replicas, m.Adding) }

// Target is where it will be afterwards.
func (m Move) Target() []int32 { return cli.Without(m.Replicas, m.Removing) }

// Moves asks the controller for the reassignments that are under way.
func (c Cluster) Moves(ctx context.Context) (map[kafka.TopicPartition]Move, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	moves := map[kafka.TopicPartition]Move{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			moves[Named(topic.Topic, p.Partition)] = Move{p.Replicas, p.AddingReplicas, p.RemovingReplicas}
		}
	}
	return moves, ErrorFor(response.ErrorCode, response.ErrorMessage)
}
