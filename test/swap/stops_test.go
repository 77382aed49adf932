//go:build full

package swap

import (
	"testing"

	"klamm/test/harness"
)

// stopping is a way to end a broker.
type stopping func(*testing.T, *harness.Broker)

func cleanly(t *testing.T, b *harness.Broker) { b.Shutdown(t) }

func byKill(_ *testing.T, b *harness.Broker) { b.Kill() }

// inTurns lets one run of a slow test have both.
func inTurns(t *testing.T, b *harness.Broker) {
	[]stopping{cleanly, byKill}[b.ID%2](t, b)
}
