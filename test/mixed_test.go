package test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func otherKind(b *harness.Broker) harness.Kind {
	if b.Kind == harness.Java {
		return harness.Klamm
	}
	return harness.Java
}

// Klamm talking only to itself would hide its mistakes on the wire, in znodes and
// on disk. Here each kind is controller over both, follows the other, and starts
// on the other's disk after a crash and after a clean stop.
func TestJavaAndKlammShareACluster(t *testing.T) {
	t.Parallel()
	rig := startFaultRig(t, harness.StartCluster(t, quickFailover, harness.Java, harness.Klamm, harness.Java))
	controller := rig.Brokers[0]
	for range 2 {
		t.Log("the controller is", controller.Kind)
		openZnodes(t, rig.Cluster).moveController(t, rig.Cluster, controller)
		topic := fmt.Sprint("under-", controller.Kind)
		rig.CreateTopic(t, topic, durable, everyLeader...)
		rig.loads[topic] = harness.StartLoad(t, rig.Cluster, topic)

		for _, b := range rig.Brokers[1:] {
			t.Log("kill a leader that is", b.Kind)
			rig.crash(t, b, otherKind(b))
			rig.heal(t)
		}

		rig.loads[topic].Verify(t)
		delete(rig.loads, topic)
		deleteTopic(t, rig.Cluster, topic)
		rig.swap(t, controller, otherKind(controller))
		rig.heal(t)
	}
	rig.verify(t)
}

// deleteTopic waits until no znode and no live directory is left.
func deleteTopic(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	z := openZnodes(t, c)
	deleted, err := c.Admin(t).DeleteTopic(harness.Context(t), topic)
	require.NoError(t, err)
	require.NoError(t, deleted.Err)
	harness.Eventually(t, topic+" to be gone", func() error {
		for _, parent := range []string{"/brokers/topics/", "/config/topics/", "/admin/delete_topics/"} {
			if exists, _, err := z.Exists(z.chroot + parent + topic); exists || err != nil {
				return fmt.Errorf("%s%s is left (%w)", parent, topic, err)
			}
		}
		for _, b := range c.Brokers {
			if left, _ := filepath.Glob(filepath.Join(b.Dir, topic+"-[0-9]")); left != nil {
				return fmt.Errorf("%s is left", left)
			}
		}
		return nil
	})
}
