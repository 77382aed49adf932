package groups

import (
	"fmt"
	"strings"

	"klamm/internal/tools/internal/client"
)

// exportPlans writes the CSV that --from-file reads.
func exportPlans(plans []groupPlan, withGroups bool) string {
	var text strings.Builder
	for _, plan := range plans {
		for _, tp := range client.InOrder(plan.offsets) {
			if withGroups {
				text.WriteString(exportedName(plan.group) + ",")
			}
			fmt.Fprintf(&text, "%s,%d,%d\n", exportedName(tp.Topic), tp.Partition, plan.offsets[tp])
		}
	}
	return text.String()
}

// exportedName quotes the names that Kafka's tool quotes, which is more than CSV needs.
func exportedName(name string) string {
	if len([]rune(name)) <= 24 && !strings.ContainsFunc(name, func(r rune) bool { return r <= ',' }) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
