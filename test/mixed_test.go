package test

import (
	"fmt"
	"testing"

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
		rig.Znodes(t).MoveController(t, controller)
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
		rig.DeleteTopic(t, topic)
		rig.AwaitDeleted(t, topic)
		rig.swap(t, controller, otherKind(controller))
		rig.heal(t)
	}
	rig.verify(t)
}
