package metrics

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/group"
	"klamm/internal/record"
	"klamm/internal/wire"
	"klamm/kafka"
)

// inquiry is one round's questions to one leader.
type inquiry struct {
	positions []group.Position
	// What the last round knew. It is shared, and only read.
	oldEnds  map[kafka.TopicPartition]kafka.Offset
	oldFinds map[place]find

	ends  map[kafka.TopicPartition]kafka.Offset
	finds map[place]find
	stale int
}

func newInquiry(ends map[kafka.TopicPartition]kafka.Offset, finds map[place]find) *inquiry {
	return &inquiry{oldEnds: ends, oldFinds: finds, ends: map[kafka.TopicPartition]kafka.Offset{}, finds: map[place]find{}}
}

func (q *inquiry) run(ctx context.Context, conn survey.Conn) {
	var partitions []kafka.TopicPartition
	for _, p := range q.positions {
		partitions = append(partitions, p.Partition)
	}
	slices.SortFunc(partitions, kafka.TopicPartition.Compare)
	partitions = slices.Compact(partitions)

	_ = survey.ListOffsets(ctx, conn, partitions, wire.LatestOffset, q.ends) // What it leaves out counts as stale.
	answered := len(q.ends) > 0
	// A leader that is down must not make the lag, and its alert, go away.
	for _, tp := range partitions {
		if _, fresh := q.ends[tp]; !fresh {
			q.stale++
			if end, known := q.oldEnds[tp]; known {
				q.ends[tp] = end
			}
		}
	}

	looks := 0
	for _, p := range q.byUrgency() {
		for at, found := q.follow(p); found.unread && answered && looks < maxLooks; at, found = q.follow(p) {
			looks++
			if q.finds[at] = look(ctx, conn, at); q.finds[at].unread {
				break
			}
		}
	}
}

// follow returns the first place from a position on that has something to
// consume or has not been read, and keeps what it passes for the next round.
func (q *inquiry) follow(p group.Position) (place, find) {
	at := place{p.Partition, p.Offset}
	for at.offset < q.ends[at.TopicPartition] {
		found, known := q.finds[at]
		if !known {
			if found, known = q.oldFinds[at]; !known {
				found = find{unread: true}
			}
			q.finds[at] = found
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
func (q *inquiry) byUrgency() []group.Position {
	type candidate struct {
		group.Position
		stuck, turn int
		lag         kafka.Offset
	}
	var candidates []candidate
	for _, p := range q.positions {
		if at, found := q.follow(p); found.unread {
			candidates = append(candidates, candidate{Position: p, stuck: oneIf(q.oldFinds[at].unread), lag: q.ends[p.Partition] - at.offset})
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

func (q *inquiry) addTo(backlogs map[subscription]backlog) {
	for _, p := range q.positions {
		end, known := q.ends[p.Partition]
		if !known {
			continue
		}
		of := subscription{p.Group, p.Partition.Topic}
		b, begun := backlogs[of]
		if !begun {
			b = backlog{subscription: of, oldest: kafka.NoTimestamp}
		}
		b.records += int64(max(end-p.Offset, 0))
		if _, found := q.follow(p); !found.unread && found.written >= 0 && (b.oldest < 0 || found.written < b.oldest) {
			b.oldest = found.written
		}
		backlogs[of] = b
	}
}

// look fetches the batch at a place. Only a reply's first batch may exceed the
// limit of one byte, so each place takes a request.
func look(ctx context.Context, conn survey.Conn, at place) find {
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
				starts := map[kafka.TopicPartition]kafka.Offset{}
				_ = survey.ListOffsets(ctx, conn, []kafka.TopicPartition{at.TopicPartition}, wire.EarliestOffset, starts) // Or the place stays unread.
				start := starts[at.TopicPartition]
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
