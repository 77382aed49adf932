package tools_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

var wholeNumbers, digits = regexp.MustCompile(`(^|[^.\d])\d+`), regexp.MustCompile(`\d`)

// shapeOfNumbers keeps of each number only how many decimals it has.
func shapeOfNumbers(text string) string {
	return digits.ReplaceAllString(wholeNumbers.ReplaceAllString(text, "${1}N"), "d")
}

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[len(lines)-1]
}

func testPerf(r rig) {
	r.create("perf-by-kafka", "--replica-assignment 1")
	r.create("perf-by-klamm", "--replica-assignment 1")
	const write = "kafka-producer-perf-test.sh --topic perf-by-WHO --throughput -1 "
	payloads := r.file("red\ngreen\n")
	for _, flags := range []string{"--record-size 1024", "--payload-monotonic --transaction-duration-ms 50", "--payload-file " + payloads} {
		r.same(0, write+"--num-records 100 "+flags, func(text string) string {
			require.Contains(r, text, "100 records sent")
			// A slow run has a line for each 5 seconds.
			return shapeOfNumbers(regexp.MustCompile(`.* max latency\.\n`).ReplaceAllString(text, ""))
		})
	}
	values := strings.Fields(r.must(consumer+"--topic perf-by-klamm --partition 0 --from-beginning --max-messages 300 --isolation-level read_committed", ""))
	require.Regexp(r, `^[A-Z]+$`, values[99])
	require.Len(r, values[99], 1024)
	require.NotEqual(r, values[98], values[99])
	require.Equal(r, []string{"0", "99"}, []string{values[100], values[199]})
	require.Equal(r, []string{"green", "red"}, slices.Compact(slices.Sorted(slices.Values(values[200:]))))

	const read = "kafka-consumer-perf-test.sh --topic perf-by-kafka --messages 300 --group perf-by-WHO"
	var amounts []string
	r.same(0, read, func(text string) string {
		columns := strings.Split(lastLine(text), ", ")
		amounts = append(amounts, columns[2]+" "+columns[4])
		return shapeOfNumbers(text)
	})
	require.Equal(r, amounts[0], amounts[1], "megabytes and records")
	// The group has committed, so nothing is left.
	require.Contains(r, r.same(0, read+" --show-detailed-stats --timeout 500"), "WARNING: Exiting before")

	r.create("perf-small", "--replica-assignment 1 --config max.message.bytes=1000")
	refused := r.klamm("kafka-producer-perf-test.sh --topic perf-small --throughput -1 --num-records 5 --record-size 20000", "")
	require.Equal(r, 1, refused.Code)
	require.True(r, strings.HasPrefix(refused.Stdout, "0 records sent"), refused.Stdout)
	require.Contains(r, refused.Stderr, "MESSAGE_TOO_LARGE")
}

// events writes each line of JSON with its keys in order, and with only the
// type of what differs between runs.
func (r rig) events(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		var event map[string]any
		require.NoError(r, json.Unmarshal([]byte(line), &event), line)
		for _, key := range []string{"timestamp", "avg_throughput", "message", "exception", "topic"} {
			if value, ok := event[key]; ok {
				event[key] = fmt.Sprintf("%T", value)
			}
		}
		lines = append(lines, fmt.Sprintln(event))
	}
	return strings.Join(lines, "")
}

func testVerifiable(r rig) {
	r.create("numbers-by-kafka", "--replica-assignment 1")
	r.create("numbers-by-klamm", "--replica-assignment 1")
	const write = "kafka-verifiable-producer.sh --max-messages 3 --value-prefix 7 --repeating-keys 2 --message-create-time 1000000000000 --topic "
	// Kafka's tool ends its output in a shutdown hook, so it needs a JVM of its own.
	_, args := r.split(write + "numbers-by-kafka")
	want := harness.Reference(r, "org.apache.kafka.tools.VerifiableProducer", args...).Run(r)
	require.Equal(r, r.events(want), r.events(r.must(write+"numbers-by-klamm", "")))
	require.InDelta(r, 1e12, r.cluster.Read(r, "numbers-by-klamm", 3)[0][2].Timestamp.UnixMilli(), float64(proc.Patience.Milliseconds()))

	const read = "kafka-verifiable-consumer.sh --topic numbers-by-klamm --group-id verify-by-WHO --verbose --max-messages "
	require.Contains(r, r.same(0, read+"2 --consumer.config "+r.file("max.poll.records=2"), r.events), "value:7.1")
	rest := r.same(0, read+"1 --enable-autocommit --assignment-strategy org.apache.kafka.clients.consumer.RoundRobinAssignor", r.events)
	require.Contains(r, rest, "value:7.2")

	r.create("numbers-refused", "--replica-assignment 1 --config cleanup.policy=compact")
	refused := r.klamm("kafka-verifiable-producer.sh --max-messages 1 --topic numbers-refused", "")
	require.Equal(r, 1, refused.Code)
	require.Contains(r, r.events(refused.Stdout), "exception:string key:<nil> message:string name:producer_send_error")
}

// start runs a tool that does not end by itself.
func (r rig) start(command harness.Command) *proc.Server {
	server := proc.NewServer(r, command.Args[0])
	server.Start(r, command.Cmd())
	return server
}

// testVerifiableRebalance has a second member join while numbers flow. Each
// acknowledged number must be read exactly once.
func testVerifiableRebalance(r rig) {
	r.create("flow", "--partitions 2 --replication-factor 2")
	read := r.script("kafka-verifiable-consumer.sh --topic flow --group-id flow --verbose --consumer.config " + r.file("heartbeat.interval.ms=100"))
	writer := r.start(r.script("kafka-verifiable-producer.sh --topic flow --throughput 200 --repeating-keys 10"))
	first := r.start(read)
	first.AwaitOutput(r, "offsets_committed")
	second := r.start(read)
	second.AwaitOutput(r, "offsets_committed")
	require.Zero(r, writer.Stop(r))

	count := func(name, text string) map[string]int {
		seen := map[string]int{}
		for _, match := range regexp.MustCompile(`"`+name+`".*"value":"(\d+)"`).FindAllStringSubmatch(text, -1) {
			seen[match[1]]++
		}
		return seen
	}
	acknowledged := count("producer_send_success", writer.Output())
	require.Contains(r, lastLine(writer.Output()), `"acked":`+strconv.Itoa(len(acknowledged))+",")
	harness.Eventually(r, "every number, once", func() error {
		if got := count("record_data", first.Output()+second.Output()); !maps.Equal(got, acknowledged) {
			return fmt.Errorf("acknowledged %v, read %v", acknowledged, got)
		}
		return nil
	})
	first.AwaitOutput(r, "partitions_revoked")
	for _, member := range []*proc.Server{first, second} {
		require.Zero(r, member.Stop(r))
		require.Contains(r, lastLine(member.Output()), "shutdown_complete")
	}
}
