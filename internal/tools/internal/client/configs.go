package client

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Config is one setting in a DescribeConfigs reply.
type Config = kmsg.DescribeConfigsResponseResourceConfig

// Configs describes resources of one type, by name, each in the broker's order.
func (c Cluster) Configs(ctx context.Context, of kmsg.ConfigResourceType, names ...string) (map[string][]Config, error) {
	configs := map[string][]Config{}
	if len(names) == 0 {
		return configs, nil
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeSynonyms = true
	for _, name := range names {
		resource := kmsg.NewDescribeConfigsRequestResource()
		resource.ResourceType, resource.ResourceName = of, name
		request.Resources = append(request.Resources, resource)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, resource := range response.Resources {
		if err := ErrorFor(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return nil, fmt.Errorf("describing the configs of %q: %w", resource.ResourceName, err)
		}
		configs[resource.ResourceName] = resource.Configs
	}
	return configs, nil
}
