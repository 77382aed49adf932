// Package words puts counts and lists into English, so that the reports of the
// tools, the console and the preflight check all read alike.
package words

import (
	"fmt"
	"strings"
)

// Plural adds an "s" unless there is exactly one.
func Plural(noun string, count int) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// Count gives "1 broker" or "3 brokers".
func Count(count int, noun string) string { return fmt.Sprint(count, " ", Plural(noun, count)) }

// Some names the first ten of a list that may be long, and counts the rest.
func Some[Item any](items []Item) string {
	const most = 10
	var names []string
	for _, item := range items[:min(most, len(items))] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-most)
	}
	return strings.Join(names, ", ")
}

// IsOrAre agrees with a count.
func IsOrAre(n int) string {
	if n == 1 {
		return "is"
	}
	return "are"
}

// Sentence gives a capital and a full stop to words that begin with an ASCII letter.
func Sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }
