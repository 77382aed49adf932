package consume

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/client"
	"klamm/internal/wire"
	"klamm/kafka"
)

// Starts commits where a group starts in partitions that are new to it. Otherwise a run
// that committed nothing would leave no offset, and the next would skip what was written in between.
type Starts struct {
	isolation client.Isolation

	ready   chan struct{} // Closed once the rest is set: the client starts to join as soon as it is made.
	group   string
	cluster client.Cluster
}

// NewStarts needs its Option given to the client, and then a call of Connected.
func NewStarts(isolation client.Isolation) *Starts {
	return &Starts{isolation: isolation, ready: make(chan struct{})}
}

// Option has the client commit the starts of each assignment before it fetches.
func (s *Starts) Option() kgo.Opt { return kgo.AdjustFetchOffsetsFn(s.commit) }

// Connected hands over the client that has the Option.
func (s *Starts) Connected(group string, cluster client.Cluster) {
	s.group, s.cluster = group, cluster
	close(s.ready)
}

type assignment = map[string]map[int32]kgo.Offset

func (s *Starts) commit(ctx context.Context, assigned assignment) (assignment, error) {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var fresh []kafka.TopicPartition
	end := wire.LatestOffset
	for topic, partitions := range assigned {
		for number, start := range partitions {
			if at := kafka.Timestamp(start.EpochOffset().Offset); at == wire.LatestOffset || at == wire.EarliestOffset {
				fresh, end = append(fresh, client.Named(topic, number)), at
			}
		}
	}
	// The client goes on asking for a partition that does not answer now.
	starts, _ := s.cluster.ListOffsets(ctx, fresh, end, s.isolation)
	if len(starts) == 0 {
		return assigned, nil
	}
	for tp, start := range starts {
		assigned[tp.Topic][int32(tp.Partition)] = kgo.NewOffset().At(int64(start))
	}
	member, generation := s.cluster.GroupMetadata()
	return assigned, s.cluster.Commit(ctx, client.Committer{Group: s.group, Member: member, Generation: generation}, starts)
}
