//go:build full

package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFullClientsAsStaticMembers(t *testing.T) {
	c, java := startCluster(t, nil), java3(t)
	for name, d := range map[string]driver{"java-3.9": java, "librdkafka": librdkafka(t)} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, c, d)
			steady := g.join("steady", "group.instance.id=one")
			g.await("steady")
			old := g.join("old", "group.instance.id=two")
			before := g.await("steady", "old")
			g.round(before, map[string]*member{"steady": steady, "old": old})

			// A rebalance would have to wait for the frozen member, so there is none.
			steady.Pause(t)
			g.stop(old)
			restarted := g.join("restarted", "group.instance.id=two")
			g.produce()
			g.awaitLastRecords(restarted, before["old"])
			steady.Resume(t)
			g.checkRound(shares{"steady": before["steady"], "restarted": before["old"]},
				map[string]*member{"steady": steady, "restarted": restarted})

			twin := g.join("twin", "group.instance.id=two")
			require.NotZero(t, restarted.Wait(t), "the exit code of the fenced member")
			require.Regexp(t, "(?i)fenced", restarted.Output())
			g.round(shares{"steady": before["steady"], "twin": before["old"]}, map[string]*member{"steady": steady, "twin": twin})

			twin.Kill()
			java("remove", c.Bootstrap(), g.name, "two").Run(t)
			g.round(g.await("steady"), map[string]*member{"steady": steady})
			require.Contains(t, java("remove", c.Bootstrap(), g.name, "two").Try(t).Stderr, "UnknownMemberIdException")
		})
	}
}

func (g *group) awaitLastRecords(m *member, partitions []int32) {
	g.t.Helper()
	m.Await(g.t, "the last records", func() error {
		for _, partition := range partitions {
			if !strings.Contains(m.Output(), valueAt(partition, g.end-1)) {
				return fmt.Errorf("partition %d is not read to its end", partition)
			}
		}
		return nil
	})
}
