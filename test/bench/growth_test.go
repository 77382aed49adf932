package bench_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"klamm/internal/record"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// BenchmarkGrowth gives one Klamm broker a job, and another ten times that job.
// A ratio of 1 means that the cost of a unit of work stayed the same.
func BenchmarkGrowth(b *testing.B) {
	zooKeeper := zktest.Start(b)
	scale := func(name string, run func(b *testing.B, s *side, times int32) func(report reporter)) {
		b.Run(name, func(b *testing.B) {
			columns, turns := []string{growthTable.other, growthTable.subject}, []func(reporter){}
			for _, times := range []int32{1, 10} {
				s := newSide(b, zooKeeper, harness.Klamm, 1, nil).start(b)
				defer s.discard(b)
				turns = append(turns, run(b, s, times))
			}
			for range *rounds {
				for i, turn := range turns {
					turn(func(title string, result sample, figures ...figure) {
						note(growthTable, title, columns[i], result, figures...)
					})
				}
			}
		})
	}
	scale("partitions", manyPartitions)
	scale("connections", manyConnections)
	scale("log", longLog)
}

// perUnit divides a figure that should grow with the job by the job's size.
func (f figure) perUnit(unit string, times int32) figure {
	whole := f.of
	f.name, f.of = f.name+" for each "+unit, func(s sample) float64 { return whole(s) / float64(times) }
	return f
}

func manyPartitions(b *testing.B, s *side, times int32) func(reporter) {
	const title = "10,000 and 1,000 partitions: "
	count, batch := 1000*times, loneRecord()
	return func(report reporter) {
		t, created := s.createWide(b, s.nextTopicName(), count)
		defer t.remove(b)
		report(title+"creating them", created, seconds.perUnit("1,000", times))
		frames := make([][]byte, count)
		for partition := range count {
			frames[partition] = encode(produceRequest(t.name, partition, batch))
		}
		t.writeToEach(b, count)
		written := s.timed(b, func() sample {
			deadline := time.Now().Add(*roundTime)
			return inParallel(b, partitions, func(next int32) (sample, error) {
				return pump(t.leader(0), 1, func(now time.Time) []byte {
					if next += partitions; now.After(deadline) {
						return nil
					}
					return frames[next%count]
				})
			})
		})
		t.requireStored(b, int64(count)+written.count)
		report(title+"lone records to each in turn", written, perCPU, resident.perUnit("1,000", times))
	}
}

func manyConnections(b *testing.B, s *side, times int32) func(reporter) {
	return func(report reporter) {
		t := s.newTopic(b, partitions, nil)
		defer t.remove(b)
		written := s.timed(b, func() sample {
			deadline := time.Now().Add(*roundTime)
			return inParallel(b, 100*times, func(i int32) (sample, error) {
				return t.pumpUntil(i%partitions, loneRecord(), deadline, roundBytes)
			})
		})
		t.requireStored(b, written.count)
		report("1,000 and 100 connections: lone records", written, perCPU, resident.perUnit("100", times))
	}
}

func longLog(b *testing.B, s *side, times int32) func(reporter) {
	const title = "10 and 1 GB of log: "
	t, batch := s.newTopic(b, partitions, map[string]string{"segment.bytes": fmt.Sprint(128 << 20)}), batchOf16KB()
	records := t.write(b, batch, never, 1e9*int64(times)).count
	return func(report reporter) {
		s.Brokers[0].Shutdown(b)
		report(title+"a start", t.timeStart(b, records), seconds, resident)
		report(title+"fetches from all over it", t.readAllOver(b, records/partitions, int64(batch.Header().Count)), mbPerCPU)
	}
}

// readAllOver fetches from a different batch each time, in an order that no cache can follow.
func (t topic) readAllOver(b *testing.B, end, perBatch int64) sample {
	const largePrime = 1_000_003
	return t.timed(b, func() sample {
		deadline := time.Now().Add(*roundTime)
		return inParallel(b, partitions, func(partition int32) (s sample, err error) {
			r, err := t.newReader(partition, 0)
			if err != nil {
				return s, err
			}
			for i := int64(0); err == nil && time.Now().Before(deadline); i++ {
				r.asked.FetchOffset = i * largePrime % (end / perBatch) * perBatch
				_, err = r.fetch(func(h *record.Header) { s.bytes += int64(h.Size) })
			}
			return s, errors.Join(err, r.Close())
		})
	})
}

// BenchmarkColdReader has a consumer read old data from the disk, as fast as it
// can, while a producer writes at a fixed rate.
func BenchmarkColdReader(b *testing.B) {
	const title = "A reader of evicted data, to a producer's latency"
	s := newSide(b, zktest.Start(b), harness.Klamm, 1, nil).start(b)
	old := s.newTopic(b, partitions, nil)
	end := old.write(b, batchOf16KB(), never, 6e9).count / partitions
	for range *rounds {
		old.evict(b)
		note(costTable, title, costTable.other, loneWrites(briefSpin)(b, s, *roundTime), median, tail.aimingAt(0.5))

		fresh := s.newTopic(b, 1, nil)
		var consumer errgroup.Group
		deadline := time.Now().Add(*roundTime)
		consumer.Go(func() error { return old.readOnce(end, deadline) })
		note(costTable, title, costTable.subject, fresh.writeAlone(b, *roundTime, briefSpin), median, tail.aimingAt(0.5))
		require.NoError(b, consumer.Wait())
		fresh.remove(b)
	}
}

// readOnce goes through the partitions one after another, until the deadline.
func (t topic) readOnce(end int64, deadline time.Time) error {
	for partition := range int32(partitions) {
		r, err := t.newReader(partition, 0)
		if err != nil {
			return err
		}
		for err == nil && r.asked.FetchOffset < end && time.Now().Before(deadline) {
			_, err = r.fetch(func(*record.Header) {})
		}
		if err = errors.Join(err, r.Close()); err != nil || r.asked.FetchOffset < end {
			return err
		}
	}
	return errors.New("the reader ran out of old data; shorten -round")
}

// evict drops the topic's files from the page cache.
func (t topic) evict(b *testing.B) {
	paths, err := filepath.Glob(filepath.Join(t.Brokers[0].Dir, t.name+"-*", "*"))
	require.NoError(b, err)
	for _, path := range paths {
		file, err := os.Open(path)
		require.NoError(b, err)
		require.NoError(b, errors.Join(file.Sync(), file.Close()))
		harness.Program("dd", "if="+path, "iflag=nocache", "count=0").Run(b)
	}
}
