package health

import (
	"fmt"
	"slices"
	"strings"

	"klamm/kafka"
)

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func isOrAre(n int) string {
	if n == 1 {
		return "is"
	}
	return "are"
}

// brokers gives "broker 1" or "brokers 1, 2 and 3".
func brokers(ids []kafka.BrokerID) string {
	var names []string
	for _, id := range slices.Sorted(slices.Values(ids)) {
		names = append(names, fmt.Sprint(id))
	}
	last := len(names) - 1
	if last == 0 {
		return "broker " + names[0]
	}
	return "brokers " + strings.Join(names[:last], ", ") + " and " + names[last]
}

// sentence takes words that begin with an ASCII letter.
func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }
