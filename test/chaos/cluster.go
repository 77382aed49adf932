package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"klamm/test/harness"
	"klamm/test/harness/zktest"
	"klamm/test/internal/proc"
)

const (
	sessionTimeout = 6 * time.Second
	chroot         = "/kafka"
)

// These are the settings that docs/guarantees.md asks for, with shorter waits.
var settings = map[string]string{
	"min.insync.replicas":                     "2",
	"zookeeper.session.timeout.ms":            fmt.Sprint(sessionTimeout.Milliseconds()),
	"zookeeper.connection.timeout.ms":         "120000", // A broker may start in the middle of an outage.
	"replica.lag.time.max.ms":                 "4000",
	"replica.socket.timeout.ms":               "10000",
	"controller.socket.timeout.ms":            "10000",
	"request.timeout.ms":                      "10000",
	"leader.imbalance.check.interval.seconds": "10",
	"log.segment.bytes":                       "131072",
	"offsets.topic.segment.bytes":             "65536",
	"transaction.state.log.segment.bytes":     "65536",
	"log.cleaner.backoff.ms":                  "2000",
	"auto.create.topics.enable":               "false",
	"transaction.state.log.num.partitions":    "4",

	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "2000",
}

var (
	compactedTopics = []string{"__consumer_offsets", "__transaction_state"}
	allTopics       = slices.Concat(compactedTopics, loadTopics)
)

type cluster struct {
	*harness.Cluster
	t          scope
	net        network
	kinds      [brokerCount]harness.Kind
	zooKeepers []*zktest.Server
	admin      *kadm.Client
	down       [hostCount]bool // By a fault, or not yet started.
}

func startCluster(t scope, net network, kinds [brokerCount]harness.Kind) *cluster {
	c := &cluster{t: t, net: net, kinds: kinds}
	var members, connect []string
	for _, h := range zooKeeperHosts {
		members = append(members, net.address(h))
	}
	for i, h := range zooKeeperHosts {
		c.zooKeepers = append(c.zooKeepers, zktest.NewMember(t.of(h), members, i))
		connect = append(connect, c.zooKeepers[i].Addr)
	}
	c.Cluster = harness.NewCluster(c.zooKeepers[0], settings)
	c.Connect = strings.Join(connect, ",") + chroot
	for _, h := range brokerHosts {
		b := c.Add(t.of(h))
		b.Addr = net.address(h) + ":9092"
		b.Settings["listeners"] = "PLAINTEXT://" + b.Addr
	}
	for _, h := range slices.Concat(zooKeeperHosts, brokerHosts) {
		c.server(h).Wrapper = net.enter(h)
		c.launch(h)
	}
	c.AwaitBrokers(t)
	c.admin = c.Admin(t)
	for _, topic := range loadTopics {
		c.CreateTopic(t, topic, nil, []int32{0, 1, 2}, []int32{1, 2, 3}, []int32{2, 3, 0}, []int32{3, 0, 1})
	}
	return c
}

func (c *cluster) server(h host) *proc.Server {
	if h < firstZooKeeper {
		return c.Brokers[h-firstBroker].Server
	}
	return c.zooKeepers[h-firstZooKeeper].Server
}

func (c *cluster) launch(h host) {
	if c.down[h] = false; h < firstZooKeeper {
		c.Brokers[h-firstBroker].Launch(c.t, c.kinds[h-firstBroker])
	} else {
		c.zooKeepers[h-firstZooKeeper].Launch(c.t)
	}
}

// revive starts a server again that has ended by itself, as a Java broker does
// when it finds its old session. Klamm must never do so.
func (c *cluster) revive(h host) {
	if c.down[h] || c.server(h).Running() {
		return
	}
	if h < firstZooKeeper && c.kinds[h-firstBroker] == harness.Klamm {
		c.t.Errorf("VIOLATION: %v exited by itself", h)
	} else {
		log.Printf("  %v exited by itself", h)
	}
	c.launch(h)
}

func (c *cluster) roles() roles {
	return roles{firstBroker + host(c.Controller(c.t).ID), c.zooKeeperLeader()}
}

// play returns when the last fault of the round is over.
func (c *cluster) play(round []fault, h *history) {
	var moments []time.Duration
	for _, f := range round {
		moments = append(moments, f.begin, f.end)
	}
	slices.Sort(moments)
	var moves sync.WaitGroup
	defer moves.Wait()
	start := time.Now()
	for _, now := range slices.Compact(moments) {
		time.Sleep(time.Until(start.Add(now)))
		var sum fault
		for _, f := range round {
			if f.begin == now {
				log.Printf("  %s, for %v", f.name, f.end-f.begin)
				h.add(event{Op: opNote, Note: fmt.Sprintf("%s, for %v", f.name, f.end-f.begin)})
				sum.wiped = append(sum.wiped, f.wiped...)
				if f.move != nil {
					moves.Go(func() { c.reassign(*f.move, f.end-f.begin, h) })
				}
			}
			if f.begin <= now && now < f.end {
				sum.killed, sum.stopped = append(sum.killed, f.killed...), append(sum.stopped, f.stopped...)
				sum.paused, sum.cuts = append(sum.paused, f.paused...), append(sum.cuts, f.cuts...)
			}
		}
		c.net.setCuts(c.t, sum.cuts)
		for _, server := range slices.Concat(zooKeeperHosts, brokerHosts) {
			c.impose(server, sum)
		}
	}
}

// reassign may well find no controller, and the round is then one fault short.
func (c *cluster) reassign(m move, within time.Duration, h *history) {
	var replicas []int32
	for _, broker := range m.to {
		replicas = append(replicas, int32(broker-firstBroker))
	}
	var request kadm.AlterPartitionAssignmentsReq
	for _, topic := range allTopics {
		request.Assign(topic, m.partition, replicas)
	}
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	answers, err := c.admin.AlterPartitionAssignments(ctx, request)
	if err = errors.Join(err, answers.Error()); err != nil {
		h.add(event{Op: opNote, Client: "admin", Note: err.Error()})
	}
}

// impose brings a server to the state that the fault has it in.
func (c *cluster) impose(h host, f fault) {
	c.revive(h)
	server := c.server(h)
	switch {
	case slices.Contains(f.killed, h):
		server.Kill()
		c.down[h] = true
	case slices.Contains(f.stopped, h):
		if !c.down[h] {
			_ = syscall.Kill(server.PID(), syscall.SIGTERM) // It may just have exited.
		}
		c.down[h] = true
	case c.down[h]:
		server.Kill()
		c.launch(h)
	}
	if slices.Contains(f.wiped, h) {
		require.NoError(c.t, os.RemoveAll(c.Brokers[h-firstBroker].Dir))
	}
	if !c.down[h] && server.Running() && slices.Contains(f.paused, h) != server.Paused() {
		if server.Paused() {
			server.Resume(c.t)
		} else {
			server.Pause(c.t)
		}
	}
}

// awaitWhole waits until every broker is registered, and every replica in sync.
func (c *cluster) awaitWhole() {
	c.awaitZooKeeper()
	harness.Eventually(c.t, "the cluster to heal", func() error {
		time.Sleep(500 * time.Millisecond) // Asking without a break would be most of the load.
		for _, h := range brokerHosts {
			c.revive(h)
		}
		for _, b := range c.Brokers {
			if err := wholeAt(b); err != nil {
				return err
			}
		}
		// Brokers that have all lost their sessions still tell of a whole cluster.
		count, err := registrationsAt(c.zooKeepers[0])
		if err == nil && count != brokerCount {
			return fmt.Errorf("%d brokers are registered", count)
		}
		return err
	})
}

func wholeAt(b *harness.Broker) error {
	metadata, err := b.Metadata(allTopics...)
	if err != nil {
		return fmt.Errorf("broker %d: %w", b.ID, err)
	}
	if len(metadata.Brokers) < brokerCount {
		return fmt.Errorf("broker %d knows only %d brokers", b.ID, len(metadata.Brokers))
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) != replicaCount || len(p.Replicas) != replicaCount {
				return fmt.Errorf("at broker %d, %s-%d has leader %d, replicas %v and ISR %v",
					b.ID, *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
			}
		}
	}
	return nil
}
