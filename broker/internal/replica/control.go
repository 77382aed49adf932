package replica

import (
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/internal/wakeup"
	"klamm/kafka"
)

// Sender is what a control request says about the controller that sent it, and
// about the registration of this broker that it was meant for.
type Sender struct {
	ControllerEpoch kafka.ControllerEpoch
	BrokerEpoch     kafka.BrokerEpoch
	ClientID        string
	Connection      kafka.Connection
}

// Control runs apply for a request from the controller, unless that controller
// has been replaced or wrote to an earlier life of this broker.
func (m *Manager) Control(from Sender, apply func(Orders)) error {
	m.control.Lock()
	defer m.control.Unlock()
	// A higher broker epoch is fine: the controller can see a registration
	// before the reply to it has reached us.
	if from.BrokerEpoch != kafka.NoBrokerEpoch && from.BrokerEpoch < m.options.BrokerEpoch() {
		return kafka.StaleBrokerEpoch
	}
	last := m.controlledBy
	if from.ControllerEpoch < last.ControllerEpoch {
		return kafka.StaleControllerEpoch
	}
	// A controller that gives up on a request sends it again on a new connection,
	// and goes on. The first copy must not then undo a later order, as by creating
	// a log that has been deleted.
	if from.ControllerEpoch == last.ControllerEpoch && from.ClientID == last.ClientID && from.Connection < last.Connection {
		return ErrOlderConnection
	}
	m.controlledBy = from
	m.carryOut(from.BrokerEpoch, apply)
	// Woken any sooner, a fetcher would go off with the first few partitions, and
	// the rest would wait for that fetch to return.
	for _, leader := range slices.Sorted(maps.Keys(m.fetchers)) {
		wakeup.Signal(m.fetchers[leader].wake)
	}
	m.options.RolesChanged()
	// The controller asks for a deletion only until it has been told that it is done.
	return m.options.Logs.SyncDeletions()
}

// carryOut publishes the table of partitions once, after all of apply's changes.
func (m *Manager) carryOut(to kafka.BrokerEpoch, apply func(Orders)) {
	orders := Orders{manager: m, to: to, table: &tableEdit{partitions: *m.partitions.Load()}}
	apply(orders)
	m.partitions.Store(&orders.table.partitions)
}

// Orders are the changes that only the controller may make.
type Orders struct {
	manager *Manager
	to      kafka.BrokerEpoch // The registration of this broker that they were meant for.
	table   *tableEdit
}

// tableEdit copies the table of partitions once, if a request changes it at all.
type tableEdit struct {
	partitions partitionTable
	copied     bool
}

func (t *tableEdit) writable() partitionTable {
	if !t.copied {
		t.partitions, t.copied = maps.Clone(t.partitions), true
	}
	return t.partitions
}

// Assign makes this broker the leader or a follower of a partition.
func (o Orders) Assign(now time.Time, tp kafka.TopicPartition, id kafka.TopicID, a Assignment) error {
	m := o.manager
	isReplica := slices.Contains(a.Replicas, m.options.Self)
	if o.table.partitions[tp] == nil && (!isReplica || tp.Partition < 0 || kafka.CheckTopicName(tp.Topic) != nil) {
		return kafka.UnknownTopicOrPartition
	}
	p, err := o.host(tp, id, a.IsNew)
	if m.noteShortage(tp, err); err != nil {
		m.options.Logger.Error("Cannot host a replica", zap.Stringer("partition", tp), zap.Error(err))
		return err
	}

	p.mu.Lock()
	leaderEpoch, partitionEpoch := p.leaderEpoch, p.partitionEpoch
	p.mu.Unlock()
	switch {
	case a.LeaderEpoch >= leaderEpoch && m.bench(p, a):
		return kafka.StorageError
	case a.LeaderEpoch <= leaderEpoch:
		return kafka.StaleControllerEpoch // Routine: a new controller repeats what the old one said.
	case !isReplica:
		return kafka.UnknownTopicOrPartition
	case a.PartitionEpoch < partitionEpoch:
		return nil
	}
	return m.assume(now, p, a)
}

// host returns the replica of a partition, which it creates if need be.
func (o Orders) host(tp kafka.TopicPartition, id kafka.TopicID, isNew bool) (*Partition, error) {
	m, p := o.manager, o.table.partitions[tp]
	log, err := m.options.Logs.Create(tp, id, isNew)
	// A deletion does not wait for a broker that is away and whose replica has been
	// moved. So a log from before this registration can be in a new topic's way.
	if errors.Is(err, kafka.InconsistentTopicID) && isNew && (p == nil || p.assignedTo < o.to) {
		m.options.Logger.Warn("Keeping the log of an earlier topic of this name in a folder that ends in -stray", zap.Stringer("partition", tp), zap.Error(err))
		o.remove(tp)
		if p, err = nil, m.options.Logs.SetAside(tp); err == nil {
			log, err = m.options.Logs.Create(tp, id, isNew)
		}
	}
	if err != nil {
		return nil, err
	}
	if p == nil {
		p = &Partition{manager: m, id: tp, log: log, leaderEpoch: kafka.NoLeaderEpoch}
		o.table.writable()[tp] = p
	}
	p.assignedTo = o.to
	return p, nil
}

func (o Orders) remove(tp kafka.TopicPartition) {
	if p := o.table.partitions[tp]; p != nil {
		p.stop(removed)
		delete(o.table.writable(), tp)
	}
}

// Stop ends this broker's work on a partition, and with erase deletes its log.
// A negative epoch, which topic deletion sends, skips the epoch check.
func (o Orders) Stop(tp kafka.TopicPartition, epoch kafka.LeaderEpoch, erase bool) error {
	m := o.manager
	if p := o.table.partitions[tp]; p != nil {
		switch {
		case epoch >= 0 && epoch < p.leaderEpoch:
			return kafka.FencedLeaderEpoch
		case erase:
			o.remove(tp)
		case p.role != leading && p.tiering.elected == nil || epoch > p.leaderEpoch:
			// A leader of the current epoch goes on: nobody else may be
			// elected, and no LeaderAndIsr at this epoch could restart it.
			p.stop(idle)
		}
	}
	if erase {
		delete(m.uncreated, tp)
		return m.options.Logs.Delete(tp)
	}
	_, err := m.options.Logs.Log(tp)
	return err
}

// TakeOffline stops serving the replicas of a log directory that has failed.
func (m *Manager) TakeOffline(partitions []kafka.TopicPartition) {
	m.control.Lock()
	defer m.control.Unlock()
	m.carryOut(kafka.NoBrokerEpoch, func(o Orders) {
		for _, tp := range partitions {
			o.remove(tp)
		}
	})
	m.options.RolesChanged()
}
