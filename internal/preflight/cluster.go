package preflight

import (
	"fmt"
	"maps"
	"slices"

	"klamm/config"
	"klamm/internal/health"
	"klamm/internal/interbroker"
	"klamm/internal/words"
	"klamm/kafka"
)

// Facts are what is known of a live cluster.
type Facts struct {
	health.Cluster
	Self     kafka.BrokerID // NoBroker if it has yet to get an id.
	Settings *config.Broker // With the live ones.
	// Topics has each topic's own settings.
	Topics map[string]map[string]string
	// Peers are the brokers that answered. The one to be swapped is among them.
	Peers []Peer
	// TieredByKlamm are the topics that have pointers to an object store.
	TieredByKlamm []string
	// WithoutTiering are the ids of the live brokers that could not follow those.
	WithoutTiering []string
}

// Peer is what a broker says of itself.
type Peer struct {
	ID     kafka.BrokerID
	Served interbroker.Served
	// Protocol is its inter.broker.protocol.version, unless it Withheld that.
	Protocol string
	Withheld error
}

// Judge lists what stands in the way of a swap.
func (f Facts) Judge() []Finding {
	return slices.Concat(f.protocols(), f.topicSettings(), f.tiering(), f.availability())
}

func (f Facts) protocols() (findings []Finding) {
	ours := f.Settings.Protocol
	for _, peer := range f.Peers {
		theirs, known := interbroker.Parse(peer.Protocol)
		switch err := peer.Served.Check(ours); {
		case err != nil:
			findings = append(findings, Errorf(ProtocolVersion, "broker %d: %v", peer.ID, err))
		case peer.Withheld != nil:
			findings = append(findings, Warningf(ProtocolVersion,
				"broker %d does not tell its inter.broker.protocol.version (%v); make sure that it is %s", peer.ID, peer.Withheld, ours.Release()))
		case !known:
			findings = append(findings, Errorf(ProtocolVersion,
				"broker %d runs with inter.broker.protocol.version %q; %s", peer.ID, peer.Protocol, interbroker.UpgradeStep))
		case theirs.Before(ours):
			findings = append(findings, Errorf(ProtocolRaised,
				"broker %d runs with inter.broker.protocol.version %s, and this file means %s; set inter.broker.protocol.version=%[2]s",
				peer.ID, theirs.Name, ours.Name))
		}
	}
	return findings
}

func (f Facts) topicSettings() (findings []Finding) {
	var legacy []string
	for _, topic := range slices.Sorted(maps.Keys(f.Topics)) {
		_, skipped := f.Settings.StoredTopic(f.Topics[topic])
		for _, setting := range skipped {
			findings = append(findings, Errorf(SettingLost, "topic %s: %s", topic, setting))
		}
		if f.Settings.WritesLegacyMessages(f.Topics[topic]) {
			legacy = append(legacy, topic)
		}
	}
	if len(legacy) > 0 {
		findings = append(findings, Errorf(MessageFormat,
			"Klamm does not write the formats from before 0.11; remove message.format.version from %s", words.Some(legacy)))
	}
	return findings
}

// availability asks whether the cluster can do without this broker. If it is
// doing so already, starting the broker can only help.
func (f Facts) availability() (findings []Finding) {
	running := slices.Contains(f.Brokers, f.Self) && !slices.Contains(f.Unreachable, f.Self)
	severity := Error
	if !running {
		severity = Warning
		findings = append(findings, Warningf(Stopped, "this broker is not running, or not answering; starting it takes nothing from the cluster"))
	}
	if len(f.Brokers) == 0 {
		return findings
	}
	for _, p := range health.Check(f.Cluster).Problems {
		summary := p.Summary
		if len(p.Partitions) > 0 {
			summary += ": " + words.Some(p.Partitions)
		}
		findings = append(findings, Finding{severity, Kind(p.Kind), fmt.Sprintf("%s. %s %s", summary, p.Cause, p.NextStep)})
	}
	if running {
		findings = append(findings, f.withoutSelf()...)
	}
	return findings
}

func (f Facts) withoutSelf() (findings []Finding) {
	var alone, short []string
	for _, p := range slices.SortedFunc(slices.Values(f.Partitions), func(a, b health.Partition) int { return a.Compare(b.TopicPartition) }) {
		switch left := len(p.ISR) - 1; {
		case !slices.Contains(p.ISR, f.Self):
		case left == 0:
			alone = append(alone, p.String())
		case left < min(p.MinISR, len(p.Replicas)):
			short = append(short, p.String())
		}
	}
	if len(alone) > 0 {
		findings = append(findings, Errorf(NoOtherReplica,
			"%s would have no leader while broker %d is down. Wait for another replica to be in sync, add one, or pass --accept %s.",
			words.Some(alone), f.Self, NoOtherReplica))
	}
	if len(short) > 0 {
		findings = append(findings, Errorf(WouldFallShort,
			"%s would fall below min.insync.replicas, and refuse acks=all, while broker %d is down. "+
				"Wait for another replica to be in sync, add one, or pass --accept %s.", words.Some(short), f.Self, WouldFallShort))
	}
	return findings
}
