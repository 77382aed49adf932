package reassign

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/text/encoding/unicode"

	"klamm/internal/tools/internal/client"
	"klamm/kafka"
)

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "plan.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func quiet() *cobra.Command {
	cmd := &cobra.Command{}
	cmd.SetErr(io.Discard)
	return cmd
}

func TestPlanAsPeopleSaveIt(t *testing.T) {
	const clean = `{"version":1,"partitions":[{"topic":"a","partition":0,"replicas":[2,1],"log_dirs":["any","any"]}]}`
	report := currentHeading + "\r\n" + strings.Replace(clean, "2,1", "0,1", 1) + "\r\n\r\n" + proposedHeading + "\r\n" + clean + "\r\n"
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(report)
	require.NoError(t, err)
	for _, content := range []string{
		clean, report, powerShell,
		"// " + proposedHeading + "\n" + clean,
		`{"partitions":[{"topic":"a","partition":0,"replicas":[2,1,]}, {"topic":"a","partition":"0","replicas":[2,1]},]}`,
	} {
		p, err := readPlan(quiet(), saved(t, content))
		require.NoError(t, err, content)
		require.JSONEq(t, clean, p.String())
	}
}

func TestPlanMistakes(t *testing.T) {
	for entry, want := range map[string]string{
		`"partition":0,"replicas":[1]`:                    "line 2: a-0 is also on line 1, with different replicas",
		`"partition":0,"replicas":[0],"log_dirs":["/d"]`:  "with different log_dirs",
		`"partition":1,"replicas":[]`:                     "a-1 has 0 replicas",
		`"partition":1,"replicas":[3,3]`:                  "a-1 has broker 3 twice",
		`"partition":1,"replicas":[-1]`:                   "a whole number from 0",
		`"partition":1,"replicas":[1,2],"log_dirs":["/"]`: "2 replicas but 1 log_dirs",
		`"partition":1,"replicas":[1],"log_dirs":["d"]`:   "an absolute path",
		`"partition":1`:                                   `has no "replicas"`,
		`"replicas":[1]`:                                  `has no "partition"`,
	} {
		_, err := readPlan(quiet(), saved(t, `{"partitions":[{"topic":"a","partition":0,"replicas":[0]},`+"\n"+`{"topic":"a",`+entry+"}]}"))
		require.ErrorContains(t, err, want)
	}
	_, err := readPlan(quiet(), saved(t, currentHeading+"\n{}\n\n"+proposedHeading+"\n{}"))
	require.ErrorContains(t, err, "line 5:")
}

// threePartitions has topic a on broker 1, with a-0 on its way to broker 2.
func threePartitions() snapshot {
	topic := client.Topic{Name: "a"}
	for number := range int32(3) {
		topic.Partitions = append(topic.Partitions, kmsg.MetadataResponseTopicPartition{Partition: number, Leader: 1, Replicas: []int32{1}, ISR: []int32{1}})
	}
	return snapshot{
		Layout: client.Layout{Brokers: []int32{1, 2}, Topics: []client.Topic{topic}},
		moves:  map[kafka.TopicPartition]client.Move{client.Named("a", 0): {Replicas: []int32{2, 3, 1}, Adding: []int32{2, 3}, Removing: []int32{1}}},
	}
}

func TestSelection(t *testing.T) {
	layout := threePartitions().Layout
	for content, want := range map[string]string{
		`{"topics":[{"topic":"a"},{"topic":"a"},]}`:                                "a-0,a-1,a-2",
		`{"partitions":[{"topic":"a","partition":2},{"topic":"a","partition":0}]}`: "a-0,a-2",
	} {
		selected, err := readSelection(saved(t, content), layout)
		require.NoError(t, err)
		require.Equal(t, want, client.Join(client.InOrder(selected), ","))
	}
	for content, want := range map[string]string{
		`{"topics":[{"topic":"b"}]}`:                   `topic "b" does not exist`,
		`{"partitions":[{"topic":"a","partition":3}]}`: "a-3 does not exist",
		`{"topics":[],"partitions":[]}`:                `unknown key "topics"`,
	} {
		_, err := readSelection(saved(t, content), layout)
		require.ErrorContains(t, err, want)
	}
}

func TestLastInSyncReplicaIsNeverDropped(t *testing.T) {
	now, moving := threePartitions(), client.Named("a", 0)
	require.NoError(t, now.checkKeepsData(moving, nil))
	now.Topics[0].Partitions[0].ISR = []int32{2}
	require.ErrorContains(t, now.checkKeepsData(moving, nil), "only in-sync replicas of a-0, on broker 2")
	require.Error(t, now.checkKeepsData(moving, []int32{3}))
	require.NoError(t, now.checkKeepsData(moving, []int32{2}))
}

func TestStallsNameTheirBroker(t *testing.T) {
	now := threePartitions()
	var reasons []string
	now.explainStalls(now.underWay(), func(reason string) { reasons = append(reasons, reason) })
	require.Equal(t, []string{"broker 3 is down, and these moves may have to wait for it: a-0"}, reasons)
}

func TestTimeLeftIgnoresAnEarlierRun(t *testing.T) {
	start := time.Unix(1, 0)
	m := &meter{total: 4 << 30, copied: 1 << 30}
	m.show(start)
	m.copied = 2 << 30
	require.Equal(t, "Copied 2.0 GiB of 4.0 GiB (50%), about 2m0s left", m.describe(start.Add(time.Minute)))
}
