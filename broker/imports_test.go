package broker_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// forbidden gives, for a tree of packages, the trees that it must not import.
var forbidden = map[string][]string{
	"klamm/kafka":      {"klamm"},
	"klamm/config":     {"klamm/cmd", "klamm/broker", "klamm/controller", "klamm/zkstore", "klamm/logstore"},
	"klamm/internal":   {"klamm/cmd", "klamm/broker", "klamm/controller"},
	"klamm/logstore":   {"klamm/cmd", "klamm/broker", "klamm/controller", "klamm/zkstore"},
	"klamm/zkstore":    {"klamm/cmd", "klamm/broker", "klamm/controller", "klamm/logstore"},
	"klamm/controller": {"klamm/cmd", "klamm/broker", "klamm/logstore"},
	"klamm/broker":     {"klamm/cmd", "klamm/internal/tools"},
	"klamm/broker/internal/replica": {
		"klamm/broker/internal/coordinator", "klamm/broker/internal/group", "klamm/broker/internal/txn", "klamm/zkstore",
		"klamm/broker/internal/tier",
	},
}

func within(path, tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }

func TestImportsRunOneWay(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "klamm/...").Output()
	require.NoError(t, err)
	require.Contains(t, string(listing), "klamm/zkstore")
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		importer := fields[0]
		for _, imported := range fields[1:] {
			if within(imported, "github.com/go-zookeeper/zk") && !within(importer, "klamm/zkstore") && !within(importer, "klamm/test") {
				t.Errorf("%s imports the ZooKeeper client: add a typed znode to zkstore instead", importer)
			}
			for tree, banned := range forbidden {
				for _, ban := range banned {
					if within(importer, tree) && within(imported, ban) {
						t.Errorf("%s imports %s: declare the small interface that it needs, and have package broker wire the two", importer, imported)
					}
				}
			}
		}
	}
}
