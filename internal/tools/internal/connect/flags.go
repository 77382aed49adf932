// Package connect takes a tool from its command line to a cluster that has
// answered, by the flags and client properties of Kafka's tools. A wrong
// address or a refused login fails within seconds, and says which it was.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/props"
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
func FlagsIn(cmd *cobra.Command, p *props.Set, where string) (*Flags, error) {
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

// UseInstead is an error that ends with this tool's command line, without some
// flags and with some more words.
func (f *Flags) UseInstead(reason string, without []string, with ...string) error {
	rest := cli.Arguments(f.cmd, append([]string{"bootstrap-server", "command-config"}, without...)...)
	return cli.UseInstead(reason, slices.Concat([]string{cli.Script(f.cmd)}, f.Arguments(), with, rest)...)
}

// Check refuses a command line that names no broker.
func (f *Flags) Check() error {
	if f.cmd.Flags().Changed("zookeeper") {
		return f.UseInstead("--zookeeper is no longer an option: the tools talk to a broker.", []string{"zookeeper"})
	}
	if len(cli.List(f.servers)) == 0 {
		return errors.New(`Missing required argument "[bootstrap-server]"`)
	}
	return nil
}

// Properties returns the client properties of the file and the command line.
func (f *Flags) Properties() (*props.Set, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return props.Load(f.configFile, f.overrides)
}
