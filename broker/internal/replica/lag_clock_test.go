package replica

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/logstore"
)

func TestLagClockStandsStillWithTheBroker(t *testing.T) {
	const s, patience = time.Second, 30 * time.Second
	for name, test := range map[string]struct {
		elapsed, counted time.Duration
		disk             logstore.Stall
		fetchWaits, hung bool
	}{
		"all is well":           {elapsed: s, counted: s},
		"a tick is a bit late":  {elapsed: 2 * s, counted: 2 * s},
		"the process is paused": {elapsed: time.Minute, counted: s},
		"a write waits":         {elapsed: s, disk: logstore.Stall{Access: s}},
		"a fetch waits":         {elapsed: s, fetchWaits: true},
		"a sync is slow":        {elapsed: s, counted: s, disk: logstore.Stall{Sync: patience}},
		"a write hangs":         {elapsed: s, counted: s, disk: logstore.Stall{Access: patience}, hung: true},
		"a sync hangs":          {elapsed: s, counted: s, disk: logstore.Stall{Sync: syncPatience * patience}, hung: true},
	} {
		t.Run(name, func(t *testing.T) {
			var clock lagClock
			began := time.Unix(1000, 0)
			clock.tick(began, s, patience, nil, false)
			test.disk.Dir = "/data"
			clock.tick(began.Add(test.elapsed), s, patience, []logstore.Stall{test.disk}, test.fetchWaits)
			require.Equal(t, test.counted, clock.read(began.Add(test.elapsed)).Sub(began))
			require.Equal(t, test.hung, clock.hungDir == "/data")
		})
	}
}
