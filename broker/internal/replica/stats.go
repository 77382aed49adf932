package replica

import (
	"slices"
	"sync/atomic"
	"time"

	"klamm/kafka"
)

// Traffic is what has passed through a replica since this broker began to host it.
type Traffic struct {
	RecordsIn, BytesIn uint64 // Appended as the leader.
	BytesOut           uint64 // Sent to consumers.
	ReplicationIn      uint64 // Bytes copied from the leader.
	ReplicationOut     uint64 // Bytes sent to followers.
}

// counters keep Traffic in the partition, which its requests touch in any case.
type counters struct {
	recordsIn, bytesIn                      uint64 // Guarded by Partition.mu.
	bytesOut, replicationIn, replicationOut atomic.Uint64
}

func (c *counters) sent(to reader, bytes int) {
	if to.isFollower() {
		c.replicationOut.Add(uint64(bytes))
	} else {
		c.bytesOut.Add(uint64(bytes))
	}
}

// PartitionStats describes one hosted replica.
type PartitionStats struct {
	ID kafka.TopicPartition
	Traffic
	Adding         []kafka.BrokerID // The replicas that a reassignment is still adding.
	Leads, Damaged bool

	// Only a leader knows the rest.
	InSync, MinISR  int
	UnderReplicated bool  // A replica is outside the ISR, and not because it is being added.
	FollowerLag     int64 // The most records that a follower is known to lack.
}

// Stats is the manager at one moment.
type Stats struct {
	Partitions             []PartitionStats // In no order.
	ISRShrinks, ISRExpands uint64
	Stalled                time.Duration // For how long this broker has kept its followers waiting.
}

// Stats takes each partition's lock in turn, briefly.
func (m *Manager) Stats() Stats {
	hosted := *m.partitions.Load()
	stats := Stats{Partitions: make([]PartitionStats, 0, len(hosted)), ISRShrinks: m.isrShrinks.Load(), ISRExpands: m.isrExpands.Load()}
	stats.Stalled = time.Duration(m.lagClock.stopped.Load())
	for _, p := range hosted {
		stats.Partitions = append(stats.Partitions, p.stats())
	}
	return stats
}

func (p *Partition) stats() PartitionStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &p.counters
	stats := PartitionStats{ID: p.id, Adding: p.adding, Leads: p.role == leading, Traffic: Traffic{
		RecordsIn: c.recordsIn, BytesIn: c.bytesIn, BytesOut: c.bytesOut.Load(),
		ReplicationIn: c.replicationIn.Load(), ReplicationOut: c.replicationOut.Load(),
	}}
	stats.Damaged = p.log.Damaged()
	if !stats.Leads {
		return stats
	}
	stats.InSync, stats.MinISR = len(p.lead.isr), p.minISR()
	end := p.log.Offsets().End
	for _, f := range p.lead.followers {
		if !slices.Contains(p.lead.isr, f.id) && !slices.Contains(p.adding, f.id) {
			stats.UnderReplicated = true
		}
		if f.end != kafka.NoOffset {
			stats.FollowerLag = max(stats.FollowerLag, int64(end-f.end))
		}
	}
	return stats
}

func (m *Manager) countISRChange(from, to int) {
	if to < from {
		m.isrShrinks.Add(1)
	} else if to > from {
		m.isrExpands.Add(1)
	}
}
