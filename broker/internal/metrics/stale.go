package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
)

// diskPatience is well inside the ten seconds that Prometheus gives a scrape.
const diskPatience = 3 * time.Second

var stalePart = gauge("klamm_metrics_stale", "1 if this part did not answer in time, as when a disk hangs, and shows its last values.", "part")

// behindDisk wraps a collector that calls a disk, or takes a lock that is held
// across such a call. A hung disk is when metrics are needed most, so a scrape
// soon makes do with the last values, and only one goroutine is left waiting.
func behindDisk(part string, collect collector) collector {
	var running singleflight.Group
	var latest atomic.Pointer[[]prometheus.Metric]
	latest.Store(new([]prometheus.Metric))
	refresh := func() (any, error) {
		out := make(chan prometheus.Metric)
		go func() {
			defer close(out)
			collect(out)
		}()
		var samples []prometheus.Metric
		for sample := range out {
			samples = append(samples, sample)
		}
		latest.Store(&samples)
		return nil, nil
	}
	return func(s scrape) {
		select {
		case <-running.DoChan(part, refresh):
			put(s, stalePart, 0, part)
		case <-time.After(diskPatience):
			put(s, stalePart, 1, part)
		}
		for _, sample := range *latest.Load() {
			s <- sample
		}
	}
}
