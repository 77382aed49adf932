// Package config holds the table of settings, and turns text from
// server.properties and ZooKeeper into typed values.
//
// The table knows every setting of Kafka 3.9, so none is ignored in silence:
// it is honoured, or reported, or refused. A Broker or a Topic has passed every
// check and never changes; a live change builds a new one.
//
// A program that runs a broker or a log store needs only Load or FromMap, and
// Broker.Topic. The other methods are the broker's way of checking, storing and
// describing the settings that change while it runs.
package config

import (
	"slices"
	"time"
)

// support is what Klamm does about a setting.
type support int

const (
	honoured    support = iota
	meaningless         // Setting it earns a note.
	unsupported         // Any value but the default earns a warning.
	refused             // Any value but the default is an error: it guards data or access.
)

// Initial values that many rows share.
const (
	unset   = "\x00" // No value at all, which Kafka describes as null.
	maxInt  = "2147483647"
	maxLong = "9223372036854775807"
)

// setting is one row of the table.
type setting struct {
	name     string
	kind     kind
	initial  string // The default, as text.
	valid    rule
	help     string
	support  support
	live     bool // It can change on a running broker, for one broker or for all.
	unlisted bool // It is described only when it is set.

	perListener     bool     // A listener can have a value of its own; see prefix.go.
	liveForListener bool     // That value can change on one running broker, though the plain one cannot.
	plain           *setting // For a name with a listener's prefix: the row without it.

	brokerName string        // For a topic setting: the broker setting with its default.
	standsFor  string        // For a fallback: the setting in milliseconds that wins over it.
	unit       time.Duration // For a fallback: its unit.
}

// section is a run of rows with a title in the manual, or else with one reason
// why Klamm does not act on them.
type section struct {
	title    string
	support  support
	reason   string
	settings []setting
}

var honouredSections = []section{
	identitySettings, networkSettings, controllerSettings, replicationSettings, storageSettings, groupSettings,
	transactionSettings, zooKeeperSecuritySettings, tlsSettings, saslSettings, secretSettings,
	authorizationSettings, quotaSettings, httpSettings, tieringSettings, fallbackSettings,
}

// table finds settings by name.
type table map[string]*setting

var topicTable, brokerTable = tableOf(topicSettings), tableOf(brokerSettings())

func tableOf(settings []setting) table {
	byName := make(table, len(settings))
	for i := range settings {
		byName[settings[i].name] = &settings[i]
	}
	return byName
}

// TopicListDefault returns the default of a topic's setting, if that is a list.
func TopicListDefault(name string) (items string, isList bool) { return topicTable.listDefault(name) }

// BrokerListDefault returns the default of a broker's setting, if that is a list.
func BrokerListDefault(name string) (items string, isList bool) { return brokerTable.listDefault(name) }

func (t table) listDefault(name string) (items string, isList bool) {
	if s := t.find(name); s != nil && s.kind == listKind {
		return s.defaultValue().text, true
	}
	return "", false
}

func brokerSettings() []setting {
	var all []setting
	for _, section := range slices.Concat(honouredSections, otherSections) {
		for _, s := range section.settings {
			if section.support != honoured {
				s.support, s.help = section.support, section.reason
			}
			all = append(all, s)
		}
	}
	for _, s := range topicSettings {
		if s.brokerName != "" {
			all = append(all, s.asBrokerSetting())
		}
	}
	return all
}

// asBrokerSetting derives the row that gives a topic setting its default.
func (s setting) asBrokerSetting() setting {
	s.name, s.brokerName = s.brokerName, ""
	s.live = s.support == honoured
	if len(fallbacksOf(s.name)) > 0 {
		s.initial = unset
	}
	if s.name == retentionSetting {
		s.valid = rule{} // Here any negative number means no limit.
	}
	return s
}

const retentionSetting = "log.retention.ms"

// fallbacksOf lists the settings that are read, in order, when name is unset.
func fallbacksOf(name string) []setting {
	var fallbacks []setting
	for _, s := range fallbackSettings.settings {
		if s.standsFor == name {
			fallbacks = append(fallbacks, s)
		}
	}
	return fallbacks
}
