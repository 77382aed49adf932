//go:build full

package clients_test

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

const (
	partitions = 4
	roundSize  = 10 // Records for each partition.
)

func startCluster(t *testing.T, settings map[string]string) *harness.Cluster {
	return harness.StartCluster(t, settings, harness.Klamm, harness.Klamm, harness.Klamm)
}

// group is a consumer group and a topic of the same name.
type group struct {
	t       *testing.T
	cluster *harness.Cluster
	admin   *kadm.Client
	driver  driver
	name    string
	end     int64 // Of every partition.
}

// member is a consumer's process.
type member struct {
	*proc.Server
	checked int // How many of its records a test has looked at.
}

// shares holds the partitions of each member, by name.
type shares map[string][]int32

func newGroup(t *testing.T, c *harness.Cluster, d driver) *group {
	return newNamedGroup(t, c, d, path.Base(t.Name()))
}

func newNamedGroup(t *testing.T, c *harness.Cluster, d driver, name string) *group {
	g := &group{t: t, cluster: c, admin: c.Admin(t), driver: d, name: name}
	g.createTopic(g.name)
	return g
}

func (g *group) createTopic(name string) {
	g.cluster.CreateTopic(g.t, name, nil, []int32{0, 1, 2}, []int32{1, 2, 0}, []int32{2, 0, 1}, []int32{0, 2, 1})
}

func valueAt(partition int32, offset int64) string {
	return fmt.Sprintf("p%d-o%d-%s", partition, offset, strings.Repeat("z", 100))
}

// produce adds a round of records to every partition.
func (g *group) produce() {
	g.t.Helper()
	command := g.driver("produce", g.cluster.Bootstrap(), g.name)
	for range roundSize {
		for partition := range int32(partitions) {
			command.Stdin += fmt.Sprintln(partition, valueAt(partition, g.end))
		}
		g.end++
	}
	command.Run(g.t)
}

func (g *group) join(name string, settings ...string) *member {
	return g.subscribe(g.name, name, settings...)
}

func (g *group) subscribe(topic, name string, settings ...string) *member {
	m := &member{Server: proc.NewServer(g.t, "consumer "+name)}
	m.Start(g.t, g.driver.with(settings...)("consume", g.cluster.Bootstrap(), topic, g.name, name).Cmd())
	return m
}

func (g *group) stop(m *member) {
	g.t.Helper()
	require.Zero(g.t, m.Stop(g.t), "a consumer's exit code")
}

func (g *group) describe() (kadm.DescribedGroup, error) {
	groups, err := g.admin.DescribeGroups(harness.Context(g.t), g.name)
	return groups[g.name], errors.Join(err, groups.Error())
}

// await waits until the group is stable, with the topic split evenly among the named members.
func (g *group) await(names ...string) shares { return g.awaitTopic(g.name, names...) }

func (g *group) awaitTopic(topic string, names ...string) (owned shares) {
	g.t.Helper()
	harness.Eventually(g.t, fmt.Sprint(topic, " to be shared by ", names), func() error {
		described, err := g.describe()
		if err != nil {
			return err
		}
		owned = sharesOf(described, topic)
		even := len(described.Members) == len(names)
		for _, name := range names {
			even = even && len(owned[name]) == partitions/len(names)
		}
		if described.State != "Stable" || !even {
			return fmt.Errorf("the group is %s, with %d members and the shares %v", described.State, len(described.Members), owned)
		}
		return nil
	})
	require.ElementsMatch(g.t, []int32{0, 1, 2, 3}, slices.Concat(slices.Collect(maps.Values(owned))...))
	return owned
}

func sharesOf(described kadm.DescribedGroup, topic string) shares {
	owned := shares{}
	for _, m := range described.Members {
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, assigned := range assignment.Topics {
				if assigned.Topic == topic {
					owned[m.ClientID] = slices.Sorted(slices.Values(assigned.Partitions))
				}
			}
		}
	}
	return owned
}

// awaitCommits waits until the group has committed the end of every partition.
func (g *group) awaitCommits() {
	g.t.Helper()
	harness.Eventually(g.t, fmt.Sprint("commits at offset ", g.end), func() error {
		offsets, err := g.admin.FetchOffsets(harness.Context(g.t), g.name)
		for partition := range int32(partitions) {
			if committed, _ := offsets.Lookup(g.name, partition); committed.At != g.end {
				err = errors.Join(err, fmt.Errorf("partition %d is at %d", partition, committed.At))
			}
		}
		return err
	})
}

func (g *group) round(owned shares, members map[string]*member) {
	g.t.Helper()
	g.produce()
	g.checkRound(owned, members)
}

// checkRound checks that each member reads the latest round of its partitions,
// once and in order, and commits it.
func (g *group) checkRound(owned shares, members map[string]*member) {
	g.t.Helper()
	g.awaitCommits()
	for name, m := range members {
		want := map[int32][]string{}
		for _, partition := range owned[name] {
			for offset := g.end - roundSize; offset < g.end; offset++ {
				want[partition] = append(want[partition], fmt.Sprint(offset, " ", valueAt(partition, offset)))
			}
		}
		require.Equal(g.t, want, m.newRecords(), "what %s read", name)
	}
}

// newRecords returns "OFFSET VALUE" by partition, for the records printed since the last call.
func (m *member) newRecords() map[int32][]string {
	records, count := map[int32][]string{}, 0
	for line := range strings.Lines(m.Output()) {
		var partition int32
		var offset, value string
		if _, err := fmt.Sscanf(line, "record %d %s %s", &partition, &offset, &value); err != nil {
			continue // The library's own log.
		}
		if count++; count > m.checked {
			records[partition] = append(records[partition], offset+" "+value)
		}
	}
	m.checked = count
	return records
}
