// Package metrics shows a broker to Prometheus. The other parts know nothing of
// it: they keep plain counters, or have a Stats method, and a scrape reads
// those. So a request pays for a few additions, and gauges cost nothing until
// somebody asks.
//
// To add a metric, declare it with gauge, counter or histogram, give it a value
// in a function that Handler lists, and add its row to docs/monitoring.md. A
// label must have a bounded set of values.
package metrics

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"go.uber.org/zap"

	"klamm/broker/internal/api"
	"klamm/broker/internal/node"
	"klamm/internal/tally"
	"klamm/kafka"
)

// A scrape visits every partition, so their number and time are bounded.
const (
	maxScrapes    = 4
	scrapeTimeout = 30 * time.Second
)

// Sources are the parts that a scrape reads.
type Sources struct {
	*node.Node
	Self        kafka.BrokerID
	API         *api.Server
	Events      *Events
	Lag         *Lag
	Connections func() int

	FailedHandshakes func() uint64
}

// Handler returns the handler of /metrics. It leaves out the series of topics
// and groups that the scraper may not describe.
func Handler(sources Sources, logger *zap.Logger) func(w http.ResponseWriter, r *http.Request, may Rights) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		// These run side by side.
		collector(sources.requests), collector(sources.security), collector(sources.access), collector(sources.cluster), collector(sources.zooKeeper),
		collector(sources.cleaner), collector(sources.Lag.collect),
		behindDisk("storage", (&storage{Sources: sources}).collect), behindDisk("tiering", sources.tiering),
		behindDisk("groups", sources.groups), behindDisk("transactions", sources.transactions),
	)
	scrapes := make(chan struct{}, maxScrapes)
	return func(w http.ResponseWriter, r *http.Request, may Rights) {
		promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			select {
			case scrapes <- struct{}{}:
				defer func() { <-scrapes }()
			default:
				return nil, fmt.Errorf("%d scrapes are under way already", maxScrapes)
			}
			families, err := registry.Gather()
			return may.filter(families), err
		}), promhttp.HandlerOpts{
			ErrorLog: zap.NewStdLog(logger), ErrorHandling: promhttp.ContinueOnError, Timeout: scrapeTimeout,
		}).ServeHTTP(w, r)
	}
}

// collector gives some metrics their values.
type collector func(scrape)

// Describe implements prometheus.Collector. Saying nothing spares a scrape at registration.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// metric is a name, its meaning and the names of its labels.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

// durations is a histogram over tally.Bounds.
type durations struct{ desc *prometheus.Desc }

func histogram(name, help string, labels ...string) durations {
	return durations{prometheus.NewDesc(name, help, labels, nil)}
}

// scrape takes the values of one scrape.
type scrape chan<- prometheus.Metric

type number interface {
	~int | ~int32 | ~int64 | ~uint64 | ~float64
}

func put[N number](s scrape, m metric, value N, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, float64(value), labels...)
	if err != nil { // A label is not UTF-8. The scrape goes on, and logs it.
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	s <- sample
}

func putDurations(s scrape, d durations, reading tally.Reading, labels ...string) {
	cumulative, sum := make(map[float64]uint64, len(tally.Bounds)), uint64(0)
	for i, bound := range tally.Bounds {
		sum += reading.Buckets[i]
		cumulative[bound.Seconds()] = sum
	}
	s <- prometheus.MustNewConstHistogram(d.desc, reading.Count, reading.Seconds, cumulative, labels...)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
