package tools_test

import (
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

const topics = "kafka-topics.sh "

var topicID = regexp.MustCompile(`TopicId: (\S+)`)

func testTopics(r rig) {
	r.same(0, topics+"--list --topic t-.*")
	const create = topics + "--create --topic t-by-WHO "
	r.same(0, create+"--replica-assignment 1:2,2:1 --config retention.ms=100000000 --config cleanup.policy=compact,delete "+
		"--config segment.bytes=1000000 --config max.message.bytes=500000 --config min.insync.replicas=2")
	r.same(0, topics+"--create --topic t.dot-by-WHO --partitions 3 --replication-factor 2")
	r.same(1, create)
	r.same(0, create+"--if-not-exists")
	for _, flags := range []string{
		"--replication-factor 4", "--partitions 0", "--config foo",
		"--replica-assignment 1:1", "--replica-assignment 1 --partitions 1",
	} {
		r.same(1, topics+"--create --topic refused "+flags)
	}

	// Kafka's tool checks a setting's name itself, and Klamm's passes on the broker's words.
	r.same(1, topics+"--create --topic refused --config foo=1", func(text string) string { return strings.Split(text, " : ")[0] })

	for _, topic := range []string{"t-by-kafka", "t-by-klamm", "t.dot-by-kafka", "t.dot-by-klamm"} {
		r.cluster.AwaitInSync(r, topic)
	}
	r.same(0, topics+"--alter --topic t-by-WHO --partitions 3 --replica-assignment 1:2,2:1,2:1")
	r.same(1, topics+"--alter --topic t-by-WHO --partitions 2")
	describe := func(topic string) string {
		r.await("kafka-get-offsets.sh --topic "+topic, ":2:0")
		r.cluster.AwaitInSync(r, topic)
		return r.same(0, topics+"--describe --topic "+topic)
	}
	ours, theirs := describe("t-by-klamm"), describe("t-by-kafka")
	require.Equal(r, topicID.ReplaceAllString(theirs, ""), topicID.ReplaceAllString(ours, ""))
	require.Contains(r, ours, "Partition: 2\tLeader: 2\tReplicas: 2,1")

	require.NotEmpty(r, r.same(0, topics+"--describe --topic-id "+topicID.FindStringSubmatch(ours)[1]))
	require.NotEmpty(r, r.same(0, topics+"--describe --exclude-internal", inAnyOrder))
	require.NotContains(r, r.same(0, topics+"--describe --topics-with-overrides", inAnyOrder), "Leader")
	r.same(0, topics+"--list --topic t-by-klamm,t.dot.*")
	r.same(1, topics+"--describe --topic-id q1Xc0m7bQ0aVw3kz9LhT2A")
	for _, action := range []string{"--describe", "--delete", "--alter --partitions 9"} {
		r.same(1, topics+action+" --topic absent")
		r.same(0, topics+action+" --topic absent --if-exists")
	}

	r.same(0, topics+"--delete --topic t.*-by-WHO")
	r.until(topics+"--list --topic t.*", func(got result) bool { return got.Stdout == "\n" })
}

func testBrokerDown(r rig) {
	r.create("down-healthy", "--replica-assignment 1")
	r.create("down-strict", "--replica-assignment 1:2 --config min.insync.replicas=2")
	r.create("down-lax", "--replica-assignment 1:2")
	r.create("down-offline", "--replica-assignment 2")
	r.cluster.Brokers[2].Shutdown(r)
	const describe = topics + "--describe --topic down-.* "
	for _, topic := range []string{"down-strict", "down-lax", "down-offline"} {
		r.cluster.AwaitPartitions(r, topic, "without broker 2", func(p harness.Partition) bool { return len(p.ISR) == 1 && p.Leader != 2 })
	}

	for filter, want := range map[string]string{
		"--unavailable-partitions":                               "offline",
		"--under-replicated-partitions":                          "lax strict",
		"--under-min-isr-partitions":                             "offline strict",
		"--at-min-isr-partitions":                                "healthy lax offline",
		"--unavailable-partitions --under-replicated-partitions": "lax offline strict",
	} {
		var shown []string
		for line := range strings.Lines(r.same(0, describe+filter, inAnyOrder)) {
			shown = append(shown, strings.TrimPrefix(strings.Fields(line)[1], "down-"))
		}
		require.Equal(r, want, strings.Join(shown, " "), filter)
	}

	// With its only replica down, this move cannot end.
	plan := `{"version":1,"partitions":[{"topic":"down-offline","partition":0,"replicas":[1]}]}`
	require.Zero(r, r.shell("", "create", "/admin/reassign_partitions", plan).Code)
	r.cluster.AwaitPartitions(r, "down-offline", "being moved", func(p harness.Partition) bool { return len(p.Replicas) == 2 })
	require.Contains(r, r.same(0, describe, inAnyOrder), "Isr: 2\tAdding Replicas: 1\tRemoving Replicas: 2")
}
