package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// rule narrows the values of a type. The zero rule allows them all.
type rule struct {
	text   string // Completes "it must be".
	allows func(value) bool
}

func atLeast(low int64) rule {
	return rule{fmt.Sprintf("at least %d", low), func(v value) bool { return v.integer >= low }}
}

func between(low, high int64) rule {
	return rule{fmt.Sprintf("from %d to %d", low, high), func(v value) bool { return low <= v.integer && v.integer <= high }}
}

func oneOf(choices ...string) rule {
	return rule{"one of " + strings.Join(choices, ", "), func(v value) bool { return slices.Contains(choices, v.text) }}
}

func eachOneOf(choices ...string) rule {
	return rule{"a list of " + strings.Join(choices, ", "), func(v value) bool {
		return !slices.ContainsFunc(v.list(), func(item string) bool { return !slices.Contains(choices, item) })
	}}
}

func matching(text, pattern string) rule {
	compiled := regexp.MustCompile(pattern)
	return rule{text, func(v value) bool { return compiled.MatchString(v.text) }}
}

func readableBy[T any](text string, parse func(value) (T, bool)) rule {
	return rule{text, func(v value) bool {
		_, ok := parse(v)
		return ok
	}}
}

var (
	fraction  = rule{"from 0 to 1", func(v value) bool { return 0 <= v.real && v.real <= 1 }}
	aboveZero = rule{"above 0", func(v value) bool { return v.real > 0 }}
	gzipLevel = rule{"from 1 to 9, or -1", func(v value) bool { return v.integer == -1 || 1 <= v.integer && v.integer <= 9 }}

	anyVersion    = matching("a version of Kafka, such as 3.0", `^[0-3](\.\d+){1,3}(-IV\d)?$`)
	replicaList   = readableBy("partition:broker,... or *", parseThrottledReplicas)
	brokerList    = readableBy("a list of broker ids", parseBrokerIDs)
	hostLimitList = readableBy("host:count,...", parseHostLimits)
)
