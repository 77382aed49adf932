package groups

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

// The states and types as brokers name them. Only brokers without ZooKeeper have Consumer groups, which assign and reconcile.
var (
	groupStates = []string{"PreparingRebalance", "CompletingRebalance", stable, dead, empty, "Assigning", "Reconciling"}
	groupTypes  = []string{"Consumer", "Classic"}
)

const (
	stable = "Stable"
	empty  = "Empty"
	dead   = "Dead" // Also how a group that never existed is described.
)

// parseFilter reads a list of known words, in any case. An empty result filters nothing out.
func parseFilter(kind, text string, known []string) ([]string, error) {
	if text == unfiltered {
		return nil, nil
	}
	words := cli.List(text)
	for i, word := range words {
		at := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, word) })
		if at < 0 {
			return nil, fmt.Errorf("Invalid list '%s'. Valid %s are: %s", text, kind, strings.Join(known, ", "))
		}
		words[i] = known[at]
	}
	return words, nil
}

func (t *tool) list(ctx context.Context) error {
	states, badStates := parseFilter("states", t.states, groupStates)
	types, badTypes := parseFilter("types", t.types, groupTypes)
	if err := cmp.Or(badStates, badTypes); err != nil {
		return err
	}
	listed, err := t.listGroups(ctx, states, types)
	if err != nil {
		return err
	}
	var rows cli.Table
	add := func(group, groupType, state string) {
		row := []string{group}
		if t.given("type") {
			row = append(row, groupType)
		}
		if t.given("state") {
			row = append(row, state)
		}
		rows = append(rows, row)
	}
	add("GROUP", "TYPE", "STATE")
	for _, g := range listed {
		groupType := "Unknown"
		if names, _ := parseFilter("types", g.GroupType, groupTypes); len(names) == 1 {
			groupType = names[0]
		}
		add(g.Group, groupType, cmp.Or(g.GroupState, "Unknown"))
	}
	if len(rows[0]) == 1 {
		t.printTable([]int{0}, rows[1:])
	} else {
		t.printTable([]int{rows.Widest(0, 15) + 10, 20, 20}, rows)
	}
	return nil
}

// listGroups asks every broker. It leaves out groups of other protocols, such as Connect's workers.
func (t *tool) listGroups(ctx context.Context, states, types []string) (listed []kmsg.ListGroupsResponseGroup, err error) {
	request := kmsg.NewPtrListGroupsRequest()
	request.StatesFilter, request.TypesFilter = states, types
	err = t.cluster.AskCoordinator(ctx, func(ctx context.Context) error {
		response, err := request.RequestWith(ctx, t.cluster)
		if err != nil {
			return err
		}
		listed = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !isConsumers(g.ProtocolType) })
		return client.ErrorFor(response.ErrorCode, nil)
	})
	slices.SortFunc(listed, func(a, b kmsg.ListGroupsResponseGroup) int { return cmp.Compare(a.Group, b.Group) })
	return listed, err
}

// A group that only stores offsets has no protocol.
func isConsumers(protocolType string) bool { return protocolType == "consumer" || protocolType == "" }

// chosenGroups gives the names of --group or --all-groups, in order.
func (t *tool) chosenGroups(ctx context.Context) ([]string, error) {
	if !t.given("all-groups") {
		return t.groups, nil
	}
	listed, err := t.listGroups(ctx, nil, nil)
	names := make([]string, len(listed))
	for i, g := range listed {
		names[i] = g.Group
	}
	return slices.Compact(names), err
}
