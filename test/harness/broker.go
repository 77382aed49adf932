package harness

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/properties"
	"klamm/kafka"
	"klamm/test/internal/proc"
)

// Kind is the program that plays a broker.
type Kind string

// The kinds of broker.
const (
	Klamm Kind = "Klamm"
	Java  Kind = "Java"
	// OldJava is Kafka 2.8.2, the oldest release that Klamm joins.
	OldJava Kind = "Java-2.8"
)

func (k Kind) classpath(t T) string {
	if k == OldJava {
		return Jars(t, "kafka-2.8.2", "org.apache.kafka:kafka_2.13:2.8.2")
	}
	return ReferenceClasspath(t)
}

// Broker is an id, an address and a disk, on which either kind can run. It has
// Kill, Stop, Pause, Resume and Output.
type Broker struct {
	*proc.Server
	ID       kafka.BrokerID // As configured.
	Kind     Kind           // Of the latest run.
	Addr     string
	Dir      string            // The log directory.
	Settings map[string]string // Read at each start.
	JVM      []string          // The flags of a Java run.
	// ClientOptions get a client past the security of the listener at Addr.
	ClientOptions []kgo.Opt
	// KafkaOpts are -D flags for either kind, as an operator puts them in $KAFKA_OPTS.
	KafkaOpts []string

	file string
}

var goFailure = regexp.MustCompile(`(?ms)(WARNING: DATA RACE|^panic: |^fatal error: |goroutine \d+ \[running\]).{0,1000}.{0,1000}`)

func newBroker(t T, name string) *Broker {
	dir := t.TempDir()
	b := &Broker{
		Addr: proc.FreeAddress(t), JVM: proc.QuickJVM,
		Dir: filepath.Join(dir, "data"), file: filepath.Join(dir, "server.properties"),
	}
	b.Server = proc.NewServer(t, name)
	t.Cleanup(func() {
		b.Kill()
		if failure := goFailure.FindString(b.AllOutput()); failure != "" {
			t.Errorf("%s reported:\n%s", name, failure)
		}
	})
	return b
}

// File writes Settings as a server.properties, and returns its path.
func (b *Broker) File(t T) string {
	t.Helper()
	require.NoError(t, os.WriteFile(b.file, properties.Format(b.Settings), 0o600))
	return b.file
}

// Launch starts the process, and does not wait for it to serve.
func (b *Broker) Launch(t T, kind Kind) {
	t.Helper()
	var args []string
	if b.Kind = kind; kind == Klamm {
		args = []string{Binary(t), "server", b.File(t)}
	} else {
		args = javaArgs(t, slices.Concat(b.JVM, b.KafkaOpts), "INFO", kind.classpath(t), "kafka.Kafka", b.File(t))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), quickRaceExit)
	if len(b.KafkaOpts) > 0 {
		cmd.Env = append(cmd.Env, "KAFKA_OPTS="+strings.Join(b.KafkaOpts, " "))
	}
	b.Server.Start(t, cmd)
}

// Start runs a broker that is down as the given kind, and waits until it serves.
// After a kill, a Java broker exits unless its old session has expired: see
// Cluster.AwaitGone.
func (b *Broker) Start(t T, kind Kind) {
	t.Helper()
	b.Launch(t, kind)
	b.AwaitReady(t)
}

// Shutdown stops the broker as an operator does, and checks that it ends well.
func (b *Broker) Shutdown(t T) {
	t.Helper()
	const javaOnSIGTERM = 143
	require.Equal(t, map[Kind]int{Klamm: 0, Java: javaOnSIGTERM, OldJava: javaOnSIGTERM}[b.Kind], b.Stop(t), "exit code of broker %d", b.ID)
}

// AwaitReady waits until the broker has heard from a controller that it is live.
func (b *Broker) AwaitReady(t T) {
	t.Helper()
	b.Await(t, "the broker to serve", func() error {
		metadata, err := b.Metadata()
		if err == nil && (metadata.ControllerID < 0 || !b.listedIn(metadata)) {
			return errors.New("it has not heard from a controller")
		}
		return err
	})
}

func (b *Broker) listedIn(metadata *kmsg.MetadataResponse) bool {
	return slices.ContainsFunc(metadata.Brokers, func(listed kmsg.MetadataResponseBroker) bool {
		return kafka.Endpoint{Host: listed.Host, Port: listed.Port}.Address() == b.Addr
	})
}

// Metadata asks this very broker about the cluster and the given topics.
func (b *Broker) Metadata(topics ...string) (*kmsg.MetadataResponse, error) {
	return metadataAt(b.Addr, b.ClientOptions, topics)
}

// MetadataAt asks the listener at address about the cluster and the given topics.
func MetadataAt(address string, topics ...string) (*kmsg.MetadataResponse, error) {
	return metadataAt(address, nil, topics)
}

func metadataAt(address string, options []kgo.Opt, topics []string) (*kmsg.MetadataResponse, error) {
	client, err := kgo.NewClient(append(slices.Clip(options), kgo.SeedBrokers(address))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return request.RequestWith(ctx, client.SeedBrokers()[0])
}
