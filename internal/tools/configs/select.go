package configs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kind is a type of entity. It has either settings or quotas.
type kind struct {
	name     string // The flag that names one; --entity-type takes the plural.
	resource kmsg.ConfigResourceType
	quota    string // Its type in the requests about quotas.
}

var (
	topics  = kind{name: "topic", resource: kmsg.ConfigResourceTypeTopic}
	brokers = kind{name: "broker", resource: kmsg.ConfigResourceTypeBroker}
	loggers = kind{name: "broker-logger", resource: kmsg.ConfigResourceTypeBrokerLogger}
	clients = kind{name: "client", quota: "client-id"}
	users   = kind{name: "user", quota: "user"}
	ips     = kind{name: "ip", quota: "ip"}
	kinds   = []kind{topics, brokers, loggers, clients, users, ips}
)

func (k kind) hasDefault() bool { return k != topics && k != loggers }

// clusterDefault is the name under which the wire carries the default of all
// brokers. Here it names the default of any kind.
const clusterDefault = ""

// selection is the entities of one kind that the command line names.
type selection struct {
	kind
	entity string
	every  bool
}

var errEmptyName = errors.New("an entity's name cannot be empty; --entity-default names the default")

// addName takes --entity-name. It shares a list with --entity-default, since the
// order of the two says which --entity-type each belongs to.
func (t *tool) addName(name string) error {
	if name == "" { // An unset shell variable must not select the whole cluster.
		return errEmptyName
	}
	t.entityNames = append(t.entityNames, name)
	return nil
}

func (t *tool) addDefault(value string) error {
	if value != "true" {
		return errors.New("it takes no value")
	}
	t.entityNames = append(t.entityNames, clusterDefault)
	return nil
}

// selections has two for the clients of users, and otherwise one.
func (t *tool) selections() ([]selection, error) {
	var selected []selection
	if len(t.entityNames) > len(t.entityTypes) {
		return nil, errors.New("each --entity-name or --entity-default needs an --entity-type of its own")
	}
	for i, name := range t.entityTypes {
		found := slices.IndexFunc(kinds, func(k kind) bool { return k.name+"s" == name })
		if found < 0 {
			return nil, fmt.Errorf("--entity-type is topics, brokers, broker-loggers, users, clients or ips, not %q", name)
		}
		selected = append(selected, selection{kind: kinds[found], every: i >= len(t.entityNames)})
		if i < len(t.entityNames) {
			selected[i].entity = t.entityNames[i]
		}
	}
	for _, k := range kinds {
		if flag := t.cmd.Flags().Lookup(k.name); flag.Changed && flag.Value.String() == "" {
			return nil, errEmptyName
		} else if flag.Changed {
			selected = append(selected, selection{kind: k, entity: flag.Value.String()})
		}
	}
	for _, k := range kinds {
		if t.cmd.Flags().Changed(k.name + "-defaults") {
			selected = append(selected, selection{kind: k})
		}
	}
	return selected, checkSelections(selected)
}

func checkSelections(selected []selection) error {
	has := func(k kind) bool { return slices.ContainsFunc(selected, func(s selection) bool { return s.kind == k }) }
	if len(selected) != 1 && (len(selected) != 2 || !has(users) || !has(clients)) {
		return errors.New("name one entity, or a user and a client: --topic, --broker, --broker-logger, --user, --client, --ip or --entity-type")
	}
	switch first := selected[0]; {
	case first.every && first.kind == loggers:
		return errors.New("an entity name must be specified with broker-loggers")
	case !first.every && first.entity == clusterDefault && !first.hasDefault():
		return fmt.Errorf("%ss have no default entity; --broker-defaults has the cluster's defaults", first.name)
	}
	return nil
}
