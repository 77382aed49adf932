package config

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"klamm/internal/properties"
)

// kind is a setting's type. The values are those of kmsg.ConfigType.
type kind int8

// Kafka's types of settings.
const (
	booleanKind kind = iota + 1
	stringKind
	intKind
	shortKind
	longKind
	doubleKind
	listKind
	classKind
	passwordKind
)

var integerBits = map[kind]int{shortKind: 16, intKind: 32, longKind: 64}

// value is a parsed setting.
type value struct {
	text    string // As Kafka prints it; empty if null.
	null    bool
	integer int64
	real    float64
}

func integerValue(n int64) value { return value{text: strconv.FormatInt(n, 10), integer: n} }

func (v value) boolean() bool  { return v.text == "true" }
func (v value) int32() int32   { return int32(v.integer) }
func (v value) list() []string { return properties.SplitList(v.text) }

// millis reads a number of milliseconds. One that is negative, or too large
// for a Duration, is Forever.
func (v value) millis() time.Duration { return v.duration(time.Millisecond) }

func (v value) duration(unit time.Duration) time.Duration {
	if v.integer < 0 || v.integer > int64(Forever/unit) {
		return Forever
	}
	return time.Duration(v.integer) * unit
}

// values holds a value for each row of a table.
type values map[string]value

func (vs values) get(name string) value {
	v, known := vs[name]
	if !known {
		panic("config: " + name + " is not in the table")
	}
	return v
}

func (t table) defaults() values {
	defaults := make(values, len(t))
	for name, s := range t {
		defaults[name] = s.defaultValue()
	}
	return defaults
}

func (s *setting) defaultValue() value {
	if s.initial == unset {
		return value{null: true}
	}
	v, err := s.kind.parse(s.initial)
	if err != nil {
		panic(fmt.Sprintf("config: the default of %s: %v", s.name, err))
	}
	return v
}

// parse reads text as a value of the setting. Its error quotes the text and,
// where the mistake is a common one, says how to mend it.
func (s *setting) parse(text string) (value, error) {
	text = strings.TrimSpace(text)
	v, err := s.kind.parse(text)
	switch {
	case err != nil:
	case s.valid.allows != nil && !s.valid.allows(v):
		err = errors.New("it must be " + s.valid.text)
	case s.support == refused && v != s.defaultValue():
		return v, fmt.Errorf("%s is not supported. %s", properties.Quote(text), s.help)
	default:
		return v, nil
	}
	if advice := s.advise(text); advice != "" {
		err = errors.New(advice)
	}
	return v, fmt.Errorf("%s is not valid: %w", properties.Quote(text), err)
}

func (k kind) parse(text string) (value, error) {
	switch k {
	case booleanKind:
		if lower := strings.ToLower(text); lower == "true" || lower == "false" {
			return value{text: lower}, nil
		}
		return value{}, errors.New("it must be true or false")
	case shortKind, intKind, longKind:
		n, err := strconv.ParseInt(text, 10, integerBits[k])
		if errors.Is(err, strconv.ErrRange) {
			return value{}, fmt.Errorf("it cannot go beyond %d", n)
		} else if err != nil {
			return value{}, errors.New("it must be a whole number in plain digits")
		}
		return integerValue(n), nil
	case doubleKind:
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return value{}, errors.New("it must be a number, with a point before any decimals")
		}
		return value{text: properties.FormatDouble(x), real: x}, nil
	case listKind:
		return value{text: strings.Join(properties.SplitList(text), ",")}, nil
	default:
		return value{text: text}, nil
	}
}

var (
	trailingComment = regexp.MustCompile(`\s(#|//)`)
	quoted          = regexp.MustCompile(`^(".*"|'.*')$`)
	exponentForm    = regexp.MustCompile(`^\d{1,20}(\.\d{1,20})?[eE]\+?\d{1,2}$`)
	withUnit        = regexp.MustCompile(`^(\d{1,19}) ?([a-z]+)$`)

	byteUnits = map[string]int64{
		"b": 1, "k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10, "m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20,
		"g": 1 << 30, "gb": 1 << 30, "gib": 1 << 30, "t": 1 << 40, "tb": 1 << 40, "tib": 1 << 40,
	}
	millisecondUnits = map[string]int64{"ms": 1, "s": 1e3, "m": 60e3, "min": 60e3, "h": 3600e3, "d": 86400e3}
)

// adviseOnSyntax recognises habits from other file formats.
func adviseOnSyntax(text string) string {
	switch {
	case trailingComment.MatchString(text):
		return "a comment cannot follow a value; put it on a line of its own"
	case quoted.MatchString(text):
		return "quotes count as part of a value; leave them out"
	default:
		return ""
	}
}

// advise says how to mend text that did not parse, if it can tell.
func (s *setting) advise(text string) string {
	if advice := adviseOnSyntax(text); advice != "" || integerBits[s.kind] == 0 {
		return advice
	}
	if exponentForm.MatchString(text) {
		if n, ok := new(big.Rat).SetString(text); ok && n.IsInt() {
			return "give it in plain digits: " + n.Num().String()
		}
	}
	unitName, units := "bytes", byteUnits
	if strings.HasSuffix(s.name, ".ms") {
		unitName, units = "milliseconds", millisecondUnits
	} else if !strings.Contains(s.name, "bytes") && !strings.HasSuffix(s.name, ".size") && !strings.HasSuffix(s.name, ".rate") {
		return ""
	}
	if parts := withUnit.FindStringSubmatch(strings.ToLower(text)); parts != nil && units[parts[2]] != 0 {
		n, _ := new(big.Int).SetString(parts[1], 10)
		return fmt.Sprintf("give %s: %s", unitName, n.Mul(n, big.NewInt(units[parts[2]])))
	}
	return ""
}
