package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Loss is a setting that a Java broker acts on and Klamm would not.
type Loss struct {
	Warning
	PlugIn bool // It names a Java class.
}

// plugInLists are the settings, other than those of kind Class, that name classes.
var plugInLists = []string{"metric.reporters", "kafka.metrics.reporters", "security.providers"}

// substitutes say what to use in place of a plug-in, by a part of its class's name.
var substitutes = []struct{ class, advice string }{
	{"CruiseControlMetricsReporter", "Balance with `klamm rebalance` and `klamm drain`, or have Cruise Control sample Klamm's /metrics from Prometheus"},
	{"Reporter", "Scrape Klamm's /metrics with Prometheus instead"},
	{"", "Remove it if the cluster can do without it"},
}

// Losses lists what would change meaning if Klamm took the place of a Java broker
// with these settings, be they in its file or in ZooKeeper.
func (b *Broker) Losses() (losses []Loss) {
	for _, name := range slices.Sorted(maps.Keys(brokerTable)) {
		if s, v := brokerTable[name], b.values[name]; s.support == unsupported && v != s.defaultValue() {
			losses = append(losses, s.losses(v)...)
		}
	}
	for _, stored := range []map[string]string{b.layers.storedForCluster, b.layers.storedForBroker} {
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			known := brokerTable[name] != nil || strings.HasPrefix(name, "listener.name.")
			if _, err := parseLive(name, stored[name]); known && err != nil && !errors.Is(err, errNoEffect) {
				losses = append(losses, Loss{Warning: Warning{Origin: "live settings", Setting: name, Message: "Klamm would ignore it: " + err.Error()}})
			}
		}
	}
	return losses
}

func (s *setting) losses(v value) (losses []Loss) {
	if s.kind != Class && !slices.Contains(plugInLists, s.name) {
		return []Loss{{Warning: Warning{Setting: s.name, Message: s.remark(v)}}}
	}
	for _, class := range v.list() {
		for _, substitute := range substitutes {
			if strings.Contains(class, substitute.class) {
				message := fmt.Sprintf("Klamm cannot load the Java class %q. %s.", class, substitute.advice)
				losses = append(losses, Loss{Warning{Setting: s.name, Message: message}, true})
				break
			}
		}
	}
	return losses
}
