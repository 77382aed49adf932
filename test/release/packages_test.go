//go:build full

package release

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func buildPackages(t *testing.T, dir string) {
	harness.Fetch(t, "fetch-release-parts")
	runLong(t, harness.Root(t), []string{"KLAMM_DIST=" + dir}, "scripts/release", runtime.GOOS+"/"+runtime.GOARCH)
}

// forbidGo makes any use of Go fail.
func forbidGo(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "go"), "#!/bin/sh\nexit 1\n")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestFullReleaseArchive(t *testing.T) {
	sandbox(t, func(dir string) { buildPackages(t, dir) }, func() {
		forbidGo(t)
		run(t, "shasum", "--check", "SHA256SUMS")
		archive := onlyMatch(t, "/tmp/*.tar.gz")
		require.NoError(t, os.Mkdir("my software", 0o700))
		run(t, "tar", "-C", "my software", "--strip-components=1", "-xzf", archive)
		t.Chdir("/tmp/my software")

		binary, err := elf.Open("bin/klamm")
		require.NoError(t, err)
		defer binary.Close()
		require.Nil(t, binary.Section(".interp"), "the binary is not static")
		version := run(t, "bin/kafka-topics.sh", "--version")
		require.Contains(t, archive, "klamm_"+strings.Trim(version, "v\n")+"_")

		run(t, "bin/zookeeper-server-start.sh", "-daemon", "config/zookeeper.properties")
		awaitZooKeeper(t)
		run(t, "bin/kafka-server-start.sh", "-daemon", "config/server.properties")
		produceAndConsume(t, scriptsIn("bin"))
		run(t, "bin/kafka-server-stop.sh")
		harness.Eventually(t, "a clean stop", func() error {
			_, err := os.Stat("/tmp/kafka-logs/.kafka_cleanshutdown")
			return err
		})
		run(t, "bin/zookeeper-server-stop.sh")
	})
}

func TestFullReleaseDeb(t *testing.T) {
	// The package is installed into a root of its own, with its maintainer scripts.
	dpkg := func(root string, args ...string) {
		run(t, append([]string{"dpkg", "--root", root, "--log", root + ".log", "--force-script-chrootless", "--force-depends"}, args...)...)
	}
	sandbox(t, func(dir string) { buildPackages(t, dir) }, func() {
		const root = "/tmp/root"
		forbidGo(t)
		run(t, "mkdir", "-p", root+"/var/lib/dpkg")
		dpkg(root, "--install", onlyMatch(t, "/tmp/*.deb"))
		require.Regexp(t, `(?m)^kafka:`, read(t, root+"/etc/passwd"))
		require.Contains(t, read(t, root+"/usr/share/bash-completion/completions/klamm"), "__start_klamm")

		// This machine supplies the targets that every unit depends on.
		run(t, "cp", "-R", "/lib/systemd/system", root+"/usr/lib/systemd")
		require.Equal(t, harness.Result{}, harness.Program("systemd-analyze", "verify", "--root", root, "klamm.service").Try(t))

		run(t, "mount", "-t", "tmpfs", "state", "/var/lib")
		startZooKeeper(t, "ZooKeeper", root+"/usr/lib/klamm/config/zookeeper.properties")
		awaitZooKeeper(t)
		execStart := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(read(t, root+"/usr/lib/systemd/system/klamm.service"))[1]
		broker := start(t, "the unit's command", harness.Program(strings.Fields(strings.ReplaceAll(" "+execStart, " /", " "+root+"/"))...))
		produceAndConsume(t, scriptsIn(root+"/usr/lib/klamm/bin"))
		require.Zero(t, broker.Stop(t))
		require.DirExists(t, "/var/lib/klamm/data/hello-0")

		dpkg(root, "--remove", "klamm")
		require.NoDirExists(t, root+"/usr/lib/klamm")
		require.FileExists(t, root+"/etc/klamm/server.properties")
	})
}

func TestFullReleaseGoInstall(t *testing.T) {
	sandbox(t, func(dir string) {
		run(t, "git", "clone", "--quiet", "file://"+harness.Root(t), dir+"/klamm")
	}, func() {
		runLong(t, "/tmp/klamm", []string{"GOBIN=/tmp/bin"}, "go", "install", "./cmd/klamm")
		require.NoError(t, os.RemoveAll("/tmp/klamm"))
		forbidGo(t)
		dev := start(t, "klamm dev", harness.Program("/tmp/bin/klamm", "dev"))
		dev.AwaitOutput(t, "/tmp/bin/klamm topics")
		produceAndConsume(t, subcommandsOf("/tmp/bin/klamm"))
		require.Zero(t, dev.Stop(t))
	})
}
