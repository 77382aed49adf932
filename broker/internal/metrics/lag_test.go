package metrics

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/group"
	"klamm/broker/internal/metadata"
	"klamm/internal/record"
	"klamm/kafka"
)

const logEnd = 10_000

// leader has the same log in every partition: the record at each offset has that for its timestamp.
type leader struct {
	down    bool
	fetches int
}

func (*leader) Close() error { return nil }

func (l *leader) Do(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	if l.down {
		return nil, errors.New("connection refused")
	}
	if fetch, ok := request.(*kmsg.FetchRequest); ok {
		l.fetches++
		at := fetch.Topics[0].Partitions[0].FetchOffset
		var builder record.Builder
		builder.Start(record.Header{First: kafka.Offset(at), Last: kafka.Offset(at)})
		builder.Add(&record.Record{Offset: kafka.Offset(at), Timestamp: kafka.Timestamp(at)})
		batch := builder.Finish(record.Levels{})
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: batch}}}}}, nil
	}
	ends := kmsg.ListOffsetsResponseTopic{Topic: "t"}
	for _, asked := range request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions {
		ends.Partitions = append(ends.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: asked.Partition, Offset: logEnd})
	}
	return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{ends}}, nil
}

func lagOver(l *leader, partitions int32, positions *[]group.Position) *Lag {
	topic := kmsg.UpdateMetadataRequestTopicState{Topic: "t"}
	for id := range partitions {
		topic.PartitionStates = append(topic.PartitionStates, kmsg.UpdateMetadataRequestTopicPartition{Partition: id})
	}
	cluster := metadata.NewCache()
	cluster.Update(&kmsg.UpdateMetadataRequest{Version: 8, TopicStates: []kmsg.UpdateMetadataRequestTopicState{topic}})
	return NewLag(cluster, func() []group.Position { return *positions }, func(kafka.BrokerID) survey.Conn { return l })
}

func position(of group.ID, partition int, offset kafka.Offset) group.Position {
	return group.Position{Group: of, Partition: kafka.TopicPartition{Topic: "t", Partition: kafka.PartitionID(partition)}, Offset: offset}
}

func TestABusyGroupHidesNeitherAQuietOneNorItsOwnStalledPartition(t *testing.T) {
	const busy = 3 * maxLooks
	var positions []group.Position
	l := &leader{}
	lag := lagOver(l, busy+1, &positions)
	round := func(offset kafka.Offset) *lagReport {
		positions = []group.Position{position("quiet", 0, logEnd-1), position("busy", busy, logEnd-2)}
		for partition := range busy {
			positions = append(positions, position("busy", partition, offset))
		}
		return lag.round(t.Context())
	}
	stalled := place{position("busy", busy, 0).Partition, logEnd - 2}

	require.Equal(t, []backlog{
		{subscription{"busy", "t"}, busy*(logEnd-100) + 2, 100}, {subscription{"quiet", "t"}, 1, logEnd - 1},
	}, round(100).backlogs)
	require.Equal(t, maxLooks, l.fetches)
	require.True(t, lag.finds[stalled].unread)

	round(200)
	require.Equal(t, find{written: logEnd - 2}, lag.finds[stalled])
}

func TestLagOutlivesItsLeaderAndIsReadOnce(t *testing.T) {
	positions, l := []group.Position{position("g", 0, 7), position("g", 1, 0)}, &leader{}
	lag := lagOver(l, 1, &positions) // Partition 1 does not exist.
	want := []backlog{{subscription{"g", "t"}, logEnd - 7, 7}}
	require.Equal(t, &lagReport{backlogs: want}, lag.round(t.Context()))
	require.Equal(t, &lagReport{backlogs: want}, lag.round(t.Context()))
	require.Equal(t, 1, l.fetches)
	l.down = true
	require.Equal(t, &lagReport{backlogs: want, stale: 1}, lag.round(t.Context()))
}

func TestOnlyTheFurthestBehindAreShown(t *testing.T) {
	var positions []group.Position
	for i := range maxLagSeries + 5 {
		positions = append(positions, position(group.ID(strconv.Itoa(i)), 0, kafka.Offset(i)))
	}
	report := lagOver(&leader{}, 1, &positions).round(t.Context())
	require.Equal(t, 5, report.omitted)
	require.EqualValues(t, logEnd-maxLagSeries+1, report.backlogs[maxLagSeries-1].records)
}
