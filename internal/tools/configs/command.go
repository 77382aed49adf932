// Package configs is kafka-configs.sh: it shows and changes the settings of
// topics, brokers and brokers' loggers while the cluster runs.
package configs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

type tool struct {
	cmd        *cobra.Command
	connection *client.Flags
	cluster    client.Cluster

	describe, alter, all bool
	entityTypes          []string
	entityNames          []string
	added, deleted       []string
	addedFile            string
}

// kind is a type of entity.
type kind struct {
	name     string // The flag that names one; --entity-type takes the plural.
	resource kmsg.ConfigResourceType
}

var (
	topics  = kind{"topic", kmsg.ConfigResourceTypeTopic}
	brokers = kind{"broker", kmsg.ConfigResourceTypeBroker}
	loggers = kind{"broker-logger", kmsg.ConfigResourceTypeBrokerLogger}
	kinds   = []kind{topics, brokers, loggers}
)

// clusterDefault is the name under which the wire carries the default of all brokers.
const clusterDefault = ""

// selection is the entities that the command line names.
type selection struct {
	kind
	entity string
	every  bool
}

var (
	quotaFlags        = []string{"user", "client", "ip"}
	quotaDefaultFlags = []string{"user-defaults", "client-defaults", "ip-defaults"}
)

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "configs",
		Short: "Show or change the settings of topics, brokers and loggers",
		Example: `  klamm configs --bootstrap-server localhost:9092 --describe --topic orders
  klamm configs --bootstrap-server localhost:9092 --alter --topic orders --add-config retention.ms=86400000`,
	}
	t := &tool{cmd: cmd, connection: client.AdminFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&t.describe, "describe", false, "show the settings that were made at run time")
	flags.BoolVar(&t.all, "all", false, "with --describe, show every setting")
	flags.BoolVar(&t.alter, "alter", false, "change settings")
	flags.StringArrayVar(&t.entityTypes, "entity-type", nil, "the `type`: topics, brokers or broker-loggers")
	flags.StringArrayVar(&t.entityNames, "entity-name", nil, "a topic's `name` or a broker's id; --describe shows all without it")
	flags.Bool("entity-default", false, "the default of all brokers")
	flags.String(topics.name, "", "short for --entity-type topics --entity-name `name`")
	flags.String(brokers.name, "", "short for --entity-type brokers --entity-name `id`")
	flags.String(loggers.name, "", "short for --entity-type broker-loggers --entity-name `id`")
	flags.Bool("broker-defaults", false, "short for --entity-type brokers --entity-default")
	flags.StringArrayVar(&t.added, "add-config", nil, "settings to make, as `k1=v1,k2=[a,b]`")
	flags.StringVar(&t.addedFile, "add-config-file", "", "a properties `file` of settings to make")
	flags.StringArrayVar(&t.deleted, "delete-config", nil, "settings to remove, as `k1,k2`")
	flags.Bool("force", false, "do not ask for confirmation, which the tool never does")
	for _, name := range quotaDefaultFlags {
		flags.Bool(name, false, "")
	}
	cli.Retire(cmd, slices.Concat(quotaFlags, quotaDefaultFlags, []string{"bootstrap-controller", "zk-tls-config-file"})...)
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	selected, err := t.selection()
	if err != nil {
		return err
	}
	var wanted change
	if t.alter {
		if wanted, err = t.change(selected); err != nil {
			return err
		}
	}
	if t.cluster, err = t.connection.Connect(cmd.Context()); err != nil {
		return err
	}
	defer t.cluster.Close()
	entities, err := t.resolve(cmd.Context(), selected)
	if err != nil {
		return err
	}
	if t.alter {
		return t.apply(cmd.Context(), selected, wanted)
	}
	return t.show(cmd.Context(), selected.kind, entities)
}

func (t *tool) checkFlags() error {
	if given := cli.Given(t.cmd, "bootstrap-controller", "zk-tls-config-file"); len(given) > 0 {
		return fmt.Errorf("--%s is not supported: name a broker with --bootstrap-server", given[0])
	}
	if t.describe == t.alter {
		return errors.New("Command must include exactly one action: --describe, --alter")
	}
	return cmp.Or(
		t.connection.Check(),
		cli.Exclude(t.cmd, "describe", "add-config", "add-config-file", "delete-config"),
		cli.Exclude(t.cmd, "alter", "all"),
		cli.Exclude(t.cmd, "add-config", "add-config-file"))
}

var errOtherEntities = errors.New("Klamm's kafka-configs.sh handles topics, brokers and broker-loggers; " +
	"it has no quotas or credentials for users, clients and ips")

func (t *tool) selection() (selection, error) {
	if len(cli.Given(t.cmd, slices.Concat(quotaFlags, quotaDefaultFlags)...)) > 0 {
		return selection{}, errOtherEntities
	}
	types, names := slices.Clone(t.entityTypes), slices.Clone(t.entityNames)
	for _, k := range kinds {
		if flag := t.cmd.Flags().Lookup(k.name); flag.Changed {
			types, names = append(types, k.name+"s"), append(names, flag.Value.String())
		}
	}
	// An unset shell variable must not select the whole cluster.
	if slices.Contains(names, "") {
		return selection{}, errors.New("an entity's name cannot be empty; --entity-default names the default of all brokers")
	}
	if t.cmd.Flags().Changed("broker-defaults") {
		types, names = append(types, "brokers"), append(names, clusterDefault)
	}
	if t.cmd.Flags().Changed("entity-default") {
		names = append(names, clusterDefault)
	}
	return selectOne(types, names)
}

func selectOne(types, names []string) (selection, error) {
	var selected selection
	for _, name := range types {
		found := slices.IndexFunc(kinds, func(k kind) bool { return k.name+"s" == name })
		if found < 0 {
			return selection{}, fmt.Errorf("--entity-type %s: %w", name, errOtherEntities)
		}
		selected.kind = kinds[found]
	}
	switch {
	case len(types) != 1 || len(names) > 1:
		return selection{}, errors.New("name one entity: --topic, --broker, --broker-defaults, --broker-logger or --entity-type")
	case len(names) == 0 && selected.kind == loggers:
		return selection{}, errors.New("an entity name must be specified with broker-loggers")
	case len(names) == 0:
		selected.every = true
	case names[0] == clusterDefault && selected.kind != brokers:
		return selection{}, fmt.Errorf("%ss have no default entity; --broker-defaults has the cluster's defaults", selected.name)
	default:
		selected.entity = names[0]
	}
	return selected, nil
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
