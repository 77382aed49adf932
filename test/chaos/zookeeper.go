package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
)

// zooKeeperPatience is how long an ensemble that says it serves may take to grant sessions.
const zooKeeperPatience = 30 * time.Second

// awaitZooKeeper waits until every member grants a session, which takes a write.
//
// ZooKeeper 3.8.0 can stop committing for good, while all members say that they
// serve: this was seen after all were paused, and the followers rejoined a leader
// that had not stepped down. No broker can mend that, so it gets an operator's restart.
func (c *cluster) awaitZooKeeper() {
	c.awaitMembers()
	restartAt := time.Now().Add(zooKeeperPatience)
	harness.Eventually(c.t, "ZooKeeper to grant sessions", func() (err error) {
		for _, member := range c.zooKeepers {
			if _, err = registrationsAt(member); err != nil {
				break
			}
		}
		if err != nil && time.Now().After(restartAt) {
			log.Printf("  restarting ZooKeeper, which is stuck: %v", err)
			for _, h := range zooKeeperHosts {
				c.server(h).Kill()
				c.launch(h)
			}
			c.awaitMembers()
			restartAt = time.Now().Add(zooKeeperPatience)
		}
		return err
	})
}

func (c *cluster) awaitMembers() {
	for i, h := range zooKeeperHosts {
		harness.Eventually(c.t, h.String()+" to serve", func() error {
			c.revive(h)
			return zktest.Serving(c.zooKeepers[i].Addr)
		})
	}
}

// registrationsAt counts the brokers, in a session of its own.
func registrationsAt(member *zktest.Server) (int, error) {
	conn, _, err := zk.Connect([]string{member.Addr}, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	var ids []string
	answered := make(chan error, 1)
	go func() {
		var err error
		ids, _, err = conn.Children(chroot + "/brokers/ids")
		answered <- err
	}()
	select {
	case err := <-answered:
		return len(ids), err
	case <-time.After(sessionTimeout):
		return 0, fmt.Errorf("%s grants no session", member.Addr)
	}
}

func (c *cluster) zooKeeperLeader() (leader host) {
	harness.Eventually(c.t, "ZooKeeper to have a leader", func() error {
		for i, member := range c.zooKeepers {
			if mode, _ := zktest.Mode(member.Addr); mode == "leader" {
				leader = zooKeeperHosts[i]
				return nil
			}
		}
		return errors.New("it has none")
	})
	return leader
}
