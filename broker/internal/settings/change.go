package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/internal/properties"
	"klamm/kafka"
)

// Change is one step of an IncrementalAlterConfigs request.
type Change struct {
	Operation kmsg.IncrementalAlterConfigOp // Append and Subtract work on the items of a list.
	Name      string
	Value     *string // May be nil only for Delete.
}

// ChangeTopic returns a topic's stored overrides after changes. The result still
// has to pass config.Broker.Topic.
func ChangeTopic(stored map[string]string, changes []Change) (map[string]string, error) {
	return apply(stored, changes, config.TopicListDefault)
}

// ChangeBroker returns stored live settings after changes. The result still has
// to pass config.Broker.CheckThisBroker or CheckClusterDefault.
func ChangeBroker(stored map[string]string, changes []Change) (map[string]string, error) {
	return apply(stored, changes, config.BrokerListDefault)
}

func apply(stored map[string]string, changes []Change, listDefault func(name string) (string, bool)) (map[string]string, error) {
	next, changed := map[string]string{}, map[string]bool{}
	maps.Copy(next, stored)
	for _, c := range changes {
		switch {
		case changed[c.Name]:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s is changed twice in one request", properties.Quote(c.Name))
		case c.Operation < kmsg.IncrementalAlterConfigOpSet || c.Operation > kmsg.IncrementalAlterConfigOpSubtract:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s: operation %d is unknown", properties.Quote(c.Name), c.Operation)
		case c.Operation == kmsg.IncrementalAlterConfigOpDelete:
			delete(next, c.Name)
		case c.Value == nil:
			return nil, kafka.Errorf(kafka.InvalidRequest, "%s: a value cannot be null", properties.Quote(c.Name))
		case c.Operation == kmsg.IncrementalAlterConfigOpSet:
			next[c.Name] = *c.Value
		default:
			// As in Kafka, a list that is not stored starts from the table's default.
			list, isList := listDefault(c.Name)
			if !isList {
				return nil, kafka.Errorf(kafka.InvalidConfig, "%s is not a list, so it has no items to add or remove", properties.Quote(c.Name))
			}
			if current, isStored := next[c.Name]; isStored {
				list = current
			}
			next[c.Name] = strings.Join(editList(properties.SplitList(list), c.Operation, properties.SplitList(*c.Value)), ",")
		}
		changed[c.Name] = true
	}
	return next, nil
}

// editList takes time in proportion to the lists: those of throttles can be long.
func editList(list []string, operation kmsg.IncrementalAlterConfigOp, items []string) []string {
	drop := map[string]bool{}
	if operation == kmsg.IncrementalAlterConfigOpSubtract {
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
