package replica

import (
	"errors"
	"slices"

	"klamm/internal/vfs"
	"klamm/kafka"
)

// A replica whose log is damaged, whose disk is full, or that cannot lead for
// want of tiered storage, must leave the ISR and so its leadership. Kafka has
// one way for a broker to ask for that: it posts the notice of a failed disk,
// the controller repeats its LeaderAndIsr, and the replicas that answer
// KAFKA_STORAGE_ERROR are taken offline. A second notice, answered without the
// error, brings them back as followers.

// SetFull records whether a log directory has stopped taking records.
func (m *Manager) SetFull(dir string, full bool) {
	if full {
		m.fullDirs.Store(dir, true)
	} else {
		m.fullDirs.Delete(dir)
	}
}

var (
	errDiskFull   = errors.New("its log directory is full")
	errTieringOff = errors.New("the topic is tiered, and remote.log.storage.system.enable is false on this broker")
)

// handicap returns why the replica must not fetch, or nil. A fetch could put it
// back in the ISR, only for it to yield again.
func (p *Partition) handicap() error {
	if _, full := p.manager.fullDirs.Load(p.log.Dir()); full {
		return errDiskFull
	}
	if _, offline := p.manager.options.Logs.Log(p.id); offline != nil {
		return offline // Its next fetch would vouch for records whose sync has failed.
	}
	if p.failedToLead.Load() && p.Settings().Tiering.Enabled {
		return errTieringOff
	}
	return nil
}

// mustYield reports whether the replica should give up its place in a
// partition's state. The last in-sync replica stays, whatever ails it.
func (m *Manager) mustYield(p *Partition, isr []kafka.BrokerID) bool {
	if len(isr) == 1 && isr[0] == m.options.Self {
		return false
	}
	// A damaged follower outside the ISR may be joining it at this moment, so it
	// cannot cut its log back. It joins, yields, and refills in the next epoch.
	return slices.Contains(isr, m.options.Self) && p.ails()
}

func (p *Partition) ails() bool {
	return p.log.Damaged() || p.handicap() != nil
}

// bench reports whether the replica has given up the place that a assigns it.
func (m *Manager) bench(p *Partition, a Assignment) bool {
	if p.benched = m.mustYield(p, a.ISR); !p.benched {
		return false
	}
	// In the current epoch it keeps its role until the controller acts. If the
	// controller never does, no request at this epoch could give the role back.
	if a.LeaderEpoch > p.leaderEpoch {
		p.stop(idle)
	}
	m.options.Ailing()
	return true
}

// noteShortage remembers a replica that could not be created for want of space or
// of descriptors. The controller would not offer it again unless it is asked to.
func (m *Manager) noteShortage(tp kafka.TopicPartition, creation error) {
	if !vfs.OutOfSpace(creation) && !vfs.OutOfDescriptors(creation) {
		delete(m.uncreated, tp)
	} else if !m.uncreated[tp] {
		m.uncreated[tp] = true
		m.options.Ailing()
	}
}

// ReviewFitness reports whether the notice of a failed disk should be posted,
// and whether any replica is ailing, so that a later review may find it should.
func (m *Manager) ReviewFitness() (post, ailing bool) {
	m.control.Lock()
	defer m.control.Unlock()
	cluster := m.options.Cluster.Current()
	post = len(m.uncreated) > 0
	for tp, p := range *m.partitions.Load() {
		state, known := cluster.Partition(tp)
		post = post || p.benched || (known && m.mustYield(p, state.ISR))
		ailing = ailing || p.ails()
	}
	return post, post || ailing
}
