package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// WithDynamic returns b's static settings under the live ones that ZooKeeper
// holds for all brokers and for this one. They replace any that b had. What
// cannot be put in force is skipped and reported.
func (b *Broker) WithDynamic(clusterDefault, thisBroker map[string]string) (*Broker, []Warning) {
	l := layers{static: b.layers.static, storedForCluster: maps.Clone(clusterDefault), storedForBroker: maps.Clone(thisBroker)}
	var clusterWarnings, brokerWarnings []Warning
	l.clusterDefault, clusterWarnings = parseDynamic("the cluster's live defaults", clusterDefault, parseClusterDefault)
	l.thisBroker, brokerWarnings = parseDynamic("this broker's live settings", thisBroker, b.parseOwn)
	warnings := slices.Concat(clusterWarnings, brokerWarnings)
	for {
		next, conflicts := build(l)
		if len(conflicts) == 0 {
			return next, warnings
		}
		// The static settings agree among themselves, so a live one has a part in this.
		p, before := conflicts[0], len(l.clusterDefault)+len(l.thisBroker)
		warnings = append(warnings, Warning{Origin: "live settings", Setting: p.setting, Message: "ignored: " + p.cause})
		for _, name := range p.settings() {
			delete(l.clusterDefault, name)
			delete(l.thisBroker, name)
		}
		if len(l.clusterDefault)+len(l.thisBroker) == before {
			return b, warnings // The working directory has gone, say.
		}
	}
}

// WithOwn is WithDynamic under the cluster's live defaults that b has.
func (b *Broker) WithOwn(thisBroker map[string]string) *Broker {
	next, _ := b.WithDynamic(b.layers.storedForCluster, thisBroker)
	return next
}

// parseDynamic keeps the settings that Klamm does not act on, though it warns of
// them, so that an operator can find what a Java broker stored, and remove it.
func parseDynamic(origin string, stored map[string]string, parse liveParser) (valid layer, warnings []Warning) {
	valid = layer{}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		v, err := parse(name, stored[name])
		if err != nil {
			warnings = append(warnings, Warning{Origin: origin, Setting: name, Message: "ignored: " + err.Error()})
		}
		if err == nil || errors.Is(err, errNoEffect) {
			valid[name] = v
		}
	}
	return valid, warnings
}

var errNoEffect = errors.New("it has no effect in Klamm")

// liveParser reads an entry of one of the two live layers, as ZooKeeper has it.
type liveParser func(name, text string) (value, error)

func parseClusterDefault(name, text string) (value, error) {
	if s := brokerTable.find(name); s != nil && s.liveForListener && s.plain != nil {
		return value{}, errors.New("it can change only for a single broker, not for all")
	}
	return parseLive(name, text)
}

func (b *Broker) parseOwn(name, text string) (_ value, err error) {
	if isPassword(name) {
		if text, _, err = b.unseal(text); err != nil {
			return value{}, err
		}
	}
	return parseLive(name, text)
}

func parseLive(name, text string) (value, error) {
	s := brokerTable.find(name)
	if s == nil {
		return value{}, errors.New(explainUnknownBrokerSetting(name))
	}
	v, err := s.parse(text)
	switch {
	case err != nil || s.live:
		return v, err
	case s.support != honoured:
		return v, fmt.Errorf("%w. %s", errNoEffect, s.help)
	case s.liveForListener:
		return v, errors.New("on a running broker it can change only for one listener, as listener.name.LISTENER." + name)
	case s.standsFor != "":
		return v, errors.New("it cannot change on a running broker; use " + s.standsFor)
	default:
		return v, errors.New("it cannot change on a running broker; set it in server.properties and restart")
	}
}

// CheckThisBroker is the check before proposed is stored as all of this broker's
// live settings. Its errors carry kafka.InvalidConfig. An entry that is already
// stored passes, so that what a Java broker left does not block other changes.
func (b *Broker) CheckThisBroker(proposed map[string]string) error {
	l := b.layers
	l.thisBroker = layer{}
	return checkLive(l, l.thisBroker, l.storedForBroker, proposed, func(name, text string) (value, error) {
		v, err := b.parseOwn(name, text)
		return v, cmp.Or(err, b.checkPrefix(name))
	})
}

// CheckClusterDefault is CheckThisBroker for the live defaults of all brokers.
// They must be sound without this broker's own, which the others do not have.
func (b *Broker) CheckClusterDefault(proposed map[string]string) error {
	l := b.layers
	l.thisBroker, l.clusterDefault = nil, layer{}
	return checkLive(l, l.clusterDefault, l.storedForCluster, proposed, parseClusterDefault)
}

// checkLive parses proposed into target, which is one of l's layers.
func checkLive(l layers, target layer, stored, proposed map[string]string, parse liveParser) error {
	var problems []Warning
	for _, name := range slices.Sorted(maps.Keys(proposed)) {
		v, err := parse(name, proposed[name])
		if old, isStored := stored[name]; err == nil {
			target[name] = v
		} else if !isStored || old != proposed[name] {
			problems = append(problems, Warning{Setting: name, Message: err.Error()})
		}
		if len(problems) == maxListedProblems {
			break
		}
	}
	if len(problems) == 0 {
		_, conflicts := build(l)
		for _, p := range conflicts {
			problems = append(problems, Warning{Setting: p.setting, Message: p.cause})
		}
	}
	if len(problems) > 0 {
		return invalidConfig(problems)
	}
	return nil
}
