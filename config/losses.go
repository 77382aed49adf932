package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Loss is a setting that a Java broker acts on and Klamm would not.
type Loss struct {
	Warning
	PlugIn bool // It names a Java class.
	Guard  bool // It guards data or access.
}

// plugInLists are the settings, other than those of classKind, that name classes.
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
	for _, name := range slices.Sorted(maps.Keys(b.values)) {
		if s, v := brokerTable.find(name), b.values[name]; s.support == unsupported && v != s.defaultValue() {
			losses = append(losses, s.losses(v)...)
		}
	}
	return slices.Concat(losses,
		b.ignored("the cluster's live defaults", b.layers.storedForCluster, b.layers.clusterDefault, parseClusterDefault),
		b.ignored("this broker's live settings", b.layers.storedForBroker, b.layers.thisBroker, b.parseOwn))
}

// ignored lists the entries of a live layer that are stored, and not in force.
func (b *Broker) ignored(origin string, stored map[string]string, inForce layer, parse liveParser) (losses []Loss) {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		s := brokerTable.find(name)
		if _, kept := inForce[name]; kept || s == nil {
			continue
		}
		if v, err := s.parse(stored[name]); err == nil && v == b.values[name] {
			continue // The file says the same.
		}
		_, err := parse(name, stored[name])
		losses = append(losses, Loss{
			Warning: Warning{Origin: origin, Setting: name, Message: fmt.Sprintf(
				"Klamm cannot put it in force (%v); remove it with kafka-configs.sh", cmp.Or(err, errConflicting))},
			// Going on without a secret lets nobody more in, but without a list of whom to trust it may.
			Guard: s.support == refused || (s.kind != passwordKind && guarding.MatchString(name)) || strings.HasSuffix(name, "ssl.truststore.certificates"),
		})
	}
	return losses
}

var errConflicting = errors.New("it conflicts with another setting")

// guarding matches the live settings that decide who gets in.
var guarding = regexp.MustCompile(`(^|\.)(ssl|sasl)\.|^listeners$|^listener\.security\.protocol\.map$`)

// CheckGuards returns an error if a setting in ZooKeeper guards data or access,
// and is not in force. A broker must not start as if it were.
func (b *Broker) CheckGuards() error {
	var problems []Warning
	for _, loss := range b.Losses() {
		if loss.Guard {
			problems = append(problems, loss.Warning)
		}
	}
	return listed(problems)
}

func (s *setting) losses(v value) (losses []Loss) {
	if s.kind != classKind && !slices.Contains(plugInLists, s.name) {
		return []Loss{{Warning: Warning{Setting: s.name, Message: s.remark(v)}}}
	}
	for _, class := range v.list() {
		for _, substitute := range substitutes {
			if strings.Contains(class, substitute.class) {
				message := fmt.Sprintf("Klamm cannot load the Java class %q. %s.", class, substitute.advice)
				losses = append(losses, Loss{Warning: Warning{Setting: s.name, Message: message}, PlugIn: true})
				break
			}
		}
	}
	return losses
}
