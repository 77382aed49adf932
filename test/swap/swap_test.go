//go:build full

package swap

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func TestFullSwapWithCleanStops(t *testing.T) {
	swapAndReturn(t, startJava(t, harness.Java, nil), cleanly)
}

func TestFullSwapWithKills(t *testing.T) {
	swapAndReturn(t, startJava(t, harness.Java, nil), byKill)
}

func TestFullSwapFromOldJava(t *testing.T) {
	c := startJava(t, harness.OldJava, map[string]string{"inter.broker.protocol.version": "2.8"})

	// A file that leaves the version out means 2.8 to these brokers, and 3.9 to Klamm.
	const step = "set inter.broker.protocol.version=2.8"
	requireObjection(t, c.Brokers[0], "protocol-version", step, "--override", "inter.broker.protocol.version=3.9")
	requireRefusal(t, c, map[string]string{"inter.broker.protocol.version": "3.9"}, step)

	swapAndReturn(t, c, inTurns)
}

// This is the control: what the other tests ask of Klamm holds for Kafka alone,
// and the errors that they let pass are ones that Kafka brings upon itself.
func TestFullSwapJavaForJava(t *testing.T) {
	c := startJava(t, harness.Java, nil)
	work := startWork(t, c, c)
	roll(t, c, work, harness.Java, cleanly)
	roll(t, c, work, harness.Java, byKill)
	work.verify(t)
	requireNoNewJavaErrors(t, c)
}

func startJava(t *testing.T, java harness.Kind, more map[string]string) *harness.Cluster {
	settings := maps.Clone(busySettings)
	maps.Copy(settings, more)
	return harness.StartCluster(t, settings, java, java, java)
}

// swapAndReturn takes a cluster of Java brokers to Klamm and back, under load.
func swapAndReturn(t *testing.T, c *harness.Cluster, stop stopping) {
	java, work := c.Brokers[0].Kind, startWork(t, c, c)
	roll(t, c, work, harness.Klamm, stop)
	roll(t, c, work, java, stop)
	work.verify(t)
	requireNoNewJavaErrors(t, c)
}

// roll follows the runbook, except that it takes the controller second: so each
// kind gets to control a cluster that has both.
func roll(t *testing.T, c *harness.Cluster, work *work, to harness.Kind, stop stopping) {
	first := int(c.Controller(t).ID) + len(c.Brokers) - 1
	for i := range c.Brokers {
		b := c.Brokers[(first+i)%len(c.Brokers)]
		t.Logf("broker %d goes from %s to %s, under a controller that is %s", b.ID, b.Kind, to, c.Controller(t).Kind)
		require.Contains(t, check(t, b, "--wait", "80s").Run(t), "Safe to swap")
		stop(t, b)
		c.AwaitGone(t, b)
		work.awaitProgress(t)
		b.Start(t, to)
		work.settle(t, b)
	}
}

// anyRoll matches the errors that Java brokers also log in a roll without Klamm.
var anyRoll = []string{
	`cannot become follower since the new leader -1 is unavailable`, // When the controller itself has died.
}

// requireNoNewJavaErrors also lets pass those that the test has provoked.
func requireNoNewJavaErrors(t *testing.T, c *harness.Cluster, provoked ...string) {
	if c.Brokers[0].Kind == harness.OldJava {
		// A killed Klamm may not have written the index of an active segment. Either
		// release rebuilds it after a crash anyway, but 2.8 remarks on it.
		provoked = append(provoked, `Could not find offset index file`)
	}
	expected := regexp.MustCompile(strings.Join(slices.Concat(anyRoll, provoked), "|"))
	logged := regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\d \S+,\d{3} (?:ERROR|FATAL) (.*\n(?:[a-z]+\..*)?)`) // With its exception.
	for _, b := range c.Brokers {
		errors := slices.DeleteFunc(logged.FindAllString(b.AllOutput(), -1), expected.MatchString)
		if len(errors) > 0 {
			t.Errorf("as Java, broker %d logged %d errors:\n%s", b.ID, len(errors), strings.Join(errors[:min(len(errors), 20)], "\n"))
		}
	}
}
