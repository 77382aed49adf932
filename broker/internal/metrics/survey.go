package metrics

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/record"
	"klamm/kafka"
)

// Conn carries requests to one broker.
type Conn interface {
	Do(ctx context.Context, request kmsg.Request) (kmsg.Response, error)
	Close() error
}

// The times that stand for a log's ends in ListOffsets.
const (
	latestOffset   = -1
	earliestOffset = -2
)

// survey is one round's questions to one leader.
type survey struct {
	positions []group.Position
	// What the last round knew. It is shared, and only read.
	oldEnds  map[kafka.TopicPartition]kafka.Offset
	oldFinds map[place]find

	ends  map[kafka.TopicPartition]kafka.Offset
	finds map[place]find
	stale int
}

func newSurvey(ends map[kafka.TopicPartition]kafka.Offset, finds map[place]find) *survey {
	return &survey{oldEnds: ends, oldFinds: finds, finds: map[place]find{}}
}

func (s *survey) run(ctx context.Context, conn Conn) {
	var partitions []kafka.TopicPartition
	for _, p := range s.positions {
		partitions = append(partitions, p.Partition)
	}
	slices.SortFunc(partitions, kafka.TopicPartition.Compare)
	partitions = slices.Compact(partitions)

	s.ends = listOffsets(ctx, conn, latestOffset, partitions...)
	answered := len(s.ends) > 0
	// A leader that is down must not make the lag, and its alert, go away.
	for _, tp := range partitions {
		if _, fresh := s.ends[tp]; !fresh {
			s.stale++
			if end, known := s.oldEnds[tp]; known {
				s.ends[tp] = end
			}
		}
	}

	looks := 0
	for _, p := range s.byUrgency() {
		for at, found := s.follow(p); found.unread && answered && looks < maxLooks; at, found = s.follow(p) {
			looks++
			if s.finds[at] = look(ctx, conn, at); s.finds[at].unread {
				break
			}
		}
	}
}

// follow returns the first place from a position on that has something to
// consume or has not been read, and keeps what it passes for the next round.
func (s *survey) follow(p group.Position) (place, find) {
	at := place{p.Partition, p.Offset}
	for at.offset < s.ends[at.TopicPartition] {
		found, known := s.finds[at]
		if !known {
			if found, known = s.oldFinds[at]; !known {
				found = find{unread: true}
			}
			s.finds[at] = found
		}
		if found.skipTo <= at.offset {
			return at, found
		}
		at.offset = found.skipTo
	}
	return at, find{written: kafka.NoTimestamp}
}

// byUrgency orders the positions whose age is unknown, since a round may not
// read them all. Subscriptions take turns. Each offers first the partitions in
// which it has not moved since the last round, then those with the most lag.
func (s *survey) byUrgency() []group.Position {
	type candidate struct {
		group.Position
		stuck, turn int
		lag         kafka.Offset
	}
	var candidates []candidate
	for _, p := range s.positions {
		if at, found := s.follow(p); found.unread {
			candidates = append(candidates, candidate{Position: p, stuck: oneIf(s.oldFinds[at].unread), lag: s.ends[p.Partition] - at.offset})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.stuck, a.stuck), cmp.Compare(b.lag, a.lag))
	})
	turns := map[subscription]int{}
	for i, c := range candidates {
		of := subscription{c.Group, c.Partition.Topic}
		candidates[i].turn = turns[of]
		turns[of]++
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.turn, b.turn) })
	ordered := make([]group.Position, len(candidates))
	for i, c := range candidates {
		ordered[i] = c.Position
	}
	return ordered
}

func (s *survey) addTo(backlogs map[subscription]backlog) {
	for _, p := range s.positions {
		end, known := s.ends[p.Partition]
		if !known {
			continue
		}
		of := subscription{p.Group, p.Partition.Topic}
		b, begun := backlogs[of]
		if !begun {
			b = backlog{subscription: of, oldest: kafka.NoTimestamp}
		}
		b.records += int64(max(end-p.Offset, 0))
		if _, found := s.follow(p); !found.unread && found.written >= 0 && (b.oldest < 0 || found.written < b.oldest) {
			b.oldest = found.written
		}
		backlogs[of] = b
	}
}

// listOffsets takes sorted partitions, and leaves out those that get no answer.
func listOffsets(ctx context.Context, conn Conn, when int64, partitions ...kafka.TopicPartition) map[kafka.TopicPartition]kafka.Offset {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = 1, int32(kafka.NoBroker)
	for i, tp := range partitions {
		if i == 0 || partitions[i-1].Topic != tp.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: int32(tp.Partition), Timestamp: when})
	}
	offsets := make(map[kafka.TopicPartition]kafka.Offset, len(partitions))
	response, err := conn.Do(ctx, request)
	if err != nil {
		return offsets
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, answer := range topic.Partitions {
			if answer.ErrorCode == 0 {
				offsets[kafka.TopicPartition{Topic: topic.Topic, Partition: kafka.PartitionID(answer.Partition)}] = kafka.Offset(answer.Offset)
			}
		}
	}
	return offsets
}

// look fetches the batch at a place. Only a reply's first batch may exceed the
// limit of one byte, so each place takes a request.
func look(ctx context.Context, conn Conn, at place) find {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(at.Partition), int64(at.offset), 1
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.MaxBytes = 10, int32(kafka.NoBroker), 1 // The first version that takes zstd.
	request.Topics = []kmsg.FetchRequestTopic{{Topic: at.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := conn.Do(ctx, request)
	if err != nil {
		return find{unread: true}
	}
	for _, topic := range response.(*kmsg.FetchResponse).Topics {
		for _, answer := range topic.Partitions {
			var batch record.Header
			switch {
			case kafka.ErrorCode(answer.ErrorCode) == kafka.OffsetOutOfRange:
				start := listOffsets(ctx, conn, earliestOffset, at.TopicPartition)[at.TopicPartition]
				return find{skipTo: start, unread: start <= at.offset}
			case batch.Parse(answer.RecordBatches) != nil:
			case batch.Has(record.Control):
				return find{skipTo: batch.Last + 1, unread: batch.Last < at.offset}
			default:
				return find{written: batch.MaxTimestamp}
			}
		}
	}
	return find{unread: true}
}
