package test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

func TestStartingABroker(t *testing.T) {
	t.Parallel()
	zooKeeper := zktest.Start(t)
	for name, run := range map[string]func(*testing.T, *harness.Cluster){
		"refusals":           testRefusals,
		"after a crash":      testRestartAfterACrash,
		"ZooKeeper restarts": testSessionOutlivesZooKeeper,
		"generated ids":      testGeneratedIDs,
		"several listeners":  testSeveralListeners,
		"racks":              testRacks,
	} {
		t.Run(name, func(t *testing.T) { run(t, harness.NewCluster(zooKeeper, quickFailover)) })
	}
}

func testRefusals(t *testing.T, c *harness.Cluster) {
	c.Start(t, harness.Klamm, harness.Klamm)
	running, stopped := c.Brokers[0], c.Brokers[1]
	c.CreateTopic(t, "kept", nil, []int32{0, 1})
	write(t, c, []*kgo.Record{{Topic: "kept", Value: []byte("precious")}})
	stopped.Shutdown(t)
	disk := readTree(t, stopped.Dir)
	nobody := proc.FreeAddress(t)

	for name, refusal := range map[string]struct {
		settings map[string]string
		says     []string
	}{
		"bad settings": {
			map[string]string{"log.segment.bytes": "1GB", "authorizer.class.name": "Mine", "num.partition": "3"},
			[]string{"give bytes: 1073741824", "line 1: authorizer.class.name", "did you mean num.partitions?"},
		},
		"a taken id":            {map[string]string{"broker.id": "0"}, []string{"broker id 0 is taken", running.Addr, "another broker.id"}},
		"a taken port":          {map[string]string{"listeners": "PLAINTEXT://" + running.Addr}, []string{running.Addr, "in use", "listeners"}},
		"a locked directory":    {map[string]string{"log.dirs": running.Dir}, []string{running.Dir, "in use by another broker"}},
		"another broker's disk": {map[string]string{"log.dirs": stopped.Dir}, []string{"belong to broker 1", "correct broker.id or log.dirs"}},
		"another cluster's disk": {
			map[string]string{"broker.id": "1", "log.dirs": stopped.Dir, "zookeeper.connect": c.ZooKeeper.Chroot()},
			[]string{"belong to cluster", "check zookeeper.connect"},
		},
		"no ZooKeeper": {
			map[string]string{"zookeeper.connect": nobody, "zookeeper.connection.timeout.ms": "300"},
			[]string{"cannot reach ZooKeeper at " + nobody, "zookeeper.connect"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := c.Add(t)
			maps.Copy(b.Settings, refusal.settings)
			b.Launch(t, harness.Klamm)
			require.Equal(t, 1, b.Wait(t))
			for _, text := range refusal.says {
				require.Contains(t, b.Output(), text)
			}
		})
	}

	require.Equal(t, disk, readTree(t, stopped.Dir))
	stopped.Start(t, harness.Klamm)
	c.AwaitIdenticalReplicas(t, "kept")
	require.Equal(t, "precious", string(c.Read(t, "kept", 1)[0][0].Value))
}

// readTree gives the content of every file below dir but the lock.
func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".lock" {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func testRestartAfterACrash(t *testing.T, c *harness.Cluster) {
	c.Settings["zookeeper.session.timeout.ms"] = "9000" // It must outlast a start on a busy machine.
	c.Start(t, harness.Klamm)
	c.CreateTopic(t, "kept", nil, []int32{0})
	write(t, c, []*kgo.Record{{Topic: "kept", Value: []byte("precious")}})

	b := c.Brokers[0]
	b.Kill()
	b.Start(t, harness.Klamm)
	require.Contains(t, b.Output(), "Waiting for ZooKeeper to expire this broker's old session")
	require.Equal(t, "precious", string(c.Read(t, "kept", 1)[0][0].Value))
}

func testSessionOutlivesZooKeeper(t *testing.T, c *harness.Cluster) {
	c.Settings["zookeeper.session.timeout.ms"] = "30000"
	c.Start(t, harness.Klamm)
	before := c.Znodes(t).Await(t, "/brokers/ids/0", &struct{}{})
	c.ZooKeeper.Restart(t)
	c.CreateTopic(t, "later", nil, []int32{0})
	require.Equal(t, before, c.Znodes(t).Await(t, "/brokers/ids/0", &struct{}{}))
}

func testGeneratedIDs(t *testing.T, c *harness.Cluster) {
	registered := func() map[kafka.BrokerID]string {
		c.AwaitBrokers(t)
		metadata, err := c.Brokers[0].Metadata()
		require.NoError(t, err)
		addresses := map[kafka.BrokerID]string{}
		for _, b := range metadata.Brokers {
			addresses[kafka.BrokerID(b.NodeID)] = address(b)
		}
		return addresses
	}
	for range 2 {
		b := c.Add(t)
		delete(b.Settings, "broker.id")
		b.Start(t, harness.Klamm)
	}
	want := map[kafka.BrokerID]string{1001: c.Brokers[0].Addr, 1002: c.Brokers[1].Addr}
	require.Equal(t, want, registered())

	c.Brokers[1].Shutdown(t)
	c.Brokers[1].Start(t, harness.Klamm)
	require.Equal(t, want, registered(), "an id stays with its disk")
}

func address(b kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(b.Host, fmt.Sprint(b.Port))
}

func testSeveralListeners(t *testing.T, c *harness.Cluster) {
	var inside, advertised []string
	for range 2 {
		b, own := c.Add(t), proc.FreeAddress(t)
		_, port, _ := net.SplitHostPort(own)
		inside, advertised = append(inside, own), append(advertised, "localhost:"+port)
		maps.Copy(b.Settings, map[string]string{
			"listeners":                      fmt.Sprintf("CLIENT://%s,inside://%s,CONTROL://127.0.0.1:0", b.Addr, own),
			"advertised.listeners":           fmt.Sprintf("CLIENT://%s,INSIDE://localhost:%s,CONTROL://127.0.0.1:0", b.Addr, port),
			"listener.security.protocol.map": "CLIENT:PLAINTEXT,INSIDE:PLAINTEXT,CONTROL:PLAINTEXT",
			"inter.broker.listener.name":     "INSIDE",
			"control.plane.listener.name":    "CONTROL",
		})
		b.Launch(t, harness.Klamm)
	}
	c.AwaitBrokers(t) // On CLIENT, each is listed at its Addr.

	metadata, err := harness.MetadataAt(inside[0])
	require.NoError(t, err)
	require.Len(t, metadata.Brokers, 2)
	for _, b := range metadata.Brokers {
		require.Equal(t, advertised[b.NodeID], address(b))
	}
	c.CreateTopic(t, "replicated", durable, []int32{0, 1}, []int32{1, 0})
	harness.StartLoad(t, c, "replicated").Verify(t)
}

func testRacks(t *testing.T, c *harness.Cluster) {
	racks := []string{"east", "east", "west", "west"}
	for _, rack := range racks {
		b := c.Add(t)
		b.Settings["broker.rack"] = rack
		b.Launch(t, harness.Klamm)
	}
	c.AwaitBrokers(t)
	metadata, err := c.Brokers[0].Metadata()
	require.NoError(t, err)
	for _, b := range metadata.Brokers {
		require.Equal(t, &racks[b.NodeID], b.Rack)
	}

	_, err = c.Admin(t).CreateTopic(harness.Context(t), 12, 2, nil, "spread")
	require.NoError(t, err)
	led := make([]int, len(racks))
	for _, p := range c.AwaitInSync(t, "spread") {
		require.NotEqual(t, racks[p.Replicas[0]], racks[p.Replicas[1]], "partition %d", p.Partition)
		led[p.Leader]++
	}
	require.Equal(t, slices.Repeat([]int{3}, len(racks)), led)
}
