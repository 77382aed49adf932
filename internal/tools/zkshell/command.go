// Package zkshell is zookeeper-shell.sh: it reads and edits znodes, by one
// command or at a prompt. It sends no write twice, and creates no chroot.
package zkshell

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"klamm/internal/properties"
	"klamm/internal/tools/internal/cli"
	"klamm/zkstore"
)

const (
	sessionTimeout    = 30 * time.Second
	connectionTimeout = 5 * time.Second
	maxLineBytes      = 2 << 20 // Room for the largest znode.
)

// connectedBanner means nothing here, but scripts count on these lines to find the answer below them.
const connectedBanner = "\nWATCHER::\n\nWatchedEvent state:SyncConnected type:None path:null"

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "zookeeper-shell HOST:PORT[/chroot] [-zk-tls-config-file FILE] [command]",
		Short: "Read and edit znodes",
		Long:  "Read and edit znodes, by one command or at a prompt.\n\n" + usage(),
		Args:  cobra.ArbitraryArgs,
		Example: `  klamm zookeeper-shell localhost:2181 ls /brokers/ids
  klamm zookeeper-shell localhost:2181/kafka get /controller`,
	}
	cmd.Flags().SetInterspersed(false)
	return cli.Tool(cmd, run)
}

func run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("USAGE: zookeeper-shell.sh zookeeper_host:port[/path] [args...]")
	}
	address, words := args[0], args[1:]
	settings, words, err := takeTLSConfig(words)
	if err != nil {
		return err
	}
	ensemble, err := zkstore.NewEnsemble(address, zkstore.EnsembleOptions{
		SessionTimeout: sessionTimeout, ConnectionTimeout: connectionTimeout, SkipChrootCreate: true, Security: settings,
	})
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintln(out, "Connecting to", address)
	store, err := ensemble.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer store.Close()
	s := shell{tree: store.Raw(), out: out, errOut: cmd.ErrOrStderr()}
	if len(words) == 0 {
		return s.converse(cmd, address)
	}
	fmt.Fprintln(out, connectedBanner)
	return s.execute(words)
}

// takeTLSConfig reads the file of -zk-tls-config-file, which follows the address.
func takeTLSConfig(words []string) (settings map[string]string, rest []string, err error) {
	if len(words) == 0 || strings.TrimLeft(words[0], "-") != "zk-tls-config-file" {
		return nil, words, nil
	}
	if len(words) < 2 {
		return nil, nil, errors.New("-zk-tls-config-file needs a file of zookeeper.ssl.* settings")
	}
	entries, err := properties.ReadFile(words[1])
	return properties.Map(entries), words[2:], err
}

// converse runs commands until the input ends, and fails if the last one did.
func (s shell) converse(cmd *cobra.Command, address string) (last error) {
	interactive := cli.Interactive(cmd.InOrStdin(), s.out)
	if interactive {
		fmt.Fprintln(s.out, `Welcome to ZooKeeper! "help" lists the commands.`)
	} else {
		fmt.Fprintln(s.out, "Welcome to ZooKeeper!\nJLine support is disabled\n"+connectedBanner)
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	lines.Buffer(nil, maxLineBytes)
	for {
		if interactive {
			fmt.Fprintf(s.out, "[zk: %s] ", address)
		}
		if !lines.Scan() {
			if err := lines.Err(); err != nil {
				return fmt.Errorf("reading a command: %w", err)
			}
			return last
		}
		words := splitWords(lines.Text())
		if len(words) == 0 {
			continue
		}
		if words[0] == "quit" {
			return last
		}
		if last = s.execute(words); errors.Is(last, zkstore.ErrSessionExpired) {
			return last
		} else if last != nil {
			fmt.Fprintln(s.errOut, last)
			last = cli.ErrReported
		}
	}
}

// A quote counts only at the start of a word, so JSON without spaces needs none.
var wordPattern = regexp.MustCompile(`"([^"]*)"(?:\s|$)|'([^']*)'(?:\s|$)|(\S+)`)

func splitWords(line string) []string {
	var words []string
	for _, match := range wordPattern.FindAllStringSubmatch(line, -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	return words
}
