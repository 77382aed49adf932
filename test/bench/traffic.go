package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"klamm/test/harness"
)

// workload is a kind of traffic. Each partition has its own connection.
type workload struct {
	name               string
	valueSize, records int // Of one batch.
	partitions, window int
	readBack           bool
}

var (
	batched = workload{name: "batched", valueSize: 100, records: 148, partitions: 6, window: 5}
	bulk    = workload{name: "bulk", valueSize: 1000, records: 512, partitions: 6, window: 5}

	workloads = []workload{
		{name: "single", valueSize: 100, records: 1, partitions: 6, window: 5},
		batched,
		bulk,
		{name: "lone", valueSize: 100, records: 1, partitions: 1, window: 1},
		{name: "read", valueSize: 100, records: 148, partitions: 6, window: 5, readBack: true},
	}
	replicationFactors = []int{1, 3}
)

const (
	// roundBytes ends a round early, before the kernel starts to write its pages
	// out and the disk is what gets measured.
	roundBytes = 1800 * megabyte
	readBytes  = 200 * megabyte
)

func (w workload) rowName(factor int) string { return fmt.Sprintf("rf%d-%s", factor, w.name) }

// onEach runs work on all the partitions at once, and adds up what it did.
func onEach(t *scope, partitions []*partition, work func(*partition) (tally, error)) (total tally) {
	var group errgroup.Group
	tallies := make([]tally, len(partitions))
	for i, p := range partitions {
		group.Go(func() (err error) {
			tallies[i], err = work(p)
			return err
		})
	}
	require.NoError(t, group.Wait())
	for _, done := range tallies {
		total = tally{total.records + done.records, total.bytes + done.bytes, append(total.latencies, done.latencies...)}
	}
	return total
}

// fill writes until the partitions have got size bytes in all, or for limit.
func (w workload) fill(t *scope, partitions []*partition, size float64, limit time.Duration) tally {
	batch := newBatch(w.records, w.valueSize, nil)
	deadline, left := time.Now().Add(limit), atomic.Int64{}
	left.Store(int64(size))
	return onEach(t, partitions, func(p *partition) (tally, error) {
		request := p.prepare(batch)
		return p.produce(w.window, func() *write {
			if left.Add(-request.bytes) < 0 || time.Now().After(deadline) {
				return nil
			}
			return request
		})
	})
}

func (b *bench) measureTraffic(t *scope, factor int) {
	wanted := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !b.wantsAny(w.rowName(factor)) })
	if len(wanted) == 0 {
		return
	}
	sides := b.startSides(t, factor, nil)
	for _, s := range sides {
		if s.kind == harness.Java {
			b.warm(t, s, wanted, b.warmUp*time.Duration(min(factor, 2)))
		}
	}
	results := &table{
		title:   fmt.Sprintf("Traffic at RF %d with acks=all. CPU is that of all brokers; memory is one broker's.", factor),
		columns: []string{"Records/s", "MB/s", "p50 µs", "p99 µs", "CPU-seconds", "Records per CPU-second", "Resident MB"},
	}
	for _, w := range wanted {
		// No request costs under a microsecond, which bounds what a round can write.
		size := min(roundBytes, float64(factor*w.records*(w.valueSize+headerSize))*b.duration.Seconds()*1e6)
		b.measure(t, results, w.rowName(factor), sides, b.rounds, func(t *scope, s side) sample {
			return b.trafficRound(t, s, w, size, true)
		})
	}
}

// warm gives the JVM's compilers every path that will be measured. The log of its
// rates shows whether they have levelled out.
func (b *bench) warm(t *scope, s side, wanted []workload, length time.Duration) {
	for start, i := time.Now(), 0; time.Since(start) < length; i++ {
		t.within(func(t *scope) {
			w := wanted[i%len(wanted)]
			log.Printf("warming up, %s: %s", w.rowName(len(s.Brokers)), b.trafficRound(t, s, w, roundBytes/2, false))
		})
	}
}

// trafficRound runs w on a new topic, and puts at most size bytes on the disks.
func (b *bench) trafficRound(t *scope, s side, w workload, size float64, measured bool) sample {
	factor := len(s.Brokers)
	partitions := s.createTopic(t, w.partitions, factor, map[string]string{"min.insync.replicas": fmt.Sprint(min(factor, 2))})
	// A first write is acknowledged only once the followers have begun to fetch.
	for _, p := range partitions {
		w.fill(t, []*partition{p}, float64(w.records*w.valueSize+headerSize)*1.2, stuck)
	}
	if w.readBack {
		w.fill(t, partitions, readBytes*b.scale, stuck)
	} else if measured {
		primePageCache(t, int64(size))
	}

	var done tally
	cpu, start := s.cpuSeconds(t), time.Now()
	if w.readBack {
		done = onEach(t, partitions, func(p *partition) (tally, error) { return p.consume(start.Add(b.duration)) })
	} else {
		done = w.fill(t, partitions, size/float64(factor), b.duration)
	}
	seconds := time.Since(start).Seconds()
	cpu, resident := s.cpuSeconds(t)-cpu, s.residentMB(t)

	onEach(t, partitions, func(p *partition) (tally, error) { return tally{}, cmp.Or(p.checkEnd(), p.checkCount(p.end)) })
	s.deleteTopic(t, partitions[0].topic)
	slices.Sort(done.latencies)
	percentile := func(n int) float64 { return done.latencies[len(done.latencies)*n/100].Seconds() * 1e6 }
	records := float64(done.records)
	return sample{records / seconds, float64(done.bytes) / megabyte / seconds, percentile(50), percentile(99), cpu, records / cpu, resident}
}
