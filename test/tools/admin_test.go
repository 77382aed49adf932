package tools_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

const (
	offsets = "kafka-get-offsets.sh "
	configs = "kafka-configs.sh "
	logDirs = "kafka-log-dirs.sh "
)

// fill makes a topic whose three partitions have some records each.
func (r rig) fill(topic string) {
	r.create(topic, "--replica-assignment 1,2,1")
	var lines strings.Builder
	for key := 'a'; key <= 'z'; key++ {
		lines.WriteString(string(key) + "\tv\n")
	}
	r.must(producer+"--property parse.key=true --topic "+topic, lines.String())
}

func testOffsets(r rig) {
	r.fill("offsets")
	for _, flags := range []string{
		"--exclude-internal-topics",
		"--topic offsets --time earliest",
		"--topic offsets --time -3",
		"--topic offsets --time earliest-local",
		"--topic offs.* --time 1 --partitions 0,2",
		"--topic-partitions offsets:1-,offs.*:-1",
		"--topic-partitions offsets:0-2",
	} {
		require.Contains(r, r.same(0, offsets+flags), "offsets:0:", flags)
	}
	require.Empty(r, r.same(0, offsets+"--topic offsets --time 99999999999999"))
	r.same(1, offsets+"--topic absent")
}

func testConfigs(r rig) {
	for _, who := range []string{"kafka", "klamm"} {
		r.create("set-by-"+who, "--replica-assignment 1 --config segment.bytes=1000000")
	}
	const alter = configs + "--alter --topic set-by-WHO "
	r.same(0, alter+"--add-config cleanup.policy=[compact,delete],retention.ms=5000000000 --delete-config segment.bytes")
	r.same(0, alter+"--add-config-file "+r.file("flush.ms = 70000\r\n"))
	for _, flags := range []string{"--delete-config segment.bytes", "--add-config foo=1", "--add-config retention.ms=x", "--add-config foo", ""} {
		r.same(1, alter+flags)
	}
	r.same(1, configs+"--alter --topic absent --add-config retention.ms=1")
	for _, who := range []string{"kafka", "klamm"} {
		r.await(configs+"--describe --topic set-by-"+who, "flush.ms=70000")
	}
	require.Contains(r, r.same(0, configs+"--describe --topic set-by-WHO"), "cleanup.policy=compact,delete")
	r.same(0, configs+"--describe --all --entity-type topics --entity-name set-by-klamm")
	r.same(0, configs+"--describe --entity-type topics", inAnyOrder)

	for entity, setting := range map[string]string{
		"--broker 2":        "leader.replication.throttled.rate=1000000000",
		"--broker-defaults": "log.retention.ms=888888888",
	} {
		r.same(0, configs+"--alter "+entity+" --add-config "+setting)
		r.await(configs+"--describe "+entity, setting)
		r.same(0, configs+"--describe "+entity)
	}
	r.same(0, configs+"--describe --entity-type brokers")
	r.same(0, configs+"--describe --broker 2 --all")
	r.same(1, configs+"--alter --broker 1 --add-config broker.id=3")
	r.must(configs+"--alter --entity-type brokers --entity-default --delete-config log.retention.ms", "")
	r.until(configs+"--describe --broker-defaults", func(got result) bool { return strings.HasSuffix(got.Stdout, "are:\n") })

	r.same(0, configs+"--alter --broker-logger 1 --add-config root=WARN")
	r.same(1, configs+"--alter --broker-logger 1 --add-config absent=INFO")
	require.Contains(r, r.same(0, configs+"--describe --broker-logger 1"), "root=WARN")
}

func testDeleteRecords(r rig) {
	const plan = `{"version":1,"partitions":[
		{"topic":"cut-by-WHO","partition":0,"offset":1},
		{"topic":"cut-by-WHO","partition":1,"offset":-1},
		{"topic":"cut-by-WHO","partition":2,"offset":99}]}`
	const deleteRecords = "kafka-delete-records.sh --offset-json-file "
	files := r.TempDir()
	for _, who := range []string{"kafka", "klamm"} {
		r.fill("cut-by-" + who)
		r.fileAt(files, who, strings.ReplaceAll(plan, "WHO", who))
	}

	mistyped := strings.Replace(strings.ReplaceAll(plan, "WHO", "klamm"), `"partition":2`, `"partition":3`, 1)
	refused := r.klamm(deleteRecords+r.file(mistyped), "")
	require.Equal(r, 1, refused.Code)
	require.Contains(r, refused.Stderr, "line 4: cut-by-klamm-3 does not exist")
	require.Contains(r, r.must(offsets+"--topic cut-by-klamm --time earliest", ""), ":0:0\n")

	require.Contains(r, r.same(0, deleteRecords+files+"/WHO", inAnyOrder), "OffsetOutOfRangeException")
	require.Contains(r, r.same(0, offsets+"--topic cut-by-WHO --time earliest"), ":0:1\n")
}

func testLogDirs(r rig) {
	r.fill("stored")
	withPartitionsInOrder := func(text string) string {
		start := strings.Index(text, "{")
		require.GreaterOrEqual(r, start, 0, text)
		var report struct {
			Version int
			Brokers []struct {
				Broker  int
				LogDirs []struct {
					LogDir     string
					Error      *string
					Partitions []json.RawMessage
				}
			}
		}
		require.NoError(r, json.Unmarshal([]byte(text[start:]), &report))
		for _, broker := range report.Brokers {
			for _, dir := range broker.LogDirs {
				slices.SortFunc(dir.Partitions, func(a, b json.RawMessage) int { return cmp.Compare(string(a), string(b)) })
			}
		}
		sorted, err := json.Marshal(report)
		require.NoError(r, err)
		return text[:start] + string(sorted)
	}
	require.Contains(r, r.same(0, logDirs+"--describe --topic-list stored,absent", withPartitionsInOrder), "stored-2")
	require.Contains(r, r.same(0, logDirs+"--describe --topic-list stored --broker-list 2"), "stored-1")
	r.same(1, logDirs+"--describe --broker-list 1,7")
}
