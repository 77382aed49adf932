//go:build full

package release

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	// These run the tests, this one among them, or take many minutes.
	tooLong      = regexp.MustCompile(`^scripts/(test|test-full|bench|release)\b`)
	startsBroker = regexp.MustCompile(`^[^#]*(klamm (dev|server)|kafka-server-start\.sh)\b`)
)

func readmeCommands(readme string) (commands []string) {
	for _, block := range shellBlock.FindAllStringSubmatch(readme, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				commands = append(commands, line)
			}
		}
	}
	return commands
}

// startBrokers runs a command as in a terminal of its own, and returns its Ctrl-C.
func startBrokers(t *testing.T, line string) (stop func()) {
	terminal := start(t, line, harness.Program("setsid", "bash", "-c", line))
	if strings.Contains(line, "-daemon") {
		require.Zero(t, terminal.Wait(t))
	}
	harness.Eventually(t, line, brokerServing)
	return func() {
		if terminal.Running() {
			require.NoError(t, syscall.Kill(-terminal.PID(), syscall.SIGINT))
			terminal.Wait(t)
		} else {
			harness.Program("scripts/kafka-server-stop.sh").Try(t) // The README may have stopped it.
		}
		proc.Eventually(t, "the broker to stop", func() error {
			if brokerServing() == nil {
				return errors.New("it still answers")
			}
			return nil
		})
	}
}

// The commands run in order, in a copy of the checkout, beside the ensemble that
// the README expects. A cluster runs until a later command starts another.
func TestFullReleaseReadme(t *testing.T) {
	sandbox(t, func(dir string) {
		runLong(t, harness.Root(t), nil, "bash", "-o", "pipefail", "-c",
			`mkdir "$0" && git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$0"`, dir+"/klamm")
	}, func() {
		t.Chdir("/tmp/klamm")
		runLong(t, ".", nil, "go", "build", "-o", "bin/klamm", "./cmd/klamm") // So that no wait below is for the compiler.
		startZooKeeper(t, "ZooKeeper", "config/zookeeper.properties")
		awaitZooKeeper(t)

		var stop func()
		for _, line := range readmeCommands(read(t, "README.md")) {
			t.Log(line)
			switch {
			case tooLong.MatchString(line):
				_, err := exec.LookPath(strings.Fields(line)[0])
				require.NoError(t, err)
			case startsBroker.MatchString(line):
				if stop != nil {
					stop()
				}
				stop = startBrokers(t, line)
			default:
				run(t, "bash", "-e", "-o", "pipefail", "-c", line)
			}
		}
		require.NotNil(t, stop, "the README starts no cluster")
		stop()
	})
}
