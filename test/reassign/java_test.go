//go:build full

package reassign

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func TestFullReassignOnJava(t *testing.T) {
	r := newRig(t, map[string]string{"zookeeper.session.timeout.ms": "6000", "file.delete.delay.ms": "100"}, harness.Java, harness.Java, harness.Java)
	r.testTools(t, harness.Java)

	require.Contains(t, r.klamm(t, "drain", "0", "--leaders-only", "--execute").Try(t).Stderr, "needs a Klamm controller")
	r.klamm(t, "drain", "2", "--execute").Run(t)
	replicas, _ := r.count(t)
	require.Zero(t, replicas[2])
	r.klamm(t, "rebalance", "--execute").Run(t)
	replicas, _ = r.count(t)
	require.ElementsMatch(t, []int{1, 1, 2}, replicas[:3])
	r.awaitTidy(t)
}

// A move that one kind of controller starts is finished by the other.
func TestFullReassignMixed(t *testing.T) {
	r := newRig(t, map[string]string{"zookeeper.session.timeout.ms": "6000"}, harness.Klamm)
	r.Start(t, harness.Java, harness.Java)
	r.CreateTopic(t, "t", map[string]string{"file.delete.delay.ms": "100"}, []int32{1})
	load := harness.StartLoad(t, r.Cluster, "t")
	handOverTo := func(kind harness.Kind) {
		harness.Eventually(t, "a controller of the other kind", func() error {
			if r.Controller(t).Kind == kind {
				return nil
			}
			r.shell(t, `zookeeper-shell.sh "$ZOOKEEPER" delete /controller`).Try(t)
			return errors.New("the wrong kind won")
		})
	}

	require.Equal(t, harness.Klamm, r.Controller(t).Kind)
	r.reassign(t, planOf("t", "[2,0]"), "--execute", "--wait").Run(t)
	r.awaitTidy(t)
	for _, step := range []struct {
		finisher harness.Kind
		plan     string
	}{{harness.Java, planOf("t", "[1,0]")}, {harness.Klamm, planOf("t", "[2,1]")}} {
		// A Klamm leader's throttle holds the move open from its first bytes.
		r.reassign(t, planOf("t", "[0]"), "--execute", "--wait").Run(t)
		r.reassign(t, step.plan, "--execute", "--throttle", "1").Run(t)
		handOverTo(step.finisher)
		require.True(t, r.moving(t))
		r.reassign(t, step.plan, "--execute", "--wait", "--throttle", fast).Run(t)
	}
	r.awaitTidy(t)
	load.Verify(t)
}
