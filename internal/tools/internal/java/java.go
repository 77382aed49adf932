// Package java prints values as Kafka's tools do only because they are written
// in Java. Scripts parse that output, so Klamm's tools keep to it.
package java

import (
	"cmp"
	"fmt"
	"slices"
)

// OrNull prints a string that may be null.
func OrNull(value *string) string {
	if value == nil {
		return "null"
	}
	return *value
}

// OptionalLong prints a number that may be absent.
func OptionalLong[Number ~int64](n Number, present bool) string {
	if !present {
		return "OptionalLong.empty"
	}
	return fmt.Sprintf("OptionalLong[%d]", n)
}

// HashOrder returns items in the order in which a HashMap lists them, if they
// were put into it one by one under their keys.
func HashOrder[Item any](items []Item, key func(Item) string) []Item {
	buckets := uint32(16)
	for len(items) > int(buckets)*3/4 {
		buckets *= 2
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b Item) int {
		return cmp.Compare(hashOf(key(a))%buckets, hashOf(key(b))%buckets)
	})
}

func hashOf(name string) (hash uint32) {
	for _, r := range name {
		hash = 31*hash + uint32(r)
	}
	return hash ^ hash>>16
}
