package metrics

var (
	requestSeconds = histogram("klamm_request_duration_seconds", "Time from a request's arrival until its reply is ready.", "api")
	produceErrors  = counter("klamm_produce_errors_total", "Partitions of Produce requests that were answered with an error.", "error")
	fetchErrors    = counter("klamm_fetch_errors_total", "Partitions of Fetch requests that were answered with an error.", "error")
	connections    = gauge("klamm_connections", "Open connections on the Kafka listeners.")
)

func (from Sources) requests(s scrape) {
	stats := &from.API.Stats
	for name, reading := range stats.Times() {
		putDurations(s, requestSeconds, reading, name)
	}
	for code, count := range stats.ProduceErrors.All() {
		put(s, produceErrors, count, code.Error())
	}
	for code, count := range stats.FetchErrors.All() {
		put(s, fetchErrors, count, code.Error())
	}
	put(s, connections, from.Connections())
}
