package tools_test

import (
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const groups = "kafka-consumer-groups.sh "

// asRows evens out that Kafka's tool prints in the order of a hash table, and ends no table with a newline.
func asRows(text string) string {
	return inAnyOrder(regexp.MustCompile(`(?m)^\n`).ReplaceAllString(text+"\n", ""))
}

// rowsFrom is asRows for the tables that Kafka 3.9 prints on a single line, given the first cell of each row.
func rowsFrom(cell string) func(string) string {
	return func(text string) string { return asRows(strings.ReplaceAll(text, " "+cell+" ", " \n"+cell+" ")) }
}

// fails wants Klamm's script to fail and to say so.
func (r rig) fails(line, text string) {
	r.Helper()
	got := r.klamm(line, "")
	assert.Equal(r, 1, got.Code, "%s: %+v", line, got)
	assert.Contains(r, got.Stdout+got.Stderr, text, line)
}

// failsAlike is for where Kafka's tool prints an error and exits with 0.
func (r rig) failsAlike(line string) {
	r.Helper()
	got := r.klamm(line, "")
	assert.Equal(r, 1, got.Code, line)
	assert.Equal(r, asRows(r.kafka(line, "").Stdout), asRows(got.Stdout), line)
}

func (r rig) committed(group string) string {
	r.Helper()
	return strings.TrimSpace(r.must(groups+"--reset-offsets --all-topics --to-current --export --dry-run --group "+group, ""))
}

func testGroupResets(r rig) {
	const long = "a-topic-with-a-name-that-gets-quotes"
	r.create("resets", "--partitions 2")
	r.create(long, "--partitions 1")
	r.must(producer+"--topic resets --property parse.key=true", strings.Repeat("a\tv\n", 9))

	const reset = groups + "--reset-offsets --group g-by-WHO "
	created := r.klamm(groups+"--reset-offsets --group g-by-klamm --topic resets:0 --to-offset 4 --execute", "")
	require.Zero(r, created.Code, "%+v", created)
	require.Contains(r, created.Stderr, "'g-by-klamm' does not exist; creating it")
	r.same(0, reset+"--topic resets:0 --to-offset 4 --execute", rowsFrom("g-by-WHO"))
	for _, how := range []string{
		"--topic resets --to-earliest --dry-run", "--topic resets:0,1 --to-latest", "--topic resets --to-current",
		"--topic resets --to-offset 99", "--all-topics --shift-by -3 --execute", "--all-topics --shift-by -3",
		"--topic resets --to-datetime 2020-01-01T00:00:00.000", "--topic resets:0 --to-datetime 2999-01-01T00:00:00.000+01:00",
		"--topic resets:0 --by-duration P1DT1H", "--topic resets --topic " + long + " --to-current --export",
	} {
		r.same(0, reset+how, rowsFrom("g-by-WHO"))
	}
	require.Equal(r, "resets,0,1", r.committed("g-by-klamm"))
	r.same(0, groups+"--describe --group g-by-WHO", asRows)

	// Each tool reads what the other exported.
	const both = groups + "--reset-offsets --group g-by-kafka --group g-by-klamm "
	require.Zero(r, r.kafka(both+"--execute --from-file "+r.file(r.must(both+"--topic resets --to-latest --export", "")), "").Code)
	require.Equal(r, "resets,0,9\nresets,1,0", r.committed("g-by-klamm"))
	r.must(both+"--execute --from-file "+r.file(r.kafka(both+"--topic resets --to-offset 2 --export", "").Stdout), "")
	require.Equal(r, "resets,0,2\nresets,1,0", r.committed("g-by-kafka"))

	const fromFile = groups + "--reset-offsets --group g-by-klamm --execute --from-file "
	r.must(fromFile+r.file("\ufeffTopic;Partition;Offset\r\n;;\r\nresets;0;7\r\n"), "")
	r.fails(fromFile+r.file("resets,0,3\nresets,2,0\n"), "line 2: resets-2 does not exist")
	r.fails(fromFile+r.file("resets,0,3\nresets,1,0\n")+" --topic resets:0", "line 2: resets-1 is not in --topic")
	r.fails(groups+"--reset-offsets --group g-by-klamm --execute --to-earliest --topic resets --topic absent", `"absent" does not exist`)
	r.fails(groups+"--reset-offsets --group absent --execute --to-earliest --all-topics", "'absent' does not exist")
	require.Equal(r, "resets,0,7\nresets,1,0", r.committed("g-by-klamm"))

	r.same(0, groups+"--delete-offsets --group g-by-WHO --topic resets:1", rowsFrom("resets"))
	require.Equal(r, "resets,0,7", r.committed("g-by-klamm"))
	r.fails(groups+"--delete-offsets --group absent --topic resets", "'absent' does not exist")
	r.same(0, groups+"--delete --group g-by-WHO")
	r.failsAlike(groups + "--describe --group g-by-klamm")
	r.fails(groups+"--delete --group g-by-klamm", "GroupIdNotFoundException")
}

func testLiveGroups(r rig) {
	r.create("shared", "--partitions 3")
	r.must(producer+"--topic shared", "one\n")
	const member = consumer + "--from-beginning --include share. --group live --consumer-property heartbeat.interval.ms=100 " +
		"--consumer-property auto.commit.interval.ms=100"
	first, second := r.process(r.script(member)), r.process(r.script(member+" --consumer-property group.instance.id=second"))
	require.NoError(r, first.Start())
	r.await(groups+"--describe --group live", "console-consumer")
	r.same(0, groups+"--describe --group live --members")
	require.NoError(r, second.Start())
	r.until(groups+"--describe --group live --state", func(got result) bool {
		return strings.HasSuffix(strings.Join(strings.Fields(got.Stdout), " "), "range Stable 2")
	})

	// Kafka 3.9 leaves the topic's name out of a member's assignment.
	withoutTopic := func(text string) string { return strings.ReplaceAll(text, "shared(", "(") }
	r.same(0, groups+"--describe --group live --members --verbose", withoutTopic, asRows)
	r.same(0, groups+"--describe --group live --state")
	for _, how := range []string{"", "--state", "--state stable,empty --type", "--type classic"} {
		assert.Contains(r, r.same(0, groups+"--list "+how, inAnyOrder), "live")
	}
	assert.NotContains(r, r.same(0, groups+"--list --state Empty", inAnyOrder), "live")
	r.failsAlike(groups + "--reset-offsets --group live --all-topics --to-earliest --execute")
	r.fails(groups+"--delete --group live", "GroupNotEmptyException")
	r.fails(groups+"--delete-offsets --group live --topic shared", "actively subscribed")

	r.await(groups+"--describe --group live", " 1               1               0 ")
	r.same(0, groups+"--describe --all-groups --offsets", asRows)
	r.interrupt(first)
	r.interrupt(second)
}

func testConsoleInGroup(r rig) {
	r.create("queue", "--partitions 1")
	r.must(producer+"--topic queue", "1\n2\n3\n4\n5\n")
	const take = consumer + "--topic queue --from-beginning --group takers --max-messages "
	require.Equal(r, "1\n2\n", r.must(take+"2", ""))
	require.Equal(r, "3\n", r.kafka(take+"1", "").Stdout)
	require.Equal(r, "4\n", r.must(take+"1 --consumer-property enable.auto.commit=false", ""))
	r.fails(take+"1 --value-deserializer org.apache.kafka.common.serialization.LongDeserializer", "offset 3 of queue-0")
	require.Equal(r, "4\n5\n", r.must(take+"2", ""))

	// A run that printed nothing still marks where the next one starts.
	idle := r.process(r.script(consumer + "--whitelist queue --group latecomers"))
	require.NoError(r, idle.Start())
	r.await(groups+"--describe --group latecomers", " 5               5               0 ")
	r.interrupt(idle)
	r.must(producer+"--topic queue", "6\n")
	require.Equal(r, "6\n", r.must(consumer+"--topic queue --max-messages 1 --consumer-property group.id=latecomers", ""))
}
