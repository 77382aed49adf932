//go:build full

package test

import (
	"flag"
	"math/rand/v2"
	"testing"

	"klamm/test/harness"
)

var soakSeed = flag.Uint64("soak-seed", 1, "chooses the faults of the soak suite")

// The faults of the quick tests in a random order, while brokers change kind.
func TestFullSoak(t *testing.T) {
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	rig := startFaultRig(t, harness.StartCluster(t, quickFailover, harness.Klamm, harness.Klamm, harness.Java))
	changeKind := fault{"kill a broker and start the other kind", func(t *testing.T, r faultRig) {
		b := r.Brokers[random.IntN(len(r.Brokers))]
		r.crash(t, b, otherKind(b))
	}}
	for range 15 {
		rig.suffer(t, faults[random.IntN(len(faults))])
		rig.suffer(t, changeKind)
	}
	rig.verify(t)
}
