// Package brokertest runs a Klamm cluster inside a Go test, for programs that
// talk to Kafka. The brokers are the real ones, with real sockets on 127.0.0.1
// and real files. Only ZooKeeper is replaced, by a tree in memory, so nothing
// has to be installed.
//
//	cluster := brokertest.New(t, brokertest.Options{Brokers: 3})
//	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap/zapcore"

	"klamm/broker"
	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

// Options describe a cluster. The zero value is one broker.
type Options struct {
	// Brokers is how many there are. Their ids count from 0.
	Brokers int
	// Settings are given to every broker, under the names of server.properties.
	// By default a topic has up to three replicas, and groups form without delay.
	Settings map[string]string
	// Log receives the brokers' own logs. Without it, New sends them to the
	// test's output and Start drops them.
	Log io.Writer
}

// Cluster is a set of brokers in this process. Its methods are for one goroutine at a time.
type Cluster struct {
	options Options
	dir     string
	tree    *zkstore.Embedded
	members []member
}

type member struct {
	address string       // Kept across restarts.
	stop    func() error // Nil while the broker is down.
}

// New starts a cluster that is closed when the test ends. It fails the test if it cannot.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Log == nil {
		options.Log = t.Output()
	}
	cluster, err := Start(t.Context(), options)
	if err != nil {
		t.Fatalf("starting Klamm: %v", err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Errorf("stopping Klamm: %v", err)
		}
	})
	return cluster
}

// Start is New for where there is no test, as in TestMain. It returns once every
// broker knows all the others. The context bounds only that wait; Close ends the cluster.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Brokers < 0 {
		return nil, fmt.Errorf("a cluster cannot have %d brokers", options.Brokers)
	}
	options.Log = zapcore.Lock(zapcore.AddSync(cmp.Or(options.Log, io.Discard)))
	dir, err := os.MkdirTemp("", "brokertest")
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: options, dir: dir, tree: zkstore.NewMemory(time.Now), members: make([]member, max(options.Brokers, 1))}
	for id := range c.members {
		if err := c.StartBroker(ctx, id); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Addrs gives each broker's host:port, in the order of their ids.
func (c *Cluster) Addrs() []string {
	addresses := make([]string, len(c.members))
	for id, m := range c.members {
		addresses[id] = m.address
	}
	return addresses
}

// StopBroker shuts a broker down. Others take over its partitions, and its data stays.
func (c *Cluster) StopBroker(id int) error {
	if id < 0 || id >= len(c.members) || c.members[id].stop == nil {
		return fmt.Errorf("broker %d is not running", id)
	}
	stop := c.members[id].stop
	c.members[id].stop = nil
	return stop()
}

// StartBroker undoes StopBroker, on the same address.
func (c *Cluster) StartBroker(ctx context.Context, id int) error {
	if id < 0 || id >= len(c.members) || c.members[id].stop != nil {
		return fmt.Errorf("broker %d is not a stopped one", id)
	}
	settings, warnings, err := config.FromMap(c.settings(id))
	if err != nil {
		return err
	}
	started, ended := make(chan kafka.Broker, 1), make(chan error, 1)
	life, end := context.WithCancel(context.Background())
	stop := func() error { end(); return <-ended }
	go func() {
		ended <- broker.Run(life, broker.Options{
			Config: settings, Warnings: warnings, Log: c.options.Log, ZooKeeper: c.tree,
			Started: func(b kafka.Broker) { started <- b },
		})
		end()
	}()
	select {
	case b := <-started:
		c.members[id] = member{address: b.Endpoints[0].Address(), stop: stop}
		return c.awaitAgreement(ctx)
	case <-life.Done():
		return fmt.Errorf("broker %d: %w", id, stop())
	case <-ctx.Done():
		return errors.Join(ctx.Err(), stop())
	}
}

// Close stops every broker and deletes the data.
func (c *Cluster) Close() (err error) {
	for id, m := range c.members {
		if m.stop != nil {
			err = errors.Join(err, c.StopBroker(id))
		}
	}
	return errors.Join(err, c.tree.Close(), os.RemoveAll(c.dir))
}

func (c *Cluster) settings(id int) map[string]string {
	replicas := strconv.Itoa(min(len(c.members), 3))
	settings := map[string]string{
		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"offsets.topic.num.partitions":             "3",
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.num.partitions":     "3",
		"transaction.state.log.min.isr":            "1",
		"group.initial.rebalance.delay.ms":         "0",
		"controlled.shutdown.enable":               "false", // The tree notices a stop at once.
		"klamm.log.dir.reserved.bytes":             "0",
		"klamm.log.level":                          "WARN",
		"klamm.http.listener":                      "off",
	}
	maps.Copy(settings, c.options.Settings)
	settings["broker.id"] = strconv.Itoa(id)
	settings["log.dirs"] = filepath.Join(c.dir, strconv.Itoa(id))
	settings["listeners"] = "PLAINTEXT://" + cmp.Or(c.members[id].address, "127.0.0.1:0")
	return settings
}

// awaitAgreement returns once each running broker lists a controller and all of them.
func (c *Cluster) awaitAgreement(ctx context.Context) error {
	var running []string
	for _, m := range c.members {
		if m.stop != nil {
			running = append(running, m.address)
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(running...))
	if err != nil {
		return err
	}
	defer client.Close()
	for waiting := client.SeedBrokers(); len(waiting) > 0; {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, waiting[0])
		switch {
		case err != nil:
			return err
		case metadata.ControllerID >= 0 && len(metadata.Brokers) == len(running):
			waiting = waiting[1:]
		default:
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}
