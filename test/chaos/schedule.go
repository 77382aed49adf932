package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// fault is a state that some hosts are in for a while. Those of a round overlap.
type fault struct {
	name       string
	begin, end time.Duration // From the start of the round.

	killed, wiped, paused []host
	stopped               []host // Asked to shut down, and killed if they have not by the end.
	cuts                  []cut
	move                  *move // Asked for at the beginning.
}

// move reassigns one partition of every topic.
type move struct {
	partition int32
	to        []host
}

// roles are the hosts that it hurts most to hit, as of the start of a round.
type roles struct{ controller, zooKeeperLeader host }

// schedule draws rounds of faults. A seed gives the same kinds and times on
// every run, and the same victims where it does not pick them by their role.
type schedule struct {
	*rand.Rand
	roles
	wipes bool
}

func newSchedule(seed uint64, wipes bool) *schedule {
	return &schedule{Rand: rand.New(rand.NewPCG(seed, 0)), wipes: wipes}
}

var (
	brokerHosts    = hostRange(firstBroker, firstZooKeeper)
	zooKeeperHosts = hostRange(firstZooKeeper, hostCount)
	allHosts       = hostRange(clientHost, hostCount)
)

// next wipes one disk at most: an acknowledged record may be on only two.
func (s *schedule) next(now roles) (round []fault) {
	s.roles = now
	mayWipe := s.wipes
	for count := 2 + s.IntN(3); len(round) < count; {
		f := s.draw()
		if len(f.wiped) > 0 {
			if !mayWipe {
				continue
			}
			mayWipe = false
		}
		f.begin = s.between(0, 8*time.Second)
		// A third end before the session does, and the rest outlast it.
		if s.IntN(3) == 0 {
			f.end = f.begin + s.between(100*time.Millisecond, sessionTimeout)
		} else {
			f.end = f.begin + s.between(sessionTimeout, 5*sessionTimeout/2)
		}
		round = append(round, f)
	}
	return round
}

func (s *schedule) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(s.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (s *schedule) draw() fault {
	broker, zooKeeper := s.some(brokerHosts, s.controller, 1), s.some(zooKeeperHosts, s.zooKeeperLeader, 1)
	brokers := s.some(brokerHosts, s.controller, 2+s.IntN(brokerCount-1))
	quorum := s.some(zooKeeperHosts, s.zooKeeperLeader, 2+s.IntN(zooKeeperCount-1))
	side := s.some(allHosts, s.controller, 2+s.IntN(3))
	choices := []fault{
		kill(broker), kill(brokers), kill(zooKeeper), kill(quorum),
		pause(broker), pause(brokers), pause(zooKeeper), pause(quorum),
		wipe(broker), wipe(broker), stop(broker), s.reassign(),
		s.sever(broker, brokerHosts), s.sever(broker, brokers), s.sever(broker, zooKeeperHosts),
		s.sever(broker, slices.Concat(brokerHosts, zooKeeperHosts)), s.sever(broker, allHosts),
		s.sever(brokers, []host{clientHost}), s.sever(brokers, zooKeeper),
		s.sever(zooKeeper, zooKeeperHosts), s.sever(side, allHosts),
	}
	return choices[s.IntN(len(choices))]
}

// some picks count hosts, and favours one.
func (s *schedule) some(hosts []host, favourite host, count int) []host {
	hosts = slices.Clone(hosts)
	s.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	if at := slices.Index(hosts, favourite); s.IntN(3) == 0 {
		hosts[0], hosts[at] = hosts[at], hosts[0]
	}
	return slices.Sorted(slices.Values(hosts[:count]))
}

func kill(hosts []host) fault  { return fault{name: fmt.Sprint("kill ", hosts), killed: hosts} }
func pause(hosts []host) fault { return fault{name: fmt.Sprint("pause ", hosts), paused: hosts} }
func stop(hosts []host) fault  { return fault{name: fmt.Sprint("stop ", hosts), stopped: hosts} }

func wipe(hosts []host) fault {
	return fault{name: fmt.Sprint("wipe ", hosts), killed: hosts, wiped: hosts}
}

func (s *schedule) reassign() fault {
	m := &move{s.Int32N(partitionCount), s.some(brokerHosts, s.controller, replicaCount)}
	return fault{name: fmt.Sprintf("move partition %d to %v", m.partition, m.to), move: m}
}

// sever cuts some hosts from others: both ways, or the packets or the calls of one way.
func (s *schedule) sever(these, others []host) fault {
	others = slices.DeleteFunc(slices.Clone(others), func(h host) bool { return slices.Contains(these, h) })
	if s.IntN(2) == 0 {
		these, others = others, these
	}
	way := s.IntN(4)
	twoWay, callsOnly := way < 2, way == 3
	f := fault{name: fmt.Sprintf([]string{
		"cut %v from %v", "cut %v from %v", "drop packets of %v to %v", "drop calls of %v to %v",
	}[way], these, others)}
	for _, from := range these {
		for _, to := range others {
			f.cuts = append(f.cuts, cut{from, to, callsOnly})
			if twoWay {
				f.cuts = append(f.cuts, cut{from: to, to: from})
			}
		}
	}
	return f
}
