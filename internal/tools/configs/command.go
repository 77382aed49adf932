// Package configs is kafka-configs.sh: it shows and changes the settings of
// topics, brokers and brokers' loggers while the cluster runs, the quotas of
// users, clients and addresses, and users' SCRAM credentials.
package configs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
)

type tool struct {
	cmd        *cobra.Command
	connection *connect.Flags
	cluster    client.Cluster

	describe, alter, all bool
	entityTypes          []string
	entityNames          []string
	added, deleted       []string
	addedFile            string
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "configs",
		Short: "Show or change settings, quotas and SCRAM credentials",
		Example: `  klamm configs --bootstrap-server localhost:9092 --describe --topic orders
  klamm configs --bootstrap-server localhost:9092 --alter --topic orders --add-config retention.ms=86400000
  klamm configs --bootstrap-server localhost:9092 --alter --user alice --add-config producer_byte_rate=1048576`,
	}
	t := &tool{cmd: cmd, connection: connect.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&t.describe, "describe", false, "show the settings that were made at run time")
	flags.BoolVar(&t.all, "all", false, "with --describe, show every setting")
	flags.BoolVar(&t.alter, "alter", false, "change settings")
	flags.StringArrayVar(&t.entityTypes, "entity-type", nil, "the `type`: topics, brokers, broker-loggers, users, clients or ips; users and clients go together")
	flags.Func("entity-name", "the entity's `name` or id; --describe shows all without it", t.addName)
	flags.BoolFunc("entity-default", "the default of all entities of the type", t.addDefault)
	for _, k := range kinds {
		flags.String(k.name, "", "short for --entity-type "+k.name+"s --entity-name `name`")
		if k.hasDefault() {
			flags.Bool(k.name+"-defaults", false, "short for --entity-type "+k.name+"s --entity-default")
		}
	}
	flags.StringArrayVar(&t.added, "add-config", nil, "settings to make, as `k1=v1,k2=[a,b]`")
	flags.StringVar(&t.addedFile, "add-config-file", "", "a properties `file` of settings to make")
	flags.StringArrayVar(&t.deleted, "delete-config", nil, "settings to remove, as `k1,k2`")
	flags.Bool("force", false, "do not ask for confirmation, which the tool never does")
	zooKeeper := flags.Lookup("zookeeper")
	zooKeeper.Hidden, zooKeeper.Usage = false, "to change SCRAM credentials before any broker runs, ZooKeeper's `host:port/chroot`"
	flags.String("zk-tls-config-file", "", "with --zookeeper, a `file` of zookeeper.ssl.* settings")
	cli.Retire(cmd, "bootstrap-controller")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	selected, err := t.selections()
	if err != nil {
		return err
	}
	var wanted change
	if t.alter {
		if wanted, err = t.change(selected); err != nil {
			return err
		}
	}
	if wanted.scram != nil && cmd.Flags().Changed("zookeeper") {
		return t.storeCredentials(cmd.Context(), selected[0].entity, wanted.scram)
	}
	if t.cluster, err = t.connection.Connect(cmd.Context()); err != nil {
		return err
	}
	defer t.cluster.Close()
	if t.alter {
		return t.apply(cmd.Context(), selected, wanted)
	} else if selected[0].quota != "" {
		return t.showQuotas(cmd.Context(), selected)
	}
	entities, err := t.resolve(cmd.Context(), selected[0])
	if err != nil {
		return err
	}
	return t.show(cmd.Context(), selected[0].kind, entities)
}

func (t *tool) checkFlags() error {
	if t.cmd.Flags().Changed("bootstrap-controller") {
		return errors.New("--bootstrap-controller is not supported: name a broker with --bootstrap-server")
	}
	if t.describe == t.alter {
		return errors.New("Command must include exactly one action: --describe, --alter")
	}
	return cmp.Or(
		cli.Exclude(t.cmd, "bootstrap-server", "zookeeper", "zk-tls-config-file"),
		cli.Exclude(t.cmd, "describe", "add-config", "add-config-file", "delete-config"),
		cli.Exclude(t.cmd, "alter", "all"),
		cli.Exclude(t.cmd, "add-config", "add-config-file"))
}

// resolve lists the selected entities, and fails for one that is not there.
func (t *tool) resolve(ctx context.Context, selected selection) ([]string, error) {
	layout, err := t.cluster.Layout(ctx)
	if err != nil {
		return nil, err
	}
	var known []string
	if selected.kind == topics {
		for _, topic := range layout.Topics {
			known = append(known, topic.Name)
		}
	} else {
		for _, id := range layout.Brokers {
			known = append(known, strconv.Itoa(int(id)))
		}
		known = append(known, clusterDefault)
	}
	switch {
	case selected.every:
		return known, nil
	case slices.Contains(known, selected.entity):
		return []string{selected.entity}, nil
	case selected.kind == topics:
		return nil, fmt.Errorf("Topic %q does not exist.", selected.entity)
	default:
		return nil, fmt.Errorf("%q is not the id of a live broker. Those are: %s", selected.entity, cli.JoinIDs(layout.Brokers))
	}
}
