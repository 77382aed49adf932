// Package client connects a tool to a cluster, from the flags and client
// properties that Kafka's tools take. A property is honoured, refused or
// warned about, and never dropped in silence.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/cli"
)

const (
	// Long enough for a broker that is just starting, short enough for a mistyped address.
	defaultReachTimeout = 5 * time.Second
	defaultDialTimeout  = 2 * time.Second
	defaultAPITimeout   = time.Minute
	retryPause          = 100 * time.Millisecond
)

const (
	serversUsage = "brokers to ask first, as `host:port,...` (required)"
	configUsage  = "a `file` of client properties"
)

// Flags say which cluster to talk to, and how.
type Flags struct {
	cmd        *cobra.Command
	servers    string
	configFile string
	overrides  []string
}

// AdminFlags adds --bootstrap-server and --command-config to a command.
func AdminFlags(cmd *cobra.Command) *Flags { return addFlags(cmd, "command-config") }

// ElectionFlags is AdminFlags for the election tools, which say --admin.config.
func ElectionFlags(cmd *cobra.Command) *Flags { return addFlags(cmd, "admin.config") }

// ClusterFlags is AdminFlags for the cluster tool, which says --config and has short forms.
func ClusterFlags(cmd *cobra.Command) *Flags {
	f := &Flags{cmd: cmd}
	cmd.Flags().StringVarP(&f.servers, "bootstrap-server", "b", "", serversUsage)
	cmd.Flags().StringVarP(&f.configFile, "config", "c", "", configUsage)
	cli.Retire(cmd, "zookeeper")
	return f
}

// RoleFlags adds --bootstrap-server and --ROLE.config to a command.
func RoleFlags(cmd *cobra.Command, role string) *Flags { return addFlags(cmd, role+".config") }

// FlagsIn is for a tool that has no --bootstrap-server, and finds its brokers
// in the properties. Where tells the user where those come from.
func FlagsIn(cmd *cobra.Command, p *Properties, where string) (*Flags, error) {
	servers := p.Word("bootstrap.servers", "")
	if len(cli.List(servers)) == 0 {
		return nil, fmt.Errorf("bootstrap.servers is missing from %s", where)
	}
	return &Flags{cmd: cmd, servers: servers}, nil
}

// ConsoleFlags adds --bootstrap-server, --ROLE.config and --ROLE-property to a command.
func ConsoleFlags(cmd *cobra.Command, role string) *Flags {
	f := RoleFlags(cmd, role)
	cmd.Flags().StringArrayVar(&f.overrides, role+"-property", nil, "a client property as `key=value`; wins over the file")
	return f
}

func addFlags(cmd *cobra.Command, configFlag string) *Flags {
	f := &Flags{cmd: cmd}
	cmd.Flags().StringVar(&f.servers, "bootstrap-server", "", serversUsage)
	cmd.Flags().StringVar(&f.configFile, configFlag, "", configUsage)
	cli.Retire(cmd, "zookeeper")
	return f
}

// AllowBrokerList accepts the older name of --bootstrap-server.
func (f *Flags) AllowBrokerList() *Flags {
	f.cmd.Flags().StringVar(&f.servers, "broker-list", "", "the older name of --bootstrap-server (`host:port,...`)")
	return f
}

// Arguments returns the flags that would bring another admin tool to the same
// cluster. For --zookeeper it guesses a broker on ZooKeeper's first host.
func (f *Flags) Arguments() []string {
	host := f.cmd.Flags().Lookup("zookeeper").Value.String()
	if end := strings.IndexAny(host, ":,/"); end >= 0 {
		host = host[:end]
	}
	words := []string{"--bootstrap-server", cmp.Or(f.servers, cmp.Or(host, "localhost")+":9092")}
	if f.configFile != "" && f.cmd.Flags().Changed("command-config") {
		words = append(words, "--command-config", f.configFile)
	}
	return words
}

// Check refuses a command line that names no broker.
func (f *Flags) Check() error {
	if f.cmd.Flags().Changed("zookeeper") {
		rest := cli.Arguments(f.cmd, "zookeeper", "bootstrap-server", "command-config")
		return cli.UseInstead("--zookeeper is no longer an option: the tools talk to a broker.",
			slices.Concat([]string{cli.Script(f.cmd)}, f.Arguments(), rest)...)
	}
	if len(cli.List(f.servers)) == 0 {
		return errors.New(`Missing required argument "[bootstrap-server]"`)
	}
	return nil
}

// Properties returns the client properties of the file and the command line.
func (f *Flags) Properties() (*Properties, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return LoadProperties(f.configFile, f.overrides)
}

// Cluster is a connection to a cluster that has answered.
type Cluster struct {
	*kgo.Client
	Timeout time.Duration // For one admin request, with its retries.
}

// Connect is ConnectWith for a tool that has no properties of its own.
func (f *Flags) Connect(ctx context.Context) (Cluster, error) {
	p, err := f.Properties()
	if err != nil {
		return Cluster{}, err
	}
	return f.ConnectWith(ctx, p)
}

// ConnectWith takes the properties that all clients have, reports what is left
// of p, and waits for a broker to answer.
func (f *Flags) ConnectWith(ctx context.Context, p *Properties, own ...kgo.Opt) (Cluster, error) {
	seeds, err := parseSeeds(f.servers)
	if err != nil {
		return Cluster{}, err
	}
	apiTimeout := p.Millis("default.api.timeout.ms", 0)
	options := slices.Concat([]kgo.Opt{kgo.SeedBrokers(seeds...)}, f.commonOptions(p), f.securityOptions(p), own)
	if err := p.Finish(f.cmd); err != nil {
		return Cluster{}, err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return Cluster{}, fmt.Errorf("the client properties cannot be used: %w", err)
	}
	patience := cmp.Or(apiTimeout, max(defaultReachTimeout, time.Duration(len(seeds))*defaultDialTimeout))
	if err := reach(ctx, client, patience, strings.Join(seeds, ",")); err != nil {
		client.Close()
		return Cluster{}, err
	}
	return Cluster{client, cmp.Or(apiTimeout, defaultAPITimeout)}, nil
}

func (f *Flags) commonOptions(p *Properties) []kgo.Opt {
	p.Word("bootstrap.servers", "") // The flag wins, as in Kafka.
	options := []kgo.Opt{
		kgo.ClientID(p.Word("client.id", f.cmd.Name())),
		kgo.RequestTimeoutOverhead(p.Millis("request.timeout.ms", 30*time.Second)),
		kgo.MetadataMaxAge(p.Millis("metadata.max.age.ms", 5*time.Minute)),
		kgo.MetadataMinAge(retryPause),
		kgo.DisableClientMetrics(),
	}
	if backoff := p.Millis("retry.backoff.ms", 0); backoff > 0 {
		options = append(options, kgo.RetryBackoffFn(func(int) time.Duration { return backoff }))
	}
	return options
}

// parseSeeds also takes the "PLAINTEXT://host:port" that people copy from a broker's settings.
func parseSeeds(text string) ([]string, error) {
	seeds := cli.List(text)
	for i, seed := range seeds {
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = address
		}
		if _, port, err := net.SplitHostPort(seeds[i]); err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
			return nil, fmt.Errorf("the bootstrap server %q is not host:port", seed)
		}
	}
	return seeds, nil
}

// Retry repeats attempt until it succeeds or the time is up, and then returns
// the last error that says more than that.
func Retry(ctx context.Context, limit time.Duration, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	last := errors.New("no answer")
	for ctx.Err() == nil {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
	return last
}
