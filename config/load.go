package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"klamm/internal/properties"
)

// Load reads a server.properties file, and then overrides of the form
// key=value. The error lists every mistake, one to a line. Warnings are
// returned with an error too.
func Load(path string, overrides []string) (*Broker, []Warning, error) {
	return LoadWithEnvironment(path, nil, overrides)
}

// LoadWithEnvironment is Load with one more layer between the file and the
// overrides: the KAFKA_* variables of environ, as Kafka's images read them.
func LoadWithEnvironment(path string, environ, overrides []string) (*Broker, []Warning, error) {
	l := &loader{path: path}
	layered, err := l.readFile()
	if err != nil {
		return nil, nil, err
	}
	l.layEnvironment(layered, environ)
	for _, override := range overrides {
		name, text, found := strings.Cut(override, "=")
		a := assignment{name: strings.TrimSpace(name), text: text, origin: "--override"}
		if !found {
			l.refuse(a, "an override has the form key=value")
		} else if l.admit(&a) {
			layered.Set(a.name, a)
		}
	}
	var assignments []assignment
	for _, key := range layered.AllKeys() {
		assignments = append(assignments, layered.Get(key).(assignment))
	}
	return l.finish(assignments)
}

// FromMap is Load for settings that come from a program. It does not require
// zookeeper.connect, since such a broker may run on the embedded tree.
func FromMap(settings map[string]string) (*Broker, []Warning, error) {
	l := &loader{}
	var assignments []assignment
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if a := (assignment{name: name, text: settings[name]}); l.admit(&a) {
			assignments = append(assignments, a)
		}
	}
	return l.finish(assignments)
}

// assignment is a setting as it was written, and where.
type assignment struct {
	name, text string
	origin     string
	order      int
}

// loader gathers all that is to be said about one broker's static settings.
type loader struct {
	path     string
	admitted int
	warnings []Warning
	problems []Warning
}

func (l *loader) warn(a assignment, message string) {
	l.warnings = append(l.warnings, Warning{Origin: a.origin, Setting: a.name, Message: message})
}

func (l *loader) refuse(a assignment, cause string) {
	l.problems = append(l.problems, Warning{Origin: a.origin, Setting: a.name, Message: cause})
}

// admit numbers a, and reports whether it names a setting. This is asked before
// viper sees the name: viper ignores case, and Kafka does not.
func (l *loader) admit(a *assignment) bool {
	if brokerTable.find(a.name) == nil {
		l.warn(*a, "ignored: "+explainUnknownBrokerSetting(a.name))
		return false
	}
	l.admitted++
	a.order = l.admitted
	return true
}

func (l *loader) readFile() (*viper.Viper, error) {
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, properties.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	// Dots must not nest: broker.id stands beside broker.id.generation.enable.
	layered := viper.NewWithOptions(viper.KeyDelimiter("\x00"), viper.WithDecoderRegistry(l))
	layered.SetConfigType("properties")
	if err := layered.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, cmp.Or(errors.Unwrap(err), err))
	}
	return layered, nil
}

// Decoder makes the loader viper's codec for the one format that it reads.
func (l *loader) Decoder(string) (viper.Decoder, error) { return l, nil }

// Decode gives viper an assignment for each setting in the file.
func (l *loader) Decode(data []byte, into map[string]any) error {
	entries, err := properties.Parse(data)
	if err != nil {
		return err
	}
	lines := map[string]int{}
	for _, entry := range entries {
		a := assignment{name: entry.Key, text: entry.Value, origin: fmt.Sprintf("%s, line %d", l.path, entry.Line)}
		if !l.admit(&a) {
			continue
		}
		if earlier, repeated := lines[a.name]; repeated {
			l.warn(a, fmt.Sprintf("also set on line %d; the last value wins", earlier))
		}
		into[a.name], lines[a.name] = a, entry.Line
	}
	return nil
}

// finish checks each assignment, and then the settings as a whole.
func (l *loader) finish(assignments []assignment) (*Broker, []Warning, error) {
	slices.SortFunc(assignments, func(a, b assignment) int { return a.order - b.order })
	static, origins, invalid := layer{}, map[string]string{}, map[string]bool{}
	for _, a := range assignments {
		s := brokerTable.find(a.name)
		v, err := s.parse(a.text)
		if err != nil {
			l.refuse(a, err.Error())
			invalid[a.name] = true
			continue
		}
		if remark := s.remark(v); remark != "" {
			l.warn(a, remark)
		}
		static[a.name], origins[a.name] = v, a.origin
	}
	static.mirror("broker.id", "node.id")
	static.mirror("node.id", "broker.id")
	b, conflicts := build(layers{static: static})
	if l.path != "" && b.ZooKeeperConnect == "" {
		conflicts = append(conflicts, problemf("zookeeper.connect", "it must be set, as in localhost:2181/kafka"))
	}
	for _, p := range conflicts {
		// A conflict with the default that stands in for a bad value is no news.
		if !slices.ContainsFunc(p.settings(), func(name string) bool { return invalid[name] }) {
			l.refuse(assignment{name: p.setting, origin: cmp.Or(origins[p.setting], l.path)}, p.cause)
		}
	}
	if len(l.problems) > 0 {
		return nil, l.warnings, listed(l.problems)
	}
	for _, a := range assignments {
		if err := b.checkPrefix(a.name); err != nil {
			l.warn(a, "has no effect: "+err.Error())
		}
	}
	return b, l.warnings, nil
}

// remark is what to tell an operator who has set s to the valid value v, if anything.
func (s *setting) remark(v value) string {
	switch {
	case s.support == meaningless:
		return "has no meaning in Klamm. " + s.help
	case s.support == unsupported && v != s.defaultValue():
		return "is not supported, and has no effect. " + s.help
	case strings.HasSuffix(s.name, jaasSetting) && strings.Count(s.name, ".") < 6:
		return "has no effect, as in Kafka; name it like listener.name.sasl_ssl.plain." + jaasSetting
	case s.support == honoured && s.kind != passwordKind && adviseOnSyntax(v.text) != "":
		return fmt.Sprintf("the value is all of %s: %s", properties.Quote(v.text), adviseOnSyntax(v.text))
	default:
		return ""
	}
}
