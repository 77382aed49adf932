package zktest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"klamm/test/internal/proc"
)

// NewMember returns one server of an ensemble, not yet launched. Each of the
// hosts must be the caller's own, since the ports are ZooKeeper's usual ones.
func NewMember(t proc.T, hosts []string, index int) *Server {
	t.Helper()
	var servers []string
	for _, host := range hosts {
		servers = append(servers, host+":2888:3888")
	}
	return member(t, hosts[index]+":2181", servers, index, map[string]string{"syncLimit": "3"})
}

// StartObserved starts an ensemble in which one server has the only vote, and
// another follows it through the address that via puts in front of the first.
// They bear two minutes of silence from each other.
func StartObserved(t proc.T, via func(target string) string) (leader, observer *Server) {
	t.Helper()
	port := func() string { return strings.TrimPrefix(proc.FreeAddress(t), "127.0.0.1") }
	writes, votes, second := proc.FreeAddress(t), port(), proc.FreeAddress(t)+port()+":observer"
	leader = member(t, proc.FreeAddress(t), []string{writes + votes, second}, 0, map[string]string{"syncLimit": "120"})
	observer = member(t, proc.FreeAddress(t), []string{via(writes) + votes, second}, 1, map[string]string{"syncLimit": "120", "peerType": "observer"})
	leader.Restart(t)
	observer.Restart(t)
	return leader, observer
}

func member(t proc.T, address string, servers []string, index int, settings map[string]string) *Server {
	t.Helper()
	settings["tickTime"], settings["initLimit"], settings["standaloneEnabled"] = "1000", "10", "false"
	for i, server := range servers {
		settings[fmt.Sprint("server.", i+1)] = server
	}
	// An election's back-off would otherwise grow to a minute.
	s := configure(t, address, []string{"-Dzookeeper.fastleader.maxNotificationInterval=2000"}, settings)
	s.member = true
	require.NoError(t, os.MkdirAll(settings["dataDir"], 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(settings["dataDir"], "myid"), fmt.Append(nil, index+1), 0o600))
	return s
}
