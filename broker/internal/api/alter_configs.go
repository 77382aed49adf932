package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/internal/wire"
	"klamm/kafka"
)

// AlterConfigs replaces all of a resource's stored settings: one that the
// request leaves out goes back to its default.
var alterConfigsAPI = api{
	key: kmsg.AlterConfigs, max: 2,
	shape: wire.MustShape("[ i8 str [ str str ] ] bool"),
	serve: answering(alterConfigs),
}

func alterConfigs(c call, request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse) {
	alterations := make([]alteration, len(request.Resources))
	for i, asked := range request.Resources {
		alterations[i] = alteration{configResource: configResource{asked.ResourceType, asked.ResourceName}, replace: true}
		for _, setting := range asked.Configs {
			alterations[i].changes = append(alterations[i].changes, config.Change{Name: setting.Name, Value: setting.Value})
		}
	}
	for i, err := range c.alterAll(alterations, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
}

// alteration is what either of the two APIs asks of one resource.
type alteration struct {
	configResource
	changes []config.Change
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
	change := config.ChangeBroker
	if a.kind == kmsg.ConfigResourceTypeTopic {
		change = config.ChangeTopic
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
