package verification

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

func batch(first kafka.Offset, values ...string) []byte {
	var b recordtest.Batch
	for _, value := range values {
		b.Records = append(b.Records, recordtest.Record{Value: value})
	}
	encoded := b.Bytes()
	record.Batch(encoded).Stamp(first, 0)
	return encoded
}

func TestCompare(t *testing.T) {
	head, tail := batch(0, "a", "b"), batch(2, "c")
	rotten := slices.Clone(tail)
	rotten[len(rotten)-2] ^= 1
	for name, c := range map[string]struct {
		secondTail []byte
		difference string
		aligned    bool
		next       kafka.Offset
	}{
		"equal":         {tail, "", true, 3},
		"behind":        {nil, "", true, 2},
		"cut short":     {tail[:len(tail)-1], "", true, 2},
		"other content": {batch(2, "x"), "partition t-0 has unmatched checksum at offset 2; replica 1's checksum ", true, 3},
		"other offsets": {batch(2, "c", "d"), "partition t-0: replica 1's offset 2 doesn't match replica 2's offset 3", false, 2},
		"rotten":        {rotten, "partition t-0: replica 2's batch at offset 2 is damaged", true, 3},
	} {
		t.Run(name, func(t *testing.T) {
			p := partition{name: kafka.TopicPartition{Topic: "t"}, replicas: []kafka.BrokerID{1, 2}}
			differences, aligned := p.compare(copies{
				1: {HighWatermark: 3, RecordBatches: slices.Concat(head, tail)},
				2: {HighWatermark: 2, RecordBatches: slices.Concat(head, c.secondTail)},
			})
			require.Equal(t, c.aligned, aligned)
			require.Equal(t, []kafka.Offset{c.next, 3 - c.next}, []kafka.Offset{p.next, p.lag})
			if c.difference == "" {
				require.Empty(t, differences)
			} else {
				require.Len(t, differences, 1)
				require.Contains(t, differences[0], c.difference)
			}
		})
	}
}
