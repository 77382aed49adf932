package tier

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/kafka"
	"klamm/zkstore"
)

// survey brings what is known of ZooKeeper up to date, as far as that is due.
func (m *Manager) survey(now time.Time) error {
	store, round := m.options.ZooKeeper(), !now.Before(m.roundAt)
	if m.retrack.Swap(false) || round {
		if err := m.track(store); err != nil {
			m.retrack.Store(true)
			return err
		}
	}
	if round {
		for _, p := range m.partitions {
			p.informed = false
		}
		if err := m.collectDeleted(now, store); err != nil {
			return err
		}
		m.roundAt = now.Add(m.settings().Interval)
	}
	return m.readPointers(store)
}

// track finds the replicas that are tiered, or have been.
func (m *Manager) track(store *zkstore.Store) error {
	ids, err := store.TieredTopics()
	if err != nil {
		return err
	}
	m.tieredTopics = map[kafka.TopicID]bool{}
	for _, id := range ids {
		m.tieredTopics[id] = true
	}
	known := map[*replica.Partition]*partition{}
	for _, p := range m.partitions {
		known[p.replica] = p
	}
	var tracked []*partition
	for _, hosted := range m.options.Hosted() {
		key := zkstore.TierKey{TopicID: hosted.Log().TopicID(), Partition: hosted.ID().Partition}
		if p := known[hosted]; p != nil && p.key == key {
			tracked = append(tracked, p)
			delete(known, hosted)
		} else if hosted.Settings().Tiering.Enabled || m.tieredTopics[key.TopicID] || hosted.Standing().Elected {
			tracked = append(tracked, &partition{manager: m, replica: hosted, key: key, catalog: new(catalog)})
		}
	}
	for _, p := range m.partitions {
		if known[p.replica] == p {
			p.abandonJob()
			m.shelve(p.replica.ID(), nil)
		}
	}
	m.partitions = tracked
	return m.findStrangers(store)
}

func (m *Manager) findStrangers(store *zkstore.Store) (err error) {
	var strangers []string
	if len(m.partitions) > 0 {
		if strangers, err = store.BrokersWithoutTiering(); err != nil {
			return err
		}
	}
	if len(strangers) > 0 && !slices.Equal(strangers, m.strangers) {
		m.options.Logger.Warn("Uploads are paused while these brokers run Java, or have tiered storage off", zap.Strings("brokers", strangers))
	}
	m.strangers = strangers
	return nil
}

// readPointers reads the pointers that are due, all at once.
func (m *Manager) readPointers(store *zkstore.Store) error {
	var due []*partition
	var keys []zkstore.TierKey
	var elected []kafka.TopicPartition
	for _, p := range m.partitions {
		if p.observe(); !p.informed {
			due, keys = append(due, p), append(keys, p.key)
			if p.standing.Elected {
				elected = append(elected, p.replica.ID())
			}
		}
	}
	if len(due) == 0 {
		return nil
	}
	// A ZooKeeper server may lag. One that shows the election shows every swap before it.
	states, _, err := store.PartitionStates(elected)
	if err != nil {
		return err
	}
	pointers, err := store.TierPointers(keys)
	if err != nil {
		return err
	}
	for _, p := range due {
		if state, found := states[p.replica.ID()]; !p.standing.Elected || found && state.LeaderEpoch >= p.standing.Epoch {
			p.inform(pointers[p.key])
		}
	}
	return nil
}
