//go:build full

package connect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/properties"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

var oneBroker = map[string]string{
	"offsets.topic.replication.factor":         "1",
	"transaction.state.log.replication.factor": "1",
	"transaction.state.log.min.isr":            "1",
}

// sampleWith copies a sample file with lines added, which win over its own.
func sampleWith(t *testing.T, name string, lines ...string) string {
	text, err := os.ReadFile(sample(t, name))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), name+".properties")
	require.NoError(t, os.WriteFile(path, append(text, strings.Join(lines, "\n")...), 0o600))
	return path
}

// worker is a run of a script, with the file connectors added as the manual says.
type worker struct {
	*proc.Server
	command harness.Command
}

func startWorker(t *testing.T, name string, args ...string) worker {
	libs := strings.TrimSpace(harness.Program(filepath.Join(harness.Root(t), "scripts", "fetch-connect")).Run(t))
	w := worker{proc.NewServer(t, name), script(t, name, args...)}
	w.command.Env = append(w.command.Env,
		"CLASSPATH="+filepath.Join(libs, "connect-file-3.9.2.jar"), "KAFKA_HEAP_OPTS="+strings.Join(proc.QuickJVM, " "))
	w.Start(t, w.command.Cmd())
	return w
}

func (w worker) restart(t *testing.T) {
	w.Stop(t)
	w.Start(t, w.command.Cmd())
}

// pipe is a file that Connect carries through a topic into another file.
type pipe struct {
	in, out string
	lines   int
}

func newPipe(t *testing.T) *pipe {
	return &pipe{in: filepath.Join(t.TempDir(), "in.txt"), out: filepath.Join(t.TempDir(), "out.txt")}
}

func (p *pipe) connectors(t *testing.T) []string {
	return []string{sampleWith(t, "connect-file-source", "file="+p.in), sampleWith(t, "connect-file-sink", "file="+p.out)}
}

// pass appends lines, and waits until the output equals the input: nothing lost, nothing twice.
func (p *pipe) pass(t *testing.T, w worker) {
	in, err := os.OpenFile(p.in, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	for range 500 {
		p.lines++
		fmt.Fprintf(in, "line %d\n", p.lines)
	}
	require.NoError(t, in.Close())
	want, err := os.ReadFile(p.in)
	require.NoError(t, err)
	w.Await(t, "the lines to come out", func() error {
		got, err := os.ReadFile(p.out)
		if err == nil && !bytes.Equal(got, want) {
			return fmt.Errorf("%d lines came out of %d", bytes.Count(got, []byte("\n")), p.lines)
		}
		return err
	})
}

func workerConfig(t *testing.T, name string, cluster *harness.Cluster, rest string, more ...string) string {
	return sampleWith(t, name, append(more, "bootstrap.servers="+cluster.Bootstrap(), "listeners=http://"+rest,
		"offset.flush.interval.ms=500", "plugin.discovery=service_load")...)
}

func TestFullConnectStandalone(t *testing.T) {
	cluster, files := harness.StartCluster(t, oneBroker, harness.Klamm), newPipe(t)
	config := workerConfig(t, "connect-standalone", cluster, proc.FreeAddress(t), "offset.storage.file.filename="+filepath.Join(t.TempDir(), "offsets"))
	files.pass(t, startWorker(t, "connect-standalone", append([]string{config}, files.connectors(t)...)...))
}

// The source writes in transactions. The restarted worker has only Klamm's
// topics to tell it its connectors, and where the source and the sink had got to.
func TestFullConnectDistributed(t *testing.T) {
	cluster, files, rest := harness.StartCluster(t, oneBroker, harness.Klamm), newPipe(t), proc.FreeAddress(t)
	w := startWorker(t, "connect-distributed", workerConfig(t, "connect-distributed", cluster, rest,
		"exactly.once.source.support=enabled", "consumer.isolation.level=read_committed", "scheduled.rebalance.max.delay.ms=0"))
	for _, file := range files.connectors(t) {
		entries, err := properties.ReadFile(file)
		require.NoError(t, err)
		connector := properties.Map(entries)
		w.Await(t, "the worker to take "+connector["name"], func() error {
			return put(t, "http://"+rest+"/connectors/"+connector["name"]+"/config", connector)
		})
	}
	files.pass(t, w)
	w.restart(t)
	files.pass(t, w)
}

func put(t *testing.T, url string, settings map[string]string) error {
	body, err := json.Marshal(settings)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPut, url, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s", response.Status, reply)
	}
	return err
}

func TestFullConnectMirrorsKafkaToKlamm(t *testing.T) {
	const total, deleted, position = 100, 30, 99
	old := harness.StartCluster(t, oneBroker, harness.Java)
	fresh := harness.NewCluster(old.ZooKeeper, oneBroker)
	fresh.Start(t, harness.Klamm)

	old.CreateTopic(t, "orders", map[string]string{"retention.ms": "987654321"}, []int32{0})
	var records []*kgo.Record
	for i := range total {
		text := []byte(fmt.Sprint(i))
		records = append(records, &kgo.Record{Topic: "orders", Key: text, Value: text, Headers: []kgo.RecordHeader{{Key: "n", Value: text}}})
	}
	require.NoError(t, old.Client(t).ProduceSync(harness.Context(t), records...).FirstErr())
	at := func(offset int64) kadm.Offsets {
		return kadm.OffsetsList{{Topic: "orders", At: offset, LeaderEpoch: -1}}.Offsets()
	}
	// With the start of the log gone, offsets differ between the clusters and must be translated.
	admin := old.Admin(t)
	trimmed, err := admin.DeleteRecords(harness.Context(t), at(deleted))
	require.NoError(t, err)
	require.NoError(t, trimmed.Error())
	require.NoError(t, admin.CommitAllOffsets(harness.Context(t), "billing", at(position)))

	w := startWorker(t, "connect-mirror-maker", sampleWith(t, "connect-mirror-maker",
		"old.bootstrap.servers="+old.Bootstrap(), "new.bootstrap.servers="+fresh.Bootstrap(),
		"offset.lag.max=0", "sync.group.offsets.interval.seconds=1", "emit.checkpoints.interval.seconds=1",
		"refresh.groups.interval.seconds=1", "offset.flush.interval.ms=500", "plugin.discovery=service_load",
		"old.offset.storage.partitions=2", "new.offset.storage.partitions=2",
	), "--clusters", "new")
	freshAdmin := fresh.Admin(t)
	w.Await(t, "the group's offset", func() error {
		offsets, err := freshAdmin.FetchOffsets(harness.Context(t), "billing")
		if offset, _ := offsets.Lookup("orders", 0); err == nil && offset.At != position-deleted {
			return fmt.Errorf("the group has %+v", offsets)
		}
		return err
	})

	copies := fresh.Read(t, "orders", total-deleted)[0]
	require.Len(t, copies, total-deleted)
	for i, got := range copies {
		want := records[deleted+i]
		require.Equal(t, []any{want.Key, want.Value, want.Headers, want.Timestamp.UnixMilli()}, []any{got.Key, got.Value, got.Headers, got.Timestamp.UnixMilli()})
	}
	described := harness.Script(t, "kafka-topics.sh", "--bootstrap-server", fresh.Bootstrap(), "--describe", "--topic", "orders").Run(t)
	require.Contains(t, described, "retention.ms=987654321")
}
