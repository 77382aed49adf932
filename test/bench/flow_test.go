package bench_test

import (
	"testing"
	"time"

	"klamm/internal/record"
)

// roundBytes bounds what a round puts on all disks together, so that it stays
// in the page cache and the disk's speed is not what is measured.
const roundBytes = 1500 << 20

var never = time.Now().Add(24 * time.Hour)

func loneRecord() record.Batch   { return plainBatch(1, 100) }
func batchOf16KB() record.Batch  { return plainBatch(148, 100) }
func batchOf512KB() record.Batch { return plainBatch(504, 1024) }

// retentionRunning makes both brokers look for old segments during a round.
var retentionRunning = map[string]string{"log.retention.check.interval.ms": "1000"}

// flowGoals are the advantages aimed at, for each CPU-second.
type flowGoals struct{ single, batched, bulk float64 }

func BenchmarkRF1(b *testing.B) {
	sides := startSides(b, 1, retentionRunning)
	measureWrites(b, "RF 1, ", sides, flowGoals{single: 5, batched: 3, bulk: 2})
	measure(b, flowTable, sides, row{"read", "RF 1, reading back in 1 MB fetches", reading, []figure{mbPerCPU.aimingAt(1.5), megabytes.aimingAt(1)}})
	measureLimit(b, "read", "RF 1, reading back in 1 MB fetches", sides, reading, bareReading)
}

func BenchmarkRF3(b *testing.B) {
	sides := startSides(b, 3, retentionRunning)
	measureWrites(b, "RF 3, ", sides, flowGoals{single: 10, batched: 5, bulk: 3})
	measure(b, requestTable, sides,
		row{"commits", "Offset commits, RF 3", commitOffsets, []figure{perCPU, rate}},
		row{"transactions", "Transactions, RF 3", runTransactions, []figure{perCPU, rate}})
	measureMoves(b, sides)
}

func measureWrites(b *testing.B, rf string, sides []*side, goals flowGoals) {
	bulk := rf + "1 KB records in 512 KB batches"
	measure(b, flowTable, sides,
		row{"single", rf + "one 100 B record a request", writing(loneRecord()), []figure{perCPU.aimingAt(goals.single), rate.aimingAt(1.5)}},
		row{"batched", rf + "100 B records in 16 KB batches", writing(batchOf16KB()), []figure{perCPU.aimingAt(goals.batched), rate.aimingAt(1.5), resident.aimingAt(10)}},
		row{"bulk", bulk, writing(batchOf512KB()), []figure{mbPerCPU.aimingAt(goals.bulk), megabytes.aimingAt(1.5)}})
	measureLimit(b, "bulk", bulk, sides, writing(batchOf512KB()), bareWriting(batchOf512KB()))
	measureLatency(b, rf, sides)
	measureJavaClients(b, rf, sides)
}

func writing(batch record.Batch) work { return writingTo(nil, batch) }

func writingTo(settings map[string]string, batch record.Batch) work {
	return func(b *testing.B, s *side, length time.Duration) sample {
		t := s.newTopic(b, partitions, settings)
		defer t.remove(b)
		t.awaitServed(b, partitions, len(s.Brokers))
		// Followers can take a fetch's wait to start on a new topic.
		first := t.write(b, batch, never, 4*partitions*int64(len(batch)+100))
		primePages(b, min(roundBytes, 200_000*int64(len(batch))))
		result := s.timed(b, func() sample { return t.write(b, batch, time.Now().Add(length), roundBytes/int64(len(s.Brokers))) })
		t.requireStored(b, first.count+result.count)
		return result
	}
}

// readBytes is the size of the topic that is read over and over.
const readBytes = 120 << 20

func reading(b *testing.B, s *side, length time.Duration) sample {
	t := s.newTopic(b, partitions, nil)
	defer t.remove(b)
	t.write(b, batchOf16KB(), never, readBytes)
	return s.timed(b, func() sample {
		deadline := time.Now().Add(length)
		return inParallel(b, partitions, func(partition int32) (sample, error) { return t.read(partition, deadline) })
	})
}
