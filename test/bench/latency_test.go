package bench_test

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"klamm/internal/record"
)

// Latency is measured at a fixed rate, from the time at which a record was due.
// A broker that stalls is thus charged for every record that it holds up.

const (
	// loneInterval leaves either broker idle between two writes. The generator spins
	// through it if it can: a virtual core's waking takes longer than an answer.
	loneInterval = 2 * time.Millisecond
	// briefSpin is for when another client needs the core.
	briefSpin = 150 * time.Microsecond
)

func measureLatency(b *testing.B, rf string, sides []*side) {
	flooded := row{"flooded", rf + "16 KB batches, with consumers reading along", flood, []figure{perCPU, rate}}
	measure(b, flowTable, sides, flooded)
	// The last side is Kafka, unless only Klamm is measured.
	topRate := func(b *testing.B) float64 {
		slowest := sides[len(sides)-1]
		if measured := findLine(flowTable, flooded.title, rate.name); measured != nil {
			top, _ := measured.summary(slowest.name)
			return top
		}
		return rate.of(flood(b, slowest, 0))
	}
	measure(b, latencyTable, sides,
		row{"lone", rf + "a lone write", loneWrites(loneInterval), []figure{median.aimingAt(1.8), tail.aimingAt(1.8)}},
		row{"end-to-end", rf + "end to end at half of Kafka's top rate", func(b *testing.B, s *side, length time.Duration) sample {
			interval := time.Duration(float64(batchOf16KB().Header().Count) / (topRate(b) / 2) * float64(time.Second))
			return endToEnd(b, s, schedule{interval: interval, each: int64(length / interval / partitions)})
		}, []figure{median, tail.aimingAt(2)}})
}

// flood has every batch due at once, and so finds the top rate.
func flood(b *testing.B, s *side, _ time.Duration) sample {
	return endToEnd(b, s, schedule{each: int64(3000 / len(s.Brokers))})
}

// sleepUntil asks the kernel, since Go's timers are only good to a millisecond.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left)))) // A signal only ends it early.
	}
}

func loneWrites(spin time.Duration) work {
	return func(b *testing.B, s *side, length time.Duration) sample {
		t := s.newTopic(b, 1, nil)
		defer t.remove(b)
		return t.writeAlone(b, length, spin)
	}
}

// writeAlone sleeps until so long before each write.
func (t topic) writeAlone(b *testing.B, length, spin time.Duration) sample {
	request := produceRequest(t.name, 0, loneRecord())
	c, frame := mustDial(b, t.leader(0)), encode(request)
	defer c.mustClose(b)
	c.block(b)
	write := func() (answered time.Time) {
		response, err := c.exchange(request, frame)
		answered = time.Now()
		require.NoError(b, err)
		require.Zero(b, response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
		return answered
	}
	write()
	return t.timed(b, func() (s sample) {
		for started := time.Now(); s.count < int64(length/loneInterval); s.count++ {
			due := started.Add(time.Duration(s.count) * loneInterval)
			sleepUntil(due.Add(-spin))
			for time.Now().Before(due) {
				continue
			}
			s.latencies = append(s.latencies, write().Sub(due))
		}
		return s
	})
}

// block has reads wait in the kernel. Go's poller would add a second thread's
// waking to every answer.
func (c *conn) block(b *testing.B) {
	socket, err := c.Conn.(*net.TCPConn).SyscallConn()
	require.NoError(b, err)
	require.NoError(b, socket.Control(func(fd uintptr) { require.NoError(b, unix.SetNonblock(int(fd), false)) }))
}

// schedule says when each batch is due. They go to the partitions in turn.
type schedule struct {
	start    time.Time
	interval time.Duration
	each     int64 // Batches for each partition.
}

func (s schedule) due(partition int32, nth int64) time.Time {
	return s.start.Add(time.Duration(nth*partitions+int64(partition)) * s.interval)
}

// endToEnd times 16 KB batches until a consumer has them.
func endToEnd(b *testing.B, s *side, plan schedule) sample {
	t, batch := s.newTopic(b, partitions, nil), batchOf16KB()
	defer t.remove(b)
	perBatch := int64(batch.Header().Count)
	before := t.write(b, batch, never, 4*partitions*int64(len(batch)+100)).count / partitions
	primePages(b, plan.each*partitions*int64(len(batch)*len(s.Brokers)))

	return s.timed(b, func() sample {
		plan.start = time.Now().Add(10 * time.Millisecond) // Time to connect.
		var producer errgroup.Group
		producer.Go(func() error { return t.writeOnSchedule(plan, batch) })
		result := inParallel(b, partitions, func(partition int32) (s sample, err error) {
			r, err := t.newReader(partition, before)
			if err != nil {
				return s, err
			}
			for err == nil && int64(len(s.latencies)) < plan.each {
				_, err = r.fetch(func(h *record.Header) {
					s.count += perBatch
					s.latencies = append(s.latencies, time.Since(plan.due(partition, (int64(h.First)-before)/perBatch)))
				})
			}
			return s, errors.Join(err, r.Close())
		})
		require.NoError(b, producer.Wait())
		return result
	})
}

// writeOnSchedule never waits for an answer before it sends.
func (t topic) writeOnSchedule(plan schedule, batch record.Batch) (err error) {
	var conns [partitions]*conn
	var frames [partitions][]byte
	var answers errgroup.Group
	for partition := range int32(partitions) {
		request := produceRequest(t.name, partition, batch)
		c, err := dial(t.leader(partition))
		if err != nil {
			return err
		}
		conns[partition], frames[partition] = c, encode(request)
		answers.Go(func() error {
			defer func() { _ = c.Close() }()
			for range plan.each {
				response, err := c.receive(request)
				if err != nil {
					return err
				}
				if code := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode; code != 0 {
					return fmt.Errorf("a write failed with code %d", code)
				}
			}
			return nil
		})
	}
	for i := int64(0); err == nil && i < plan.each*partitions; i++ {
		partition := int32(i % partitions)
		sleepUntil(plan.due(partition, i/partitions))
		_, err = conns[partition].Write(frames[partition])
	}
	return errors.Join(err, answers.Wait())
}
