// Package cluster is kafka-cluster.sh and kafka-broker-api-versions.sh, which
// say which cluster this is and what its brokers speak.
package cluster

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
)

// Command returns kafka-cluster.sh.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cluster cluster-id",
		Short:   "Print the cluster's id",
		Example: "  klamm cluster cluster-id --bootstrap-server localhost:9092",
		Args:    cobra.ArbitraryArgs,
	}
	connection := connect.ClusterFlags(cmd)
	cmd.Flags().StringP("id", "i", "", "")
	cmd.Flags().StringP("bootstrap-controller", "C", "", "")
	cli.Retire(cmd, "id", "bootstrap-controller")
	return cli.Tool(cmd, func(cmd *cobra.Command, args []string) error {
		verb, err := cli.Verb(args, "cluster-id", "unregister")
		switch {
		case err != nil:
			return err
		case verb == "unregister" || len(cli.Given(cmd, "id", "bootstrap-controller")) > 0:
			return errors.New("unregister, --id and --bootstrap-controller are for KRaft clusters. With ZooKeeper, a broker's registration ends when it stops.")
		}
		cluster, err := connection.Connect(cmd.Context())
		if err != nil {
			return err
		}
		defer cluster.Close()
		metadata, err := cluster.Outline(cmd.Context())
		if err != nil {
			return err
		}
		if *cmp.Or(metadata.ClusterID, new("")) == "" {
			return errors.New("No cluster ID found. The Kafka version is probably too old.")
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Cluster ID:", *metadata.ClusterID)
		return nil
	})
}
