package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"klamm/internal/properties"
	"klamm/kafka"
)

// Warning is something about a setting that the operator should hear, but that
// does not stop the broker.
type Warning struct {
	Origin  string // Such as "server.properties, line 3"; may be empty.
	Setting string
	Message string
}

// String gives the warning on one line.
func (w Warning) String() string {
	shown := properties.Shown(w.Setting)
	name := properties.Quote(shown)
	if bare := name[1 : len(name)-1]; bare == shown && bare != "" {
		name = bare
	}
	if w.Origin == "" {
		return name + ": " + w.Message
	}
	return w.Origin + ": " + name + ": " + w.Message
}

// problem is a reason to refuse some settings.
type problem struct {
	setting string
	cause   string
	others  []string // The settings with which it conflicts.
}

func problemf(setting, format string, args ...any) problem {
	return problem{setting: setting, cause: fmt.Sprintf(format, args...)}
}

// with names the other settings that have a part in the problem.
func (p problem) with(others ...string) problem {
	p.others = others
	return p
}

func (p problem) settings() []string { return append([]string{p.setting}, p.others...) }

// listed joins problems into one error with a line for each.
func listed(problems []Warning) error {
	lines := make([]error, len(problems))
	for i, p := range problems {
		lines[i] = errors.New(p.String())
	}
	return errors.Join(lines...)
}

// maxListedProblems keeps an error within the size of a string on the wire.
const maxListedProblems = 10

// invalidConfig is the error for a client whose settings have these problems.
func invalidConfig(problems []Warning) error {
	return kafka.Errorf(kafka.InvalidConfig, "%w", listed(problems[:min(len(problems), maxListedProblems)]))
}

// replacedSettings are those that older guides show, and that Kafka 3.9 ignores.
var replacedSettings = map[string]string{
	"port": "listeners", "host.name": "listeners",
	"advertised.port": "advertised.listeners", "advertised.host.name": "advertised.listeners",
	"quota.producer.default": "kafka-configs.sh --alter --entity-type clients --entity-default --add-config producer_byte_rate=BYTES",
	"quota.consumer.default": "kafka-configs.sh --alter --entity-type clients --entity-default --add-config consumer_byte_rate=BYTES",
}

// explainUnknownBrokerSetting is for a name that is not in the broker's table.
func explainUnknownBrokerSetting(name string) string {
	switch {
	case strings.HasPrefix(name, listenerPrefix) && brokerTable.find(strings.ToLower(name)) != nil:
		return "as in Kafka, the prefix must be in lower case"
	case strings.HasPrefix(name, listenerPrefix):
		return "a single listener has no such setting"
	case replacedSettings[name] != "":
		return "Kafka 3.0 removed this setting; use " + replacedSettings[name]
	case topicTable[name] != nil && topicTable[name].brokerName != "":
		return "this is a topic's setting; a broker's is " + topicTable[name].brokerName
	default:
		return "unknown setting" + brokerTable.suggest(name)
	}
}

// suggest returns "; did you mean X?", or nothing if no setting is close to name.
func (t table) suggest(name string) string {
	const maxDistance = 3
	name = strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
	suggestion, least := "", maxDistance+1
	for _, known := range slices.Sorted(maps.Keys(t)) {
		if max(len(known)-len(name), len(name)-len(known)) > maxDistance {
			continue
		}
		if distance := editDistance(name, known); distance < least {
			suggestion, least = "; did you mean "+known+"?", distance
		}
	}
	return suggestion
}

// editDistance is Levenshtein's, over bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
