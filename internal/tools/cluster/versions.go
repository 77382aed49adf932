package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/java"
)

// VersionsCommand returns kafka-broker-api-versions.sh.
func VersionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "broker-api-versions",
		Short:   "Print the versions of each request that each broker serves",
		Example: "  klamm broker-api-versions --bootstrap-server localhost:9092",
	}
	connection := connect.AdminFlags(cmd)
	return cli.Tool(cmd, func(cmd *cobra.Command, _ []string) error {
		cluster, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		defer cluster.Close()
		metadata, err := cluster.Outline(cmd.Context())
		if err != nil {
			return err
		}
		slices.SortFunc(metadata.Brokers, func(a, b kmsg.MetadataResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
		for _, broker := range metadata.Brokers {
			text, failure := versionsOf(cmd.Context(), cluster, broker.NodeID)
			if failure != nil {
				text, err = "ERROR: "+failure.Error(), cli.ErrReported
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s:%d (id: %d rack: %s) -> %s\n", broker.Host, broker.Port, broker.NodeID, java.OrNull(broker.Rack), text)
		}
		return err
	})
}

// brokerKeys are the ranges of API keys that some broker of Kafka 3.9 serves.
// The gaps are what only KRaft controllers serve.
var brokerKeys = [][2]int16{{0, 51}, {55, 58}, {60, 61}, {64, 69}, {71, 72}, {74, 81}, {83, 87}}

func versionsOf(ctx context.Context, cluster client.Cluster, broker int32) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.Timeout)
	defer cancel()
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "klamm", "tools"
	response, err := request.RequestWith(ctx, cluster.Broker(int(broker)))
	if err != nil {
		return "", err
	}
	ranges := map[int16]string{}
	for _, keys := range brokerKeys {
		for key := keys[0]; key <= keys[1]; key++ {
			ranges[key] = "UNSUPPORTED"
		}
	}
	for _, api := range response.ApiKeys {
		ranges[api.ApiKey] = rangeText(api)
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(ranges)) {
		lines = append(lines, fmt.Sprintf("\t%s(%d): %s", kafkaSpelling.Replace(kmsg.NameForKey(key)), key, ranges[key]))
	}
	return "(\n" + strings.Join(lines, ",\n") + "\n)", client.ErrorFor(response.ErrorCode, nil)
}

var kafkaSpelling = strings.NewReplacer("SASL", "Sasl", "ACL", "Acl", "SCRAM", "Scram", "ID", "Id", "ISR", "Isr", "Unknown", "UNKNOWN",
	"AlterPartitionAssignments", "AlterPartitionReassignments", "ListConfigResources", "ListClientMetricsResources")

// rangeText adds the newest version that both the broker and this tool know.
func rangeText(api kmsg.ApiVersionsResponseApiKey) string {
	text := fmt.Sprint(api.MinVersion)
	if api.MaxVersion != api.MinVersion {
		text += fmt.Sprint(" to ", api.MaxVersion)
	}
	switch known := kmsg.RequestForKey(api.ApiKey); {
	case known == nil:
		return text
	case known.MaxVersion() < api.MinVersion:
		return text + " [unusable: node too new]"
	default:
		return fmt.Sprintf("%s [usable: %d]", text, min(known.MaxVersion(), api.MaxVersion))
	}
}
