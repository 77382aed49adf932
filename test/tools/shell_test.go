package tools_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

func (r rig) shell(stdin string, words ...string) result {
	return r.inUTC(harness.Script(r, "zookeeper-shell.sh", append([]string{r.cluster.Connect}, words...)...), stdin)
}

func (r rig) zkCli(stdin string) result {
	return r.inUTC(harness.Program(slices.Concat([]string{"java"}, proc.QuickJVM, []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-cp", zktest.Classpath(),
		"org.apache.zookeeper.ZooKeeperMain", "-waitforconnection", "-server", r.cluster.Connect,
	})...), stdin)
}

func (r rig) inUTC(command harness.Command, stdin string) result {
	command.Env, command.Stdin = append(command.Env, "TZ=UTC"), stdin
	return command.Try(r)
}

// chatter is what a shell prints by itself.
var chatter = regexp.MustCompile(`(?m)^(Connecting to .*|Welcome to .*|JLine .*|WATCHER::|WatchedEvent .*|SLF4J.*|log4j.*|)\n`)

func withoutChatter(got result) result {
	got.Stdout, got.Stderr = chatter.ReplaceAllString(got.Stdout, ""), chatter.ReplaceAllString(got.Stderr, "")
	return got
}

func testZooKeeperShell(r rig) {
	r.create("shown", "--replica-assignment 1:2,2:1")
	const commands = `ls /brokers/ids
get /brokers/ids/1
get -s /controller
stat /brokers/topics/shown/partitions/0/state
get /brokers/topics/shown/partitions/0/state
ls -R /brokers/topics/shown
ls -s /brokers/ids
get /consumers
create /t "a b"
create /t
create -s /t/s 'x "y"'
create /t/json {"a":[1,2]}
get /t/s0000000000
get /t/json
set -v 9 /t y
set -v 0 /t z
get /t
delete /t
delete /t/json
ls /t
deleteall /t
get /t
`
	ours := withoutChatter(r.shell(commands))
	require.Equal(r, withoutChatter(r.zkCli(commands)), ours)
	require.Contains(r, ours.Stdout, "[0, 1, 2]\n")
	require.Contains(r, ours.Stdout, `"isr":[1,2]`)

	one := r.shell("", "ls", "/brokers/ids")
	require.Equal(r, "[0, 1, 2]", strings.Split(one.Stdout, "\n")[5], "Kafka's script has the answer on line 6")
	require.Equal(r, result{Stderr: "Node does not exist: /absent\n", Code: 1}, withoutChatter(r.shell("", "get", "/absent")))
	require.Contains(r, r.shell("", "rmr", "/t").Stderr, "deleteall /t")
	require.Contains(r, r.shell("create /t {\"a\": 1}\n").Stderr, "Data with spaces needs quotes")
}
