//go:build full

package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

type service struct {
	Image       string
	Environment map[string]string
}

// instructions returns what follows a prefix on the lines of the Dockerfile.
func instructions(t *testing.T, prefix string) (found []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+prefix+`(.*)`).FindAllStringSubmatch(read(t, "docker/Dockerfile"), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, prefix)
	return found
}

// startAsBroker runs the image's command, and returns its health check too.
func (s service) startAsBroker(t *testing.T, name string) (*proc.Server, harness.Command) {
	env := slices.DeleteFunc(instructions(t, "ENV "), func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
	for variable, value := range s.Environment {
		env = append(env, variable+"="+value)
	}
	var args []string
	require.NoError(t, json.Unmarshal([]byte(instructions(t, "CMD ")[0]), &args))
	copied := strings.Fields(instructions(t, "COPY docker/")[0])
	args[slices.Index(args, copied[1])] = "docker/" + copied[0]
	// A mount namespace stands in for the container's volume.
	withVolume := []string{"unshare", "--mount", "bash", "-c", `mount --bind "$0" /var/lib && exec "$@"`, "/tmp/" + name}
	return start(t, name, harness.Command{Args: append(withVolume, args...), Env: env}),
		harness.Command{Args: []string{"sh", "-c", instructions(t, "HEALTHCHECK .* CMD ")[0]}, Env: env}
}

// startAsZooKeeper does with the variables what ZooKeeper's image does.
func (s service) startAsZooKeeper(t *testing.T, name string) {
	write(t, name+"/myid", s.Environment["ZOO_MY_ID"])
	lines := append(strings.Fields(s.Environment["ZOO_SERVERS"]), "dataDir=/tmp/"+name, "tickTime=2000", "initLimit=30", "syncLimit=10",
		"admin.enableServer="+s.Environment["ZOO_ADMINSERVER_ENABLED"])
	startZooKeeper(t, name, write(t, name+"/zoo.cfg", strings.Join(lines, "\n")))
}

// No Docker engine takes part: each service is a process with a loopback address under its name.
func TestFullReleaseCompose(t *testing.T) {
	sandbox(t, func(dir string) {
		docker := filepath.Join(harness.Root(t), "docker")
		write(t, dir+"/compose.json", run(t, harness.Fetch(t, "fetch-release-parts"), "-f", docker+"/compose.yaml", "config", "--format", "json"))
		run(t, "cp", "-R", docker, dir)
		run(t, "cp", harness.Binary(t), dir+"/klamm")
	}, func() {
		var compose struct{ Services map[string]service }
		require.NoError(t, json.Unmarshal([]byte(read(t, "compose.json")), &compose))
		require.Len(t, compose.Services, 6)
		hosts := []string{"127.0.0.1 localhost"}
		for name := range compose.Services {
			hosts = append(hosts, fmt.Sprintf("127.0.0.%d %s", len(hosts)+1, name))
			require.NoError(t, os.Mkdir(name, 0o700))
		}
		run(t, "mount", "--bind", write(t, "hosts", strings.Join(hosts, "\n")+"\n"), "/etc/hosts")
		t.Setenv("PATH", "/tmp:"+os.Getenv("PATH"))

		brokers, healthChecks := map[string]*proc.Server{}, map[string]harness.Command{}
		for name, s := range compose.Services {
			if strings.HasPrefix(s.Image, "zookeeper:") {
				s.startAsZooKeeper(t, name)
			} else {
				brokers[name], healthChecks[name] = s.startAsBroker(t, name)
			}
		}
		require.Len(t, brokers, 3)
		for name, broker := range brokers {
			broker.Await(t, name+" to be healthy", func() error {
				if healthChecks[name].Try(t).Code != 0 {
					return errors.New("its health check fails")
				}
				return nil
			})
		}
		produceAndConsume(t, subcommandsOf("klamm"))
		require.Contains(t, run(t, "klamm", "topics", "--bootstrap-server", "broker1:19092", "--describe", "--topic", "hello"), "ReplicationFactor: 3")
		for name, broker := range brokers {
			require.NotContains(t, broker.Output(), "$KAFKA_", "%s complains of a variable", name)
			require.Zero(t, broker.Stop(t))
			require.NotZero(t, healthChecks[name].Try(t).Code)
			require.DirExists(t, name+strings.TrimPrefix(instructions(t, "VOLUME ")[0], "/var/lib")+"/hello-0")
		}
	})
}
