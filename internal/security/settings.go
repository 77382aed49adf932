// Package security reads what operators have made for Kafka's Java programs:
// JAAS login modules, key stores and ssl.* settings. Its subpackages build on
// that: login is the client's side of a connection, and authn the broker's.
//
// No error of these packages holds a password, a key or a token.
package security

import (
	"os"
	"strings"
)

// Settings are values under Kafka's names, such as ssl.keystore.location. One
// that is absent has Kafka's default.
type Settings map[string]string

// Get returns a value without the blanks around it, as Kafka reads every type.
func (s Settings) Get(name string) string { return strings.TrimSpace(s[name]) }

// List returns the items between a value's commas, without the empty ones.
func (s Settings) List(name string) []string {
	var items []string
	for item := range strings.SplitSeq(s[name], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// SystemProperty returns the value of -Dname=value in $KAFKA_OPTS, which Kafka's
// scripts split at blanks and hand to Java. The last one wins.
func SystemProperty(name string) (value string, set bool) {
	for option := range strings.FieldsSeq(os.Getenv("KAFKA_OPTS")) {
		if given, found := strings.CutPrefix(option, "-D"+name+"="); found {
			value, set = given, true
		}
	}
	return value, set
}
