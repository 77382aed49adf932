package configs

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/java"
)

// own keeps the settings that were made on the entity itself.
func (k kind) own(entity string, configs []client.Config) []client.Config {
	source := kmsg.ConfigSourceDynamicBrokerConfig
	switch {
	case k == loggers:
		return configs
	case k == topics:
		source = kmsg.ConfigSourceDynamicTopicConfig
	case entity == clusterDefault:
		source = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	return slices.DeleteFunc(configs, func(config client.Config) bool { return config.Source != source })
}

func (t *tool) show(ctx context.Context, of kind, entities []string) error {
	described, err := t.cluster.Configs(ctx, of.resource, entities...)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(t.cmd.OutOrStdout())
	for _, entity := range entities {
		configs, scope := described[entity], "All"
		if !t.all {
			configs, scope = of.own(entity, configs), "Dynamic"
		}
		if entity == clusterDefault {
			fmt.Fprintln(out, "Default configs for brokers in the cluster are:")
		} else {
			fmt.Fprintf(out, "%s configs for %s %s are:\n", scope, of.name, entity)
		}
		slices.SortFunc(configs, func(a, b client.Config) int { return cmp.Compare(a.Name, b.Name) })
		for _, config := range configs {
			fmt.Fprintf(out, "  %s=%s sensitive=%t synonyms={%s}\n",
				config.Name, java.OrNull(config.Value), config.IsSensitive, synonyms(config))
		}
	}
	return out.Flush()
}

func synonyms(config client.Config) string {
	var each []string
	for _, synonym := range config.ConfigSynonyms {
		each = append(each, fmt.Sprintf("%s:%s=%s", synonym.Source, synonym.Name, java.OrNull(synonym.Value)))
	}
	return strings.Join(each, ", ")
}
