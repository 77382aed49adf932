package bench_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// BenchmarkWatched compares a broker whose console is open and whose metrics are
// scraped with one whose HTTP listener is off. The difference is small, so it
// takes three times the rounds.
func BenchmarkWatched(b *testing.B) {
	zooKeeper, load := zktest.Start(b), writing(loneRecord())
	plain := newSide(b, zooKeeper, harness.Klamm, 1, map[string]string{"klamm.http.listener": "off"}).start(b)
	watched := newSide(b, zooKeeper, harness.Klamm, 1, nil).start(b)
	const title = "Metrics scraped and the console open, each second; lone records"
	figures, url := []figure{perCPU.aimingAt(0.97), rate.aimingAt(0.97)}, watched.Brokers[0].URL(b)
	for range 3 * *rounds {
		note(costTable, title, costTable.other, load(b, plain, *roundTime), figures...)
		ctx, stop := context.WithCancel(b.Context())
		var watcher errgroup.Group
		watcher.Go(func() error { return watch(ctx, url) })
		note(costTable, title, costTable.subject, load(b, watched, *roundTime), figures...)
		stop()
		require.NoError(b, watcher.Wait())
	}
}

// watch asks for what Prometheus and an open console do, and more often than either.
func watch(ctx context.Context, url string) error {
	for pace := time.Tick(time.Second); ; {
		for _, path := range []string{"/metrics", "/api/status", "/api/overview", "/api/map"} {
			response, err := http.Get(url + path)
			if err != nil {
				return err
			}
			_, _ = io.Copy(io.Discard, response.Body)
			if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s gave %s: %w", path, response.Status, err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-pace:
		}
	}
}

var insideTable = table{heading: "Inside three brokers at RF 3", subject: "Klamm"}

// BenchmarkInside counts what the steady paths allocate, and prints which locks
// they wait for. The brokers get more threads than there are cores, so that
// requests overlap as they would on a larger machine.
func BenchmarkInside(b *testing.B) {
	b.Setenv("GOMAXPROCS", "8")
	s := newSide(b, zktest.Start(b), harness.Klamm, 3, map[string]string{"klamm.http.pprof.enable": "true"}).start(b)
	t := s.newTopic(b, partitions, nil)
	t.write(b, batchOf16KB(), never, readBytes)
	report := func(title, unit string, per int64, work func(deadline time.Time) sample) {
		for range *rounds {
			before := s.allocations(b)
			result := work(time.Now().Add(*roundTime))
			made := s.allocations(b) - before
			note(insideTable, title, s.name, result, figure{name: "allocations for each " + unit, of: func(s sample) float64 {
				return made * float64(per) / float64(s.count)
			}})
		}
	}
	report("Reading back", "MB", fetchBytes/110, func(deadline time.Time) sample {
		return inParallel(b, partitions, func(partition int32) (sample, error) { return t.read(partition, deadline) })
	})
	report("One record a request, with the followers' fetches", "request", 1, func(deadline time.Time) sample {
		return t.write(b, loneRecord(), deadline, roundBytes)
	})
	report("16 KB batches, with the followers' fetches", "request", int64(batchOf16KB().Header().Count), func(deadline time.Time) sample {
		return t.write(b, batchOf16KB(), deadline, roundBytes/15)
	})
	b.Setenv("PPROF_TMPDIR", b.TempDir())
	fmt.Print(harness.Program("go", "tool", "pprof", "-top", "-nodecount", "12", "-show", "^klamm/", s.Brokers[0].URL(b)+"/debug/pprof/mutex").Run(b))
}

var mallocs = regexp.MustCompile(`(?m)^go_memstats_mallocs_total (\S+)$`)

func (s *side) allocations(b *testing.B) (total float64) {
	for _, broker := range s.Brokers {
		_, metrics := broker.Get(b, "/metrics")
		count, err := strconv.ParseFloat(mallocs.FindStringSubmatch(metrics)[1], 64)
		require.NoError(b, err)
		total += count
	}
	return total
}
