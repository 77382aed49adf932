package bench_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/coordrecord"
	"klamm/kafka"
	"klamm/test/harness"
)

func measureMoves(b *testing.B, sides []*side) {
	b.Run("load", func(b *testing.B) {
		for _, s := range sides {
			size := fillOffsetsPartition(b, s)
			for round := range len(s.Brokers) + *rounds {
				// Each broker loads once before any is timed.
				if result := moveCoordinator(b, s, size); round >= len(s.Brokers) {
					note(choreTable, "A new coordinator loads a million offsets", s.name, result, seconds, cpuSeconds)
				}
			}
		}
	})
	b.Run("throttle", func(b *testing.B) {
		for _, s := range sides {
			note(choreTable, "A move of 200 MB, throttled to 20 MB/s", s.name, throttledMove(b, s), megabytes, cpuSeconds)
		}
	})
}

// lastGroup hashes to partition 0 of 8, and has the last offsets in it.
const lastGroup = "h"

func fillOffsetsPartition(b *testing.B, s *side) (size int64) {
	const groups, offsetsEach = 1000, 1000
	s.Admin(b).FindGroupCoordinators(harness.Context(b), lastGroup) // This creates the topic.
	leader := s.Brokers[s.AwaitInSync(b, kafka.OffsetsTopic)[0].Leader]
	value := coordrecord.CommittedOffset{Offset: 7, CommitTime: kafka.TimestampOf(time.Now()), ExpireTime: kafka.NoTimestamp}.Encode()
	left := groups
	written, err := pump(leader, offsetsEach, func(time.Time) []byte {
		if left--; left < 0 {
			return nil
		}
		group := strings.TrimSuffix(fmt.Sprint(lastGroup, "-", left), "-0")
		return encode(produceRequest(kafka.OffsetsTopic, 0, buildBatch(offsetsEach, func(i int) ([]byte, []byte) {
			return coordrecord.OffsetsKey{Group: group, Partition: kafka.TopicPartition{Topic: "orders", Partition: kafka.PartitionID(i)}}.Encode(), value
		})))
	})
	require.NoError(b, err)
	return written.bytes
}

// moveCoordinator times an election of the next replica, up to its first answer.
func moveCoordinator(b *testing.B, s *side, size int64) sample {
	ctx, admin := harness.Context(b), s.Admin(b)
	replicas := s.AwaitInSync(b, kafka.OffsetsTopic)[0].Replicas
	replicas = append(replicas[1:], replicas[0])
	moved, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{kafka.OffsetsTopic: {0: replicas}})
	require.NoError(b, cmp.Or(err, moved.Error()))
	s.AwaitPartitions(b, kafka.OffsetsTopic, "the new order", func(p harness.Partition) bool { return p.Partition != 0 || slices.Equal(p.Replicas, replicas) })

	c := mustDial(b, s.Brokers[replicas[0]])
	defer c.mustClose(b)
	request := &kmsg.OffsetFetchRequest{Version: 7, Group: lastGroup, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{999}}}}
	return s.timed(b, func() sample {
		_, err := admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{kafka.OffsetsTopic: {0: {}}})
		require.NoError(b, err)
		poll(b, func() bool {
			response, err := c.exchange(request, encode(request))
			require.NoError(b, err)
			fetched := response.(*kmsg.OffsetFetchResponse)
			return fetched.ErrorCode == 0 && fetched.Topics[0].Partitions[0].Offset == 7
		})
		return sample{bytes: size}
	})
}

// throttledMove copies a topic that one broker holds to another.
func throttledMove(b *testing.B, s *side) sample {
	const size, bytesPerSecond = 200e6, 20e6
	t := topic{s, "moved"}
	s.CreateTopic(b, t.name, nil, slices.Repeat([][]int32{{0}}, partitions)...)
	defer t.remove(b)
	source := topic{&side{Cluster: &harness.Cluster{Brokers: s.Brokers[:1]}}, t.name}
	written := source.write(b, plainBatch(64, 1024), never, size)

	var moves []string
	for partition := range partitions {
		moves = append(moves, fmt.Sprintf(`{"topic":%q,"partition":%d,"replicas":[1]}`, t.name, partition))
	}
	plan := filepath.Join(b.TempDir(), "plan.json")
	require.NoError(b, os.WriteFile(plan, []byte(`{"version":1,"partitions":[`+strings.Join(moves, ",")+`]}`), 0o600))
	reassign := []string{"--bootstrap-server", s.Bootstrap(), "--reassignment-json-file", plan}
	harness.Script(b, "kafka-reassign-partitions.sh", append(reassign, "--execute", "--throttle", strconv.Itoa(bytesPerSecond))...).Run(b)
	defer harness.Script(b, "kafka-reassign-partitions.sh", append(reassign, "--verify")...).Run(b)

	client := s.Client(b)
	return s.timed(b, func() sample {
		poll(b, func() bool {
			running, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(b.Context(), client)
			require.NoError(b, err)
			return running.ErrorCode == 0 && len(running.Topics) == 0
		})
		return sample{bytes: written.bytes}
	})
}
