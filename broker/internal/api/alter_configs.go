package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/settings"
	"klamm/internal/wire"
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
			alterations[i].changes = append(alterations[i].changes, settings.Change{Name: setting.Name, Value: setting.Value})
		}
	}
	for i, err := range c.alterAll(alterations, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: code(err), ErrorMessage: message(err),
		})
	}
}
