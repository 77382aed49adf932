package api

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/settings"
	"klamm/kafka"
)

// This file holds what the handlers that describe and alter settings share.

// configResource is something that has settings.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

// allBrokers reports whether the resource is the defaults of every broker.
func (r configResource) allBrokers() bool {
	return r.kind == kmsg.ConfigResourceTypeBroker && r.name == ""
}

// checkResource authorizes a resource, and makes sure that it is one that this
// broker answers for.
func (c call) checkResource(operation kmsg.ACLOperation, resource configResource) error {
	switch resource.kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.needOnTopic(operation, resource.name)
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
		if err := c.needOnCluster(operation); err != nil {
			return err
		}
		if !resource.allBrokers() && resource.name != strconv.Itoa(int(c.Self)) {
			return kafka.Errorf(kafka.InvalidRequest, "this is broker %d, and the request is for broker %q", c.Self, resource.name)
		}
		return nil
	}
	return kafka.Errorf(kafka.InvalidRequest, "resources of type %d have no settings here", resource.kind)
}

// alteration is what either of the two APIs asks of one resource.
type alteration struct {
	configResource
	changes []settings.Change
	replace bool // The changes start from nothing, not from what is stored.
}

// alterAll returns the outcome of each alteration.
func (c call) alterAll(alterations []alteration, validateOnly bool) []error {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	twice := repeated(alterations, func(a alteration) configResource { return a.configResource })
	outcomes := make([]error, len(alterations))
	for i, a := range alterations {
		if twice[a.configResource] {
			outcomes[i] = kafka.Errorf(kafka.InvalidRequest, "the request names this resource more than once")
		} else {
			outcomes[i] = c.alter(ctx, a, validateOnly)
		}
	}
	return outcomes
}

func (c call) alter(ctx context.Context, a alteration, validateOnly bool) error {
	if err := c.checkResource(kmsg.ACLOperationAlterConfigs, a.configResource); err != nil {
		return err
	}
	change := settings.ChangeBroker
	if a.kind == kmsg.ConfigResourceTypeTopic {
		change = settings.ChangeTopic
	}
	edit := func(stored map[string]string) (map[string]string, error) {
		if a.replace {
			clear(stored)
		}
		return change(stored, a.changes)
	}
	switch {
	case a.kind == kmsg.ConfigResourceTypeTopic && a.name == "":
		return kafka.Errorf(kafka.InvalidRequest, "topics have no default entity: change the brokers' defaults")
	case a.kind == kmsg.ConfigResourceTypeTopic && kafka.CheckTopicName(a.name) != nil:
		return kafka.UnknownTopicOrPartition
	case a.kind == kmsg.ConfigResourceTypeTopic:
		return c.Admin.AlterTopicConfig(ctx, a.name, edit, validateOnly)
	case a.kind == kmsg.ConfigResourceTypeBroker:
		return c.Admin.AlterBrokerConfig(ctx, a.allBrokers(), edit, validateOnly)
	case a.replace:
		return kafka.Errorf(kafka.InvalidRequest, "log levels change only through IncrementalAlterConfigs")
	}
	return c.setLogLevels(a.changes, validateOnly)
}
