// Package preflight judges whether a broker can be stopped, and Klamm or Kafka
// started in its place. It does no I/O: package broker gathers the facts, with
// the same code and credentials as a start.
package preflight

import (
	"fmt"
	"slices"
)

// Severity is how much a finding weighs.
type Severity string

// The severities.
const (
	Error   Severity = "error" // A swap is not safe.
	Warning Severity = "warning"
)

// Kind is a finding's stable name, for scripts. Package health has more.
type Kind string

// The kinds.
const (
	Setting         Kind = "setting"
	SettingLost     Kind = "setting-lost"
	PlugIn          Kind = "plug-in"
	Disk            Kind = "disk"
	Identity        Kind = "identity"
	ZooKeeper       Kind = "zookeeper"
	ProtocolVersion Kind = "protocol-version"
	ProtocolRaised  Kind = "protocol-raised"
	MessageFormat   Kind = "message-format"
	Stopped         Kind = "stopped"
	WouldFallShort  Kind = "would-fall-below-min-isr"
	NoOtherReplica  Kind = "no-other-replica"
	TieredByKafka   Kind = "tiered-by-kafka"
	TieredByKlamm   Kind = "tiered-by-klamm"
)

// Acceptable are the kinds that an operator may choose to live with. They cost
// availability or a feature, and never data.
var Acceptable = []Kind{NoOtherReplica, WouldFallShort, PlugIn, SettingLost, ProtocolRaised, TieredByKlamm}

// Finding is one thing that an operator should know before a swap.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     Kind     `json:"kind"`
	Message  string   `json:"message"`
}

// Errorf returns a finding that makes a swap unsafe.
func Errorf(kind Kind, format string, args ...any) Finding {
	return Finding{Error, kind, fmt.Sprintf(format, args...)}
}

// Warningf returns a finding that does not.
func Warningf(kind Kind, format string, args ...any) Finding {
	return Finding{Warning, kind, fmt.Sprintf(format, args...)}
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s [%s]", f.Severity, f.Message, f.Kind) }

// Accept returns the findings with those of the given kinds as warnings.
func Accept(findings []Finding, kinds []Kind) []Finding {
	findings = append([]Finding{}, findings...) // Never nil, for JSON's sake.
	for i, f := range findings {
		if slices.Contains(kinds, f.Kind) {
			findings[i].Severity = Warning
		}
	}
	return findings
}

// Count returns how many findings have a severity.
func Count(findings []Finding, severity Severity) (n int) {
	for _, f := range findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
