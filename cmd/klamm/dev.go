package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"klamm/broker"
	"klamm/config"
	"klamm/internal/interrupt"
	"klamm/kafka"
	"klamm/zkstore"
)

const (
	devBrokers   = 3
	httpListener = "klamm.http.listener"
)

// devCluster is three brokers in this process.
type devCluster struct {
	dir       string
	port      uint16
	zooKeeper string
	tiered    bool
	overrides []string
}

func devCommand() *cobra.Command {
	var cluster devCluster
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run three brokers on this machine, with nothing else installed",
		Long: `Run three brokers in one process, until it is interrupted.

They listen on 127.0.0.1 only. In place of ZooKeeper they share a tree that is
saved beside their logs, so topics and records are there again after a restart.`,
		Example: "  klamm dev\n  klamm dev --zookeeper localhost:2181/kafka --override num.partitions=6",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, restoreSignals := interrupt.Context(command.Context())
			defer restoreSignals()
			return cluster.run(ctx, command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.StringVar(&cluster.dir, "dir", "klamm-data", "where to keep the data")
	flags.Uint16Var(&cluster.port, "port", 9092, "the first broker's port, and the others take the next; 0 for any free ones")
	flags.StringVar(&cluster.zooKeeper, "zookeeper", "", "use the ensemble at `host:port/chroot`")
	flags.BoolVar(&cluster.tiered, "tiered", false, "offer tiered storage, with a directory beside the logs as the object store")
	flags.StringArrayVar(&cluster.overrides, "override", nil, overrideHelp)
	return command
}

func (c devCluster) run(ctx context.Context, out io.Writer) (err error) {
	// Logs belong to the tree that they were written under, so each gets its own.
	home := filepath.Join(c.dir, "embedded")
	if c.zooKeeper != "" {
		home = filepath.Join(c.dir, url.QueryEscape(c.zooKeeper))
	}
	if err := os.MkdirAll(home, 0o750); err != nil {
		return err
	}
	var tree zkstore.Connector
	if c.zooKeeper == "" {
		embedded, openErr := zkstore.OpenEmbedded(filepath.Join(home, "tree"))
		if openErr != nil {
			return fmt.Errorf("%w; a second cluster needs its own --dir and --port", openErr)
		}
		defer func() { err = errors.Join(err, embedded.Close()) }()
		tree = embedded
	}

	group, ctx := errgroup.WithContext(ctx)
	started := make(chan kafka.Broker, devBrokers)
	var console string
	for id := range kafka.BrokerID(devBrokers) {
		options := broker.Options{ZooKeeper: tree, Started: func(b kafka.Broker) { started <- b }}
		if id == 0 {
			options.ListeningHTTP = func(url string) { console = "The console is at " + url + "\n\n" }
		}
		group.Go(func() error {
			if err := c.runBroker(ctx, id, home, options); err != nil {
				return fmt.Errorf("broker %d: %w", id, err)
			}
			return nil
		})
	}
	addresses := make([]string, devBrokers)
	for range devBrokers {
		select {
		case up := <-started:
			addresses[up.ID] = up.Endpoints[0].Address()
		case <-ctx.Done():
			return group.Wait()
		}
	}
	_, _ = fmt.Fprintf(out, welcome, strings.Join(addresses, ","), home, addresses[0], console, invocation())
	return group.Wait()
}

// invocation is how to run this program again from the same directory.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/klamm"
	}
	return os.Args[0]
}

const welcome = `Klamm is up. Connect any Kafka client to

  %[1]s

%[4]sData and the brokers' own logs are in %[2]s. In another terminal, try:

  %[5]s topics --bootstrap-server %[3]s --create --topic hello
  echo hi | %[5]s console-producer --bootstrap-server %[3]s --topic hello
  %[5]s console-consumer --bootstrap-server %[3]s --topic hello --from-beginning

Ctrl-C stops the cluster.
`

func (c devCluster) runBroker(ctx context.Context, id kafka.BrokerID, home string, options broker.Options) (err error) {
	name := filepath.Join(home, "broker-"+strconv.Itoa(int(id)))
	port := 0
	if c.port != 0 {
		port = int(c.port) + int(id)
	}
	settings := map[string]string{
		"broker.id":                  strconv.Itoa(int(id)),
		"listeners":                  "PLAINTEXT://127.0.0.1:" + strconv.Itoa(port),
		"log.dirs":                   name,
		"default.replication.factor": strconv.Itoa(devBrokers),
		"min.insync.replicas":        "2",
		"controlled.shutdown.enable": "false", // All stop together, so none could take over.
	}
	if c.zooKeeper != "" {
		settings["zookeeper.connect"] = c.zooKeeper
	}
	if c.tiered {
		if err := offerTiering(settings, filepath.Join(home, "objects")); err != nil {
			return err
		}
	}
	for _, override := range c.overrides {
		key, value, ok := strings.Cut(override, "=")
		if !ok {
			return fmt.Errorf("--override %q: want key=value", override)
		}
		settings[key] = value
	}
	if listener := settings[httpListener]; id > 0 && listener != "off" || c.port == 0 && listener == "" {
		settings[httpListener] = "127.0.0.1:0" // The first broker has the address that is printed.
	}
	if options.Config, options.Warnings, err = config.FromMap(settings); err != nil {
		return err
	}
	log, err := os.OpenFile(name+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o640)
	if err != nil {
		return err
	}
	options.Log = log
	return errors.Join(broker.Run(ctx, options), log.Close())
}

// offerTiering also shortens the intervals, so that segments can be watched as they move.
func offerTiering(settings map[string]string, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	settings["remote.log.storage.system.enable"] = "true"
	settings["klamm.remote.storage.url"] = (&url.URL{Scheme: "file", Path: dir}).String()
	settings["remote.log.manager.task.interval.ms"], settings["log.retention.check.interval.ms"] = "1000", "1000"
	return os.MkdirAll(dir, 0o750)
}
