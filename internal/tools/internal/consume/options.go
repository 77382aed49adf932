// Package consume is what the tools that read records share: Java's consumer
// properties as options of kgo, with Java's defaults, and one way to poll.
package consume

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/props"
)

// FetchOptions takes the properties that say how a consumer fetches.
func FetchOptions(p *props.Set) ([]kgo.Opt, client.Isolation) {
	isolation := props.Choice(p, "isolation.level", "read_uncommitted", map[string]client.Isolation{
		"read_uncommitted": client.ReadUncommitted, "read_committed": client.ReadCommitted,
	})
	level := kgo.ReadUncommitted()
	if isolation == client.ReadCommitted {
		level = kgo.ReadCommitted()
	}
	return []kgo.Opt{
		kgo.FetchIsolationLevel(level),
		kgo.FetchMinBytes(p.Int("fetch.min.bytes", 1)),
		kgo.FetchMaxBytes(p.Int("fetch.max.bytes", 50<<20)),
		kgo.FetchMaxPartitionBytes(p.Int("max.partition.fetch.bytes", 1<<20)),
		kgo.FetchMaxWait(p.Millis("fetch.max.wait.ms", 500*time.Millisecond)),
		kgo.Rack(p.Word("client.rack", "")),
	}, isolation
}

// ResetOption takes auto.offset.reset: where to start if the group has no offset.
func ResetOption(p *props.Set, otherwise string) kgo.Opt {
	return kgo.ConsumeResetOffset(props.Choice(p, "auto.offset.reset", otherwise, map[string]kgo.Offset{
		"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd(), "none": kgo.NewOffset().AtCommitted(),
	}))
}

var assignors = map[string]func() kgo.GroupBalancer{
	"RangeAssignor":             kgo.RangeBalancer,
	"RoundRobinAssignor":        kgo.RoundRobinBalancer,
	"StickyAssignor":            kgo.StickyBalancer,
	"CooperativeStickyAssignor": kgo.CooperativeStickyBalancer,
}

// GroupOptions takes the properties that say how a consumer behaves in the group.
func GroupOptions(p *props.Set, group string) []kgo.Opt {
	props.Choice(p, "group.protocol", "classic", map[string]bool{"classic": true})
	var balancers []kgo.GroupBalancer
	for _, class := range cli.List(p.Word("partition.assignment.strategy", "RangeAssignor,CooperativeStickyAssignor")) {
		if assignor, ok := assignors[strings.TrimPrefix(class, "org.apache.kafka.clients.consumer.")]; ok {
			balancers = append(balancers, assignor())
		} else {
			p.Refuse("partition.assignment.strategy=%s: Klamm's tools have Kafka's four assignors, and cannot load Java classes", class)
		}
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.Balancers(balancers...),
		kgo.SessionTimeout(p.Millis("session.timeout.ms", 45*time.Second)),
		kgo.HeartbeatInterval(p.Millis("heartbeat.interval.ms", 3*time.Second)),
		kgo.RebalanceTimeout(p.Millis("max.poll.interval.ms", 5*time.Minute)),
	}
	if instance := p.Word("group.instance.id", ""); instance != "" {
		options = append(options, kgo.InstanceID(instance))
	}
	return options
}
