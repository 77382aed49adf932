// Package zktest runs a real ZooKeeper for a test: Debian's zookeeper package,
// or the jars that $ZOOKEEPER_CLASSPATH names. It imports no part of the
// broker, so the tests of any package can use it.
package zktest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/internal/properties"
	"klamm/test/internal/proc"
)

// TLS needs netty-codec, which Debian installs but leaves out of the jar's manifest.
const debianClasspath = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar"

// Classpath holds ZooKeeper's server and its shell.
func Classpath() string { return cmp.Or(os.Getenv("ZOOKEEPER_CLASSPATH"), debianClasspath) }

// Server is a ZooKeeper process. A standalone one grants sessions from 400 ms to
// 2 minutes, and expires them within 200 ms of their time. It has Kill, Pause and Resume.
type Server struct {
	*proc.Server
	Addr    string // host:port
	config  string
	jvm     []string
	member  bool
	chroots atomic.Int32
}

// Start returns a server that answers, and that runs until t ends.
func Start(t proc.T) *Server {
	t.Helper()
	return start(t, nil, map[string]string{})
}

func start(t proc.T, jvm []string, settings map[string]string) *Server {
	t.Helper()
	settings["tickTime"] = "200"
	s := configure(t, proc.FreeAddress(t), jvm, settings)
	s.Restart(t)
	return s
}

func configure(t proc.T, address string, jvm []string, settings map[string]string) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{Addr: address, config: filepath.Join(dir, "zoo.cfg"), jvm: jvm}
	s.Server = proc.NewServer(t, "ZooKeeper")
	host, port, _ := strings.Cut(s.Addr, ":")
	maps.Copy(settings, map[string]string{
		"dataDir":            filepath.Join(dir, "data"),
		"clientPortAddress":  host,
		"clientPort":         port,
		"maxSessionTimeout":  "120000",
		"maxClientCnxns":     "0",
		"admin.enableServer": "false",
		"forceSync":          "no", // Tests kill processes, which loses no page cache.
		"preAllocSize":       "1024",
	})
	require.NoError(t, os.WriteFile(s.config, properties.Format(settings), 0o600))
	return s
}

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *Server) Restart(t proc.T) {
	t.Helper()
	s.Kill()
	s.Launch(t)
	s.Await(t, "ZooKeeper to serve", func() error { return Serving(s.Addr) })
}

// Launch starts the process, and does not wait for it to serve.
func (s *Server) Launch(t proc.T) {
	t.Helper()
	main := "org.apache.zookeeper.server.ZooKeeperServerMain"
	if s.member {
		main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
	}
	s.Start(t, exec.Command("java", slices.Concat(proc.QuickJVM, s.jvm, []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dzookeeper.jmx.log4j.disable=true", "-Dzookeeper.4lw.commands.whitelist=srvr,wchp",
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", Classpath(), main, s.config,
	})...))
}

// Chroot returns "host:port/path" with a path that no other call has returned.
// The path's znode does not exist yet.
func (s *Server) Chroot() string { return fmt.Sprintf("%s/kafka%d", s.Addr, s.chroots.Add(1)) }

// Serving returns nil if the ZooKeeper at address is ready for sessions. An open
// port is not enough: a starting server can accept a client and never answer it.
func Serving(address string) error {
	_, err := Mode(address)
	return err
}

// Mode is "standalone", "leader" or "follower" for a ZooKeeper that serves.
func Mode(address string) (string, error) {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	_, rest, found := strings.Cut(string(reply), "Mode: ")
	if err == nil && !found {
		return "", fmt.Errorf("srvr answered %q", reply)
	}
	mode, _, _ := strings.Cut(rest, "\n")
	return mode, err
}
