package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// List splits at commas, and drops blanks and empty items.
func List(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// ParseIDs reads broker ids or partition numbers.
func ParseIDs(items []string) ([]int32, error) {
	ids := make([]int32, len(items))
	for i, item := range items {
		id, err := strconv.ParseUint(strings.TrimSpace(item), 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a number from 0 up", item)
		}
		ids[i] = int32(id)
	}
	return ids, nil
}

// JoinIDs writes ids with commas between them.
func JoinIDs(ids []int32) string {
	items := make([]string, len(ids))
	for i, id := range ids {
		items[i] = strconv.Itoa(int(id))
	}
	return strings.Join(items, ",")
}

// TopicPattern compiles what Kafka's tools take for --topic: a regular
// expression for the whole name, in which a comma means "or".
func TopicPattern(text string) (*regexp.Regexp, error) {
	pattern := strings.Trim(strings.NewReplacer(",", "|", " ", "").Replace(text), `"'`)
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%s is an invalid regex: %w", pattern, err)
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}

// Distinct returns the items in order, each once.
func Distinct[Item cmp.Ordered](items []Item) []Item {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Without returns the items that are not among others, in the order that they have.
func Without[Item comparable](items, others []Item) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return slices.Contains(others, item) })
}
