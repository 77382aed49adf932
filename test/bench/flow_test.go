package bench_test

import (
	"fmt"
	"testing"
	"time"

	"klamm/internal/record"
)

// roundBytes bounds what a round puts on all disks together, so that it stays
// in the page cache and the disk's speed is not what is measured.
const roundBytes = 1500 << 20

var never = time.Now().Add(24 * time.Hour)

func batchOf16KB() record.Batch { return plainBatch(148, 100) }

func BenchmarkRF1(b *testing.B) { measureFlow(b, startSides(b, 1, nil)) }

func BenchmarkRF3(b *testing.B) {
	sides := startSides(b, 3, nil)
	measureFlow(b, sides)
	measure(b, requestTable, sides, []row{
		{"commits", "Offset commits, RF 3", commitOffsets},
		{"transactions", "Transactions, RF 3", runTransactions},
	})
	measureMoves(b, sides)
}

func measureFlow(b *testing.B, sides []*side) {
	rf := fmt.Sprintf("RF %d, ", len(sides[0].Brokers))
	measure(b, flowTable, sides, []row{
		{"batched", rf + "100 B records in 16 KB batches", writing(batchOf16KB())},
		{"single", rf + "one 100 B record a request", writing(plainBatch(1, 100))},
		{"bulk", rf + "1 KB records in 512 KB batches", writing(plainBatch(504, 1024))},
		{"read", rf + "reading back in 1 MB fetches", reading},
	})
}

func writing(batch record.Batch) func(*testing.B, *side, time.Duration) sample {
	return func(b *testing.B, s *side, length time.Duration) sample {
		t := s.newTopic(b, partitions, nil)
		defer t.remove(b)
		// Followers can take a fetch's wait to start on a new topic.
		first := t.write(b, batch, never, 4*partitions*int64(len(batch)+100))
		primePages(b, min(roundBytes, 200_000*int64(len(batch))))
		result := s.timed(b, func() sample { return t.write(b, batch, time.Now().Add(length), roundBytes/int64(len(s.Brokers))) })
		t.requireStored(b, first.count+result.count)
		return result
	}
}

func reading(b *testing.B, s *side, length time.Duration) sample {
	t := s.newTopic(b, partitions, nil)
	defer t.remove(b)
	t.write(b, batchOf16KB(), never, 120<<20/int64(len(s.Brokers)))
	return s.timed(b, func() sample {
		deadline := time.Now().Add(length)
		return inParallel(b, partitions, func(partition int32) (sample, error) { return t.read(partition, deadline) })
	})
}
