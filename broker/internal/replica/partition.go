package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore"
)

// Partition is this broker's replica of one partition.
type Partition struct {
	manager *Manager
	id      kafka.TopicPartition
	log     *logstore.Log
	fetcher *Fetcher // While following. Guarded by Manager.control.
	// assignedTo is the registration that last had orders for it. Guarded by Manager.control.
	assignedTo kafka.BrokerEpoch
	// benched is true from the answer that takes an unfit replica offline until
	// the one that brings it back. Guarded by Manager.control.
	benched bool
	// failedToLead is set once it has been elected for a tiered topic on a broker
	// that has tiering off.
	failedToLead atomic.Bool

	// changing keeps a change of role apart from a follower's appends and
	// truncations, which may wait for the disk. It is taken before mu.
	changing sync.Mutex

	// mu covers the role check, the leader's append and the high watermark as
	// one step. It is never held across an fsync or the network.
	mu sync.Mutex
	// role, leaderEpoch and term change under both locks, so either may read them.
	role           role
	leaderEpoch    kafka.LeaderEpoch
	term           term
	partitionEpoch kafka.PartitionEpoch
	replicaCount   int
	adding         []kafka.BrokerID // The replicas that a reassignment is still adding.
	lead           *leadership      // Nil unless leading.
	watches        []*watch
	transactions   transactions
	counters       counters
	tiering        tiering
}

// ID names the partition.
func (p *Partition) ID() kafka.TopicPartition { return p.id }

// Settings returns the topic's settings now in force.
func (p *Partition) Settings() *config.Topic { return p.log.Settings() }

// Offsets returns where the replica's log begins and ends.
func (p *Partition) Offsets() logstore.Offsets { return p.log.Offsets() }

// checkEpoch compares the leader epoch that a client believes in with ours.
func (p *Partition) checkEpoch(believed kafka.LeaderEpoch, mustLead bool) error {
	switch {
	case p.role == removed:
		return kafka.NotLeaderOrFollower
	case believed != kafka.NoLeaderEpoch && believed < p.leaderEpoch:
		return kafka.FencedLeaderEpoch
	case believed != kafka.NoLeaderEpoch && believed > p.leaderEpoch:
		return kafka.UnknownLeaderEpoch
	case mustLead && p.role != leading:
		return kafka.NotLeaderOrFollower
	}
	return nil
}

// minISR is capped so that a topic with fewer replicas than the setting still
// takes writes. Replicas that are being added do not raise the cap: it would
// stop the partition until they had copied it.
func (p *Partition) minISR() int {
	return min(int(p.log.Settings().MinInsyncReplicas), max(p.replicaCount-len(p.adding), 1))
}

func (p *Partition) moment(now time.Time) moment {
	offsets := p.log.Offsets()
	return moment{
		now:           p.manager.lagClock.read(now),
		end:           offsets.End,
		highWatermark: offsets.HighWatermark,
		minISR:        p.minISR(),
		maxLag:        p.manager.options.Config().ReplicaLagTimeMax,
		cluster:       p.manager.options.Cluster.Current(),
	}
}

// advanceWatermark is the one place where a leader commits records.
func (p *Partition) advanceWatermark(at moment) {
	if committed := p.lead.committed(at, p.log.Durable()); committed > at.highWatermark {
		p.log.SetHighWatermark(committed)
		p.notifyCommitted(committed)
	}
}

func (p *Partition) reconfigured(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.role == leading {
		p.advanceWatermark(p.moment(now))
	}
	p.notify(stateChanged)
}

// Log returns the replica's log, for reading.
func (p *Partition) Log() *logstore.Log { return p.log }

// lockBoth is for changing what may be read under either lock.
func (p *Partition) lockBoth() (unlock func()) {
	p.changing.Lock()
	p.mu.Lock()
	return func() {
		p.mu.Unlock()
		p.changing.Unlock()
	}
}
