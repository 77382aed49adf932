package main

import (
	"fmt"
	"strings"

	"klamm/test/harness"
)

// host is a network namespace. scripts/chaos numbers them in this order.
type host int

const (
	brokerCount, zooKeeperCount = 4, 3

	clientHost     host = 0
	firstBroker    host = 1
	firstZooKeeper      = firstBroker + brokerCount
	hostCount           = firstZooKeeper + zooKeeperCount
)

func (h host) String() string {
	switch {
	case h == clientHost:
		return "clients"
	case h < firstZooKeeper:
		return fmt.Sprint("broker-", int(h-firstBroker))
	default:
		return fmt.Sprint("zookeeper-", int(h-firstZooKeeper))
	}
}

func hostRange(first, end host) (hosts []host) {
	for h := first; h < end; h++ {
		hosts = append(hosts, h)
	}
	return hosts
}

// cut drops packets in silence, so those that TCP repeats can arrive long after.
type cut struct {
	from, to host
	// callsOnly spares the connections that the receiver has opened.
	callsOnly bool
}

type network struct {
	name, subnet string
	rules        [hostCount]string // As last loaded.
}

func (n *network) address(h host) string { return fmt.Sprintf("%s.%d", n.subnet, h+1) }

// enter is what runs a command on a host.
func (n *network) enter(h host) []string {
	return []string{"ip", "netns", "exec", n.name + "-" + h.String()}
}

// setCuts replaces all cuts. Each is made at the receiver, where the sender cannot notice.
func (n *network) setCuts(t harness.T, cuts []cut) {
	var rules [hostCount]strings.Builder
	for _, c := range cuts {
		ports := ""
		if c.callsOnly {
			ports = "tcp dport < 10000" // Servers listen below, and callers are given ports above.
		}
		fmt.Fprintf(&rules[c.to], "ip saddr %s %s drop\n", n.address(c.from), ports)
	}
	for h := range hostCount {
		if wanted := rules[h].String(); wanted != n.rules[h] {
			load := harness.Program(append(n.enter(h), "nft", "-f", "-")...)
			load.Stdin = "flush ruleset\ntable ip chaos {\nchain cuts {\ntype filter hook input priority 0\n" + wanted + "}\n}\n"
			load.Run(t)
			n.rules[h] = wanted
		}
	}
}
