package api

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/internal/wire"
)

// DescribeConfigs lists the settings of a topic, of this broker, of its loggers,
// or the defaults of all brokers. From v1 each says where its value comes from.
var describeConfigsAPI = api{
	key: kmsg.DescribeConfigs, max: 4,
	shape: wire.MustShape("[ i8 str strs ] bool@1+ bool@3+"),
	serve: answering(describeConfigs),
}

func describeConfigs(c call, request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	answered := map[configResource]bool{}
	for _, asked := range request.Resources {
		resource := configResource{asked.ResourceType, asked.ResourceName}
		if answered[resource] {
			continue // A few bytes ask for a long answer, so each is given once.
		}
		answered[resource] = true
		entries, err := configEntries(ctx, c, resource)
		answer := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.kind, ResourceName: resource.name, ErrorCode: code(err), ErrorMessage: message(err),
		}
		for _, entry := range entries {
			if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, entry.Name) {
				answer.Configs = append(answer.Configs, describedConfig(request, entry))
			}
		}
		response.Resources = append(response.Resources, answer)
	}
}

func configEntries(ctx context.Context, c call, resource configResource) ([]config.Entry, error) {
	if err := c.checkResource(kmsg.ACLOperationDescribeConfigs, resource); err != nil {
		return nil, err
	}
	switch {
	case resource.allBrokers():
		return c.Config().DescribeClusterDefault(), nil
	case resource.kind == kmsg.ConfigResourceTypeBroker:
		return c.Config().Describe(), nil
	case resource.kind == kmsg.ConfigResourceTypeBrokerLogger:
		var entries []config.Entry
		levels := c.Logging.Levels()
		for _, name := range slices.Sorted(maps.Keys(levels)) {
			entries = append(entries, config.Entry{
				Name: name, Value: new(levels[name]), Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig,
			})
		}
		return entries, nil
	}
	overrides, err := c.Admin.TopicConfig(ctx, resource.name)
	if err != nil {
		return nil, err
	}
	return c.Config().DescribeTopic(overrides), nil
}

func describedConfig(request *kmsg.DescribeConfigsRequest, entry config.Entry) kmsg.DescribeConfigsResponseResourceConfig {
	described := kmsg.DescribeConfigsResponseResourceConfig{
		Name:        entry.Name,
		Value:       entry.Value,
		ReadOnly:    entry.ReadOnly,
		IsDefault:   entry.Source == kmsg.ConfigSourceDefaultConfig,
		Source:      entry.Source,
		IsSensitive: entry.Sensitive,
		ConfigType:  entry.Type,
	}
	if request.IncludeDocumentation {
		described.Documentation = wire.Nullable(entry.Help)
	}
	if request.IncludeSynonyms {
		for _, synonym := range entry.Synonyms {
			described.ConfigSynonyms = append(described.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: synonym.Value, Source: synonym.Source,
			})
		}
	}
	return described
}
