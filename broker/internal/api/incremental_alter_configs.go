package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/settings"
	"klamm/internal/wire"
	"klamm/kafka"
)

// IncrementalAlterConfigs changes the settings that it names and leaves the
// rest (KIP-339). It also sets log levels, which last until a restart.
var incrementalAlterConfigsAPI = api{
	key: kmsg.IncrementalAlterConfigs, max: 1,
	shape: wire.MustShape("[ i8 str [ str i8 str ] ] bool"),
	serve: answering(incrementalAlterConfigs),
}

func incrementalAlterConfigs(c call, request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse) {
	alterations := make([]alteration, len(request.Resources))
	for i, asked := range request.Resources {
		alterations[i].configResource = configResource{asked.ResourceType, asked.ResourceName}
		for _, setting := range asked.Configs {
			alterations[i].changes = append(alterations[i].changes,
				settings.Change{Operation: setting.Op, Name: setting.Name, Value: setting.Value})
		}
	}
	for i, err := range c.alterAll(alterations, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
}

// setLogLevels changes nothing unless every change is sound.
func (c call) setLogLevels(changes []settings.Change, validateOnly bool) error {
	levels := map[string]string{}
	for _, change := range changes {
		switch {
		case change.Operation == kmsg.IncrementalAlterConfigOpDelete:
			levels[change.Name] = ""
		case change.Operation == kmsg.IncrementalAlterConfigOpSet && change.Value != nil && *change.Value != "":
			levels[change.Name] = *change.Value
		default:
			return kafka.Errorf(kafka.InvalidRequest, "the level of logger %q can only be set to a value, or deleted", change.Name)
		}
		if err := c.Logging.CheckLevel(change.Name, levels[change.Name]); err != nil {
			return err
		}
	}
	if validateOnly {
		return nil
	}
	for name, level := range levels {
		if err := c.Logging.SetLevel(name, level); err != nil {
			return err
		}
	}
	return nil
}
