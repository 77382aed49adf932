package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The sources of a value, the strongest first.
const (
	fromTopic          = kmsg.ConfigSourceDynamicTopicConfig
	fromThisBroker     = kmsg.ConfigSourceDynamicBrokerConfig
	fromClusterDefault = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	fromFile           = kmsg.ConfigSourceStaticBrokerConfig
	fromDefault        = kmsg.ConfigSourceDefaultConfig
)

// Entry is one setting as DescribeConfigs reports it.
type Entry struct {
	Name      string
	Value     *string // Nil if it is unset or sensitive.
	Source    kmsg.ConfigSource
	Type      kmsg.ConfigType
	ReadOnly  bool      // It cannot change on a running broker.
	Sensitive bool      // It is a password.
	Synonyms  []Synonym // All that could give the value, the strongest first.
	Help      string
}

// Synonym is a value for a setting under one of its names, from one source.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// Describe lists the broker's settings by name.
func (b *Broker) Describe() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(b.values)) {
		s := brokerTable.find(name)
		if entry := s.describe(b.values[name], b.synonyms(s)); !s.unlisted || entry.Source != fromDefault {
			entries = append(entries, entry)
		}
	}
	return entries
}

// DescribeClusterDefault lists the live defaults that are stored for all brokers.
func (b *Broker) DescribeClusterDefault() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(b.layers.clusterDefault)) {
		s, v := brokerTable.find(name), b.layers.clusterDefault[name]
		entries = append(entries, s.describe(v, []Synonym{{name, s.shown(v), fromClusterDefault}}))
	}
	return entries
}

// DescribeTopic lists by name the settings of a topic with these overrides.
func (b *Broker) DescribeTopic(overrides map[string]string) []Entry {
	valid, _ := parseTopicOverrides(overrides)
	vs := b.topicValues(valid)
	entries := make([]Entry, 0, len(topicTable))
	for _, name := range slices.Sorted(maps.Keys(topicTable)) {
		s := topicTable[name]
		var synonyms []Synonym
		if v, overridden := valid[name]; overridden {
			synonyms = append(synonyms, Synonym{name, s.shown(v), fromTopic})
		}
		if s.brokerName != "" {
			synonyms = append(synonyms, b.synonyms(brokerTable[s.brokerName])...)
		}
		entry := s.describe(vs[name], synonyms)
		if entry.ReadOnly = false; !s.unlisted || entry.Source != fromDefault {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (s *setting) describe(v value, synonyms []Synonym) Entry {
	entry := Entry{
		Name: s.name, Value: s.shown(v), Source: fromDefault, Type: kmsg.ConfigType(s.kind),
		ReadOnly: !s.live, Sensitive: s.kind == passwordKind, Synonyms: synonyms, Help: s.help,
	}
	if len(synonyms) > 0 {
		entry.Source = synonyms[0].Source
	}
	return entry
}

func (s *setting) shown(v value) *string {
	if v.null || s.kind == passwordKind {
		return nil
	}
	return &v.text
}

// synonyms lists the values under s's name and those of its fallbacks. Like
// Kafka's, the list starts at the first that has s's own name: retention.ms is
// thus said to be a default when only log.retention.hours gives it, and tools
// that show what differs from the defaults leave it out.
func (b *Broker) synonyms(s *setting) []Synonym {
	first := brokerTable.find(cmp.Or(s.standsFor, s.name))
	family := append([]setting{*first}, fallbacksOf(first.name)...)
	var synonyms []Synonym
	add := func(member *setting, v value, source kmsg.ConfigSource) {
		if len(synonyms) > 0 || member.name == s.name {
			synonyms = append(synonyms, Synonym{member.name, member.shown(v), source})
		}
	}
	sources := []kmsg.ConfigSource{fromThisBroker, fromClusterDefault, fromFile}
	for i, layer := range []layer{b.layers.thisBroker, b.layers.clusterDefault, b.layers.static} {
		for _, member := range family {
			if v, set := layer[member.name]; set {
				add(&member, v, sources[i])
			}
		}
	}
	if s.plain != nil {
		return append(synonyms, b.synonyms(s.plain)...)
	}
	for _, member := range family {
		if v := member.defaultValue(); !v.null {
			add(&member, v, fromDefault)
		}
	}
	return synonyms
}
