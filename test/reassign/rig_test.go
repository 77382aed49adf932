// Package reassign tests moving replicas on real clusters: the runbooks of
// docs/operations.md, and the tools beside Kafka's own.
package reassign

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
)

// quickRaceExit spares the second that the race detector sleeps before an exit.
const quickRaceExit = "GORACE=atexit_sleep_ms=0"

// rig is a cluster and an operator's shell.
type rig struct {
	*harness.Cluster
	dir string
}

func newRig(t *testing.T, settings map[string]string, kinds ...harness.Kind) *rig {
	all := map[string]string{
		"zookeeper.session.timeout.ms": "2000", "auto.leader.rebalance.enable": "false", "log.segment.delete.delay.ms": "100",
	}
	maps.Copy(all, settings)
	r := &rig{Cluster: harness.StartCluster(t, all, kinds...), dir: t.TempDir()}
	require.NoError(t, os.Symlink(harness.Binary(t), filepath.Join(r.dir, "klamm")))
	return r
}

func (r *rig) shell(t *testing.T, script string, env ...string) harness.Command {
	command := harness.Program("bash", "-ec", `cd "$WORK"; `+script)
	command.Env = append(env, "WORK="+r.dir, quickRaceExit, "BOOTSTRAP="+r.Bootstrap(), "ZOOKEEPER="+r.Connect, "KLAMM_BIN="+harness.Binary(t),
		"PATH="+strings.Join([]string{r.dir, filepath.Join(harness.Root(t), "scripts"), os.Getenv("PATH")}, ":"))
	return command
}

func (r *rig) klamm(t *testing.T, args ...string) harness.Command {
	return harness.Command{
		Args: slices.Concat([]string{harness.Binary(t)}, args, []string{"--bootstrap-server", r.Bootstrap()}),
		Env:  []string{quickRaceExit},
	}
}

func (r *rig) file(t *testing.T, content string) string {
	file, err := os.CreateTemp(r.dir, "*.json")
	require.NoError(t, err)
	_, err = file.WriteString(content)
	require.NoError(t, errors.Join(err, file.Close()))
	return file.Name()
}

// fill writes many batches to each partition, so that a low throttle holds a move.
func (r *rig) fill(t *testing.T, topic string) {
	load := harness.StartLoad(t, r.Cluster, topic)
	load.AwaitProgress(t)
	load.Verify(t)
}

func (r *rig) topics(t *testing.T) kadm.TopicDetails {
	admin := r.Admin(t) // An older one would answer from its cache.
	defer admin.Close()
	metadata, err := admin.Metadata(harness.Context(t))
	require.NoError(t, err)
	return metadata.Topics
}

func (r *rig) moving(t *testing.T) bool {
	return !strings.HasPrefix(r.klamm(t, "reassign-partitions", "--list").Run(t), "No partition")
}

func (r *rig) awaitMoving(t *testing.T) {
	harness.Eventually(t, "a move to start", func() error {
		if !r.moving(t) {
			return errors.New("none is listed")
		}
		return nil
	})
}

func (r *rig) awaitReplicas(t *testing.T, topic string, replicas ...int32) {
	r.AwaitPartitions(t, topic, fmt.Sprint("replicas ", replicas), func(p harness.Partition) bool { return slices.Equal(p.Replicas, replicas) })
}

// setRates sets the replication throttle of every running broker, or with "" removes it.
func (r *rig) setRates(t *testing.T, rate string) {
	for _, b := range r.Brokers {
		responses, err := r.Admin(t).AlterBrokerConfigs(harness.Context(t), bothSides("rate", rate), int32(b.ID))
		require.NoError(t, err)
		require.NoError(t, responses[0].Err)
	}
}

func bothSides(setting, value string) []kadm.AlterConfig {
	op := kadm.SetConfig
	if value == "" {
		op = kadm.DeleteConfig
	}
	return []kadm.AlterConfig{
		{Op: op, Name: "leader.replication.throttled." + setting, Value: &value},
		{Op: op, Name: "follower.replication.throttled." + setting, Value: &value},
	}
}

// logsOf lists the directories of partitions on all of a broker's disks.
func logsOf(b *harness.Broker) (names []string) {
	for disk := range strings.SplitSeq(cmp.Or(b.Settings["log.dirs"], b.Dir), ",") {
		paths, _ := filepath.Glob(filepath.Join(disk, "*-[0-9]*"))
		for _, path := range paths {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

// awaitTidy waits until no directory, znode or throttle is left of any move.
func (r *rig) awaitTidy(t *testing.T) {
	harness.Eventually(t, "the moves to leave nothing behind", func() error {
		topics := r.topics(t)
		for _, b := range r.Brokers {
			var want []string
			topics.EachPartition(func(p kadm.PartitionDetail) {
				if slices.Contains(p.Replicas, int32(b.ID)) {
					want = append(want, fmt.Sprint(p.Topic, "-", p.Partition))
				}
			})
			if found := logsOf(b); !slices.Equal(found, slices.Sorted(slices.Values(want))) {
				return fmt.Errorf("broker %d has %v and should have %v", b.ID, found, want)
			}
		}
		znodes := r.shell(t, `{ echo ls -R /admin; echo ls -R /klamm; for b in 0 1 2 3; do echo get /config/brokers/$b; done
			for t in $TOPICS; do echo get /config/topics/$t; done; } | zookeeper-shell.sh "$ZOOKEEPER"`,
			"TOPICS="+strings.Join(topics.Names(), " ")).Try(t).Stdout
		require.Contains(t, znodes, `"config"`)
		for _, leftover := range []string{"reassign_partitions", "/klamm/reassignments/", "throttled", "io.max.bytes"} {
			if strings.Contains(znodes, leftover) {
				return fmt.Errorf("ZooKeeper still has %q:\n%s", leftover, znodes)
			}
		}
		return nil
	})
}
