// Package props holds what a tool is given under the names of Kafka's Java
// clients, in a file or as key=value. Each property is honoured, refused or
// warned about, and never dropped in silence.
package props

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"klamm/internal/properties"
	"klamm/internal/tools/internal/cli"
)

// Set is the properties that have not been read yet. Reading one takes it
// out, so that Finish can name those which nothing honoured.
type Set struct {
	values   map[string]string
	mistakes []error
}

// Load reads a file, if there is one, and lays "key=value" pairs over it.
func Load(file string, pairs []string) (*Set, error) {
	p := &Set{values: map[string]string{}}
	if file != "" {
		entries, err := properties.ReadFile(file)
		if err != nil {
			return nil, err
		}
		maps.Copy(p.values, properties.Map(entries))
	}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("property %q is not in the form key=value", pair)
		}
		p.values[strings.TrimSpace(key)] = value
	}
	return p, nil
}

// FromFlags lets the flags that were given override the properties that they stand for.
func (p *Set) FromFlags(cmd *cobra.Command, keyOfFlag map[string]string) {
	for _, flag := range cli.Given(cmd, slices.Sorted(maps.Keys(keyOfFlag))...) {
		p.values[keyOfFlag[flag]] = cmd.Flags().Lookup(flag).Value.String()
	}
}

// Default gives a property the tool's own default, in place of the client's.
func (p *Set) Default(key, value string) {
	if strings.TrimSpace(p.values[key]) == "" {
		p.values[key] = value
	}
}

// Has reports whether a property is set, if only to nothing.
func (p *Set) Has(key string) bool {
	_, set := p.values[key]
	return set
}

// Text takes a value exactly as it was written.
func (p *Set) Text(key, otherwise string) string {
	value, ok := p.values[key]
	if !ok {
		return otherwise
	}
	delete(p.values, key)
	return value
}

// Word takes a value without the blanks around it. An empty one counts as unset.
func (p *Set) Word(key, otherwise string) string {
	if value := strings.TrimSpace(p.Text(key, "")); value != "" {
		return value
	}
	return otherwise
}

// Int takes a whole number from 0 up. Larger ones count as the largest int32.
func (p *Set) Int(key string, otherwise int32) int32 {
	text := p.Word(key, "")
	if text == "" {
		return otherwise
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		p.Refuse("%s=%s: want a whole number from 0 up", key, text)
		return otherwise
	}
	return int32(number)
}

// Millis takes a number of milliseconds.
func (p *Set) Millis(key string, otherwise time.Duration) time.Duration {
	return time.Duration(p.Int(key, int32(otherwise.Milliseconds()))) * time.Millisecond
}

// Bool takes true or false.
func (p *Set) Bool(key string, otherwise bool) bool {
	return Choice(p, key, strconv.FormatBool(otherwise), map[string]bool{"true": true, "false": false})
}

// Choice takes one of a set of words, in any case.
func Choice[T any](p *Set, key, otherwise string, choices map[string]T) T {
	word := p.Word(key, otherwise)
	for name, choice := range choices {
		if strings.EqualFold(name, word) {
			return choice
		}
	}
	p.Refuse("%s=%s: want one of %s", key, word, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	return choices[otherwise]
}

// Refuse records a mistake for Finish.
func (p *Set) Refuse(format string, args ...any) {
	p.mistakes = append(p.mistakes, fmt.Errorf(format, args...))
}

// Finish returns every mistake, or else warns of each property that was not
// taken. It does not show their values, which may be passwords.
func (p *Set) Finish(cmd *cobra.Command) error {
	if len(p.mistakes) > 0 {
		return errors.Join(p.mistakes...)
	}
	for _, key := range slices.Sorted(maps.Keys(p.values)) {
		cli.Warn(cmd, "property %q has no effect in %s", properties.Shown(key), cli.Script(cmd))
	}
	return nil
}
