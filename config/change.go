package config

import (
	"maps"
	"slices"
	"strings"

	"klamm/kafka"
)

// Operation is a kind of change. The values are those of IncrementalAlterConfigs.
type Operation int8

// The kinds of change. Append and Subtract work on the items of a list.
const (
	Set Operation = iota
	Delete
	Append
	Subtract
)

// Change is one step of an IncrementalAlterConfigs request.
type Change struct {
	Operation Operation
	Name      string
	Value     *string // May be nil only for Delete.
}

// ChangeTopic returns a topic's stored overrides after changes. The result still
// has to pass Broker.Topic.
func ChangeTopic(stored map[string]string, changes []Change) (map[string]string, error) {
	return topicTable.apply(stored, changes)
}

// ChangeBroker returns stored live settings after changes. The result still has
// to pass Broker.CheckThisBroker or Broker.CheckClusterDefault.
func ChangeBroker(stored map[string]string, changes []Change) (map[string]string, error) {
	return brokerTable.apply(stored, changes)
}

func (t table) apply(stored map[string]string, changes []Change) (map[string]string, error) {
	next, changed := map[string]string{}, map[string]bool{}
	maps.Copy(next, stored)
	for _, c := range changes {
		switch {
		case changed[c.Name]:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s is changed twice in one request", quote(c.Name))
		case c.Operation < Set || c.Operation > Subtract:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s: operation %d is unknown", quote(c.Name), c.Operation)
		case c.Operation == Delete:
			delete(next, c.Name)
		case c.Value == nil:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s: a value cannot be null", quote(c.Name))
		case c.Operation == Set:
			next[c.Name] = *c.Value
		case t.find(c.Name) == nil || t.find(c.Name).kind != List:
			return nil, kafka.Errorf(kafka.InvalidConfig, "%s is not a list, so it has no items to add or remove", quote(c.Name))
		default:
			// As in Kafka, a list that is not stored starts from the table's default.
			list, isStored := next[c.Name]
			if !isStored {
				list = t.find(c.Name).defaultValue().text
			}
			next[c.Name] = strings.Join(editList(splitList(list), c.Operation, splitList(*c.Value)), ",")
		}
		changed[c.Name] = true
	}
	return next, nil
}

// editList takes time in proportion to the lists: those of throttles can be long.
func editList(list []string, operation Operation, items []string) []string {
	drop := map[string]bool{}
	if operation == Subtract {
		for _, item := range items {
			drop[item] = true
		}
	} else {
		list = append(list, items...)
	}
	return slices.DeleteFunc(list, func(item string) bool {
		dropped := drop[item]
		drop[item] = true // No item stays twice.
		return dropped
	})
}
