package tools

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(line string) (output string, err error) {
	var out strings.Builder
	root := &cobra.Command{Use: "klamm", Version: "1.2.3"}
	root.AddCommand(Commands()...)
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	root.SetErr(&out)
	err = root.Execute()
	return out.String(), err
}

// silentServer accepts connections and never answers.
func silentServer(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestEveryToolHasItsScriptAndVersion(t *testing.T) {
	for _, cmd := range Commands() {
		scripts, err := filepath.Glob("../../scripts/*" + cmd.Name() + ".sh")
		require.NoError(t, err)
		klammsOwn := cmd.Name() == "rebalance" || cmd.Name() == "drain" || cmd.Name() == "status"
		require.Equal(t, klammsOwn, len(scripts) == 0, cmd.Name())
		output, err := run(cmd.Name() + " --version")
		require.NoError(t, err)
		require.Equal(t, "1.2.3\n", output)
	}
}

func TestMistakesAreRefusedBeforeConnecting(t *testing.T) {
	server := silentServer(t)
	expand := strings.NewReplacer(
		"-B", "--bootstrap-server "+server,
		"SERVER", server,
		"TLS_FILE", writeFile(t, "security.protocol=TLS\n"),
		"TWICE_FILE", writeFile(t, `{"partitions": [
			{"topic": "a", "partition": 0, "offset": 1},
			{"topic": "a", "partition": 0, "offset": 2}]}`),
		"NO_OFFSET_FILE", writeFile(t, `{"partitions": [{"topic": "a", "partition": 0}]}`),
	).Replace
	for line, want := range map[string]string{
		"topics --zookeeper SERVER/kafka --delete --topic a.*": "\n  kafka-topics.sh --bootstrap-server 127.0.0.1:9092 --delete --topic 'a.*'\n",
		"topics -B --alter --topic a --config cleanup.policy=compact,delete --delete-config x": "\n  kafka-configs.sh -B " +
			"--alter --topic a --add-config 'cleanup.policy=[compact,delete]' --delete-config x\n",
		"configs --zookeeper SERVER --describe --entity-type topics": "kafka-configs.sh --bootstrap-server 127.0.0.1:9092 --describe --entity-type topics\n",
		"console-consumer --zookeeper SERVER --topic a":              "kafka-console-consumer.sh --bootstrap-server 127.0.0.1:9092 --topic a\n",
		"log-dirs -B --alter --topic a --log-dir /d":                 "kafka-reassign-partitions.sh -B --reassignment-json-file",

		"reassign-partitions -B --list --verify":                                    "exactly one action",
		"reassign-partitions -B --execute":                                          `Missing required argument "[reassignment-json-file]"`,
		"reassign-partitions -B --list --wait":                                      `Option "[wait]" can't be used with option "[list]"`,
		"rebalance -B --throttle 0":                                                 "would never let a move end",
		"rebalance -B --by size":                                                    "count or bytes",
		"drain -B":                                                                  "name the broker",
		"drain -B 1 --undo":                                                         "--undo goes with --leaders-only",
		"leader-election -B --election-type preferred --topic a":                    `Missing required argument "[partition]"`,
		"leader-election -B --election-type best --all-topic-partitions":            "preferred or unclean",
		"leader-election -B --election-type unclean --path-to-json-file TWICE_FILE": `line 2: unknown key "offset"`,

		"topics --list": `Missing required argument "[bootstrap-server]"`,
		"topics --list --bootstrap-server localhost":                                       `"localhost" is not host:port`,
		"topics -B --list --delete":                                                        "exactly one action",
		"topics -B --delete":                                                               `Missing required argument "[topic]"`,
		"topics -B --delete=false --topic a":                                               "--delete takes no value",
		"topics -B --delete --topic a b":                                                   `unexpected argument "b"`,
		"topics -B --list --partitions 3":                                                  `Option "[partitions]" can't be used with option "[list]"`,
		"topics -B --list --lsit":                                                          "unknown flag: --lsit",
		"topics -B --list --command-config TLS_FILE":                                       "want one of PLAINTEXT, SSL",
		"configs -B --alter --entity-type topics":                                          "an entity name or default must be specified",
		"configs -B --alter --broker= --add-config a=1":                                    "name cannot be empty",
		"configs -B --describe --user u --ip 10.0.0.1":                                     "or a user and a client",
		"configs -B --alter --user-defaults --add-config SCRAM-SHA-256=password=p":         "one named user",
		"configs -B --alter --user u --add-config SCRAM-SHA-256=[iterations=9,password=p]": "from 4096 to 16384",
		"acls -B --add --topic t":                                                          "--allow-principal or a --deny-principal",
		"acls -B --remove --topic t --operation Read --force":                              "--allow-principal or a --deny-principal",
		"acls -B --add --group g --allow-principal User:a --operation Write":               "has only All, Read, Delete, Describe",
		"acls -B --add --topic t --allow-principal alice":                                  "as in User:alice",
		"acls --authorizer-properties zookeeper.connect=z --list":                          "kafka-acls.sh --bootstrap-server localhost:9092 --list",
		"configs -B --describe --topic a --broker 1":                                       "name one entity",
		"get-offsets -B --time yesterday":                                                  "Malformed time argument",
		"get-offsets -B --topic-partitions a:x":                                            `Invalid partitions "x"`,
		"delete-records -B --offset-json-file TWICE_FILE":                                  "line 3: a-0 is also on line 2, with another offset",
		"delete-records -B --offset-json-file NO_OFFSET_FILE":                              `has no "offset"`,
		"zookeeper-shell SERVER -zk-tls-config-file":                                       "needs a file",

		"consumer-groups -B --group g --state":                          "\n  kafka-consumer-groups.sh -B --describe --group g --state\n",
		"consumer-groups -B --state stable":                             "\n  kafka-consumer-groups.sh -B --list --state stable\n",
		"consumer-groups -B --list --members":                           "\n  kafka-consumer-groups.sh -B --describe --all-groups --members\n",
		"transactions -B":                                               "exactly one of the commands abort, describe,",
		"transactions -B list --topic a":                                "list does not take --topic",
		"transactions -B abort --topic a --start-offset 1":              `Missing required argument "[partition]"`,
		"transactions -B abort --topic a --partition 0 --producer-id 1": "needs --start-offset, or all of",
		"transactions -B find-hanging":                                  "needs --topic or --broker-id",
		"cluster unregister -B --id 1":                                  "for KRaft clusters",
		"replica-verification -B --topics-include (":                    "invalid regex",
		"consumer-groups -B --describe":                                 "needs --group or --all-groups",
		"consumer-groups -B --delete --group g h":                       `unexpected argument "h"`,
		"consumer-groups -B --delete --group g --dry-run":               `can't be used with option "[dry-run]"`,
		"consumer-groups -B --delete --group g --topic a":               `can't be used with option "[topic]"`,
		"consumer-groups -B --reset-offsets --group g --topic a":        "exactly one of --to-earliest",
		"consumer-groups -B --reset-offsets --group g --to-latest":      "--all-topics, --topic",
		"consumer-groups -B --reset-offsets --group g --topic a:":       "is not a number",

		"console-producer -B --topic a --compression-codec brotli":               "want one of gzip, lz4, none, snappy, zstd",
		"console-producer -B --topic a --property parse.key=yes":                 "want one of false, true",
		"console-producer -B --topic a --producer-property linger.ms=1s":         "want a whole number",
		"console-producer -B --topic a --line-reader com.example.Reader":         "cannot load Java classes",
		"console-consumer -B --topic a --group g --partition 0":                  "group and partition cannot be specified together",
		"console-consumer -B --topic a --group g --consumer-property group.id=h": "do not match",
		"console-consumer -B --topic a --partition 0 --offset x":                 "want earliest, latest or a number",
		"console-consumer -B --topic a --formatter com.example.F":                "cannot load Java classes",
	} {
		output, err := run(expand(line))
		assert.ErrorIs(t, err, ErrReported, line)
		assert.Contains(t, output, expand(want), line)
	}
}

func TestUnreachableClusterAndUnusedProperty(t *testing.T) {
	server := silentServer(t)
	file := writeFile(t, "default.api.timeout.ms=200\nssl.key.password=secret\n")
	output, err := run("log-dirs --describe --bootstrap-server PLAINTEXT://" + server + " --command-config " + file)
	require.ErrorIs(t, err, ErrReported)
	require.Equal(t, "WARNING: property \"ssl.key.password\" has no effect in kafka-log-dirs.sh\n"+
		"Cannot reach a broker at "+server+" within 200ms: no answer\n", output)
}
