package tier

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

// deletedTopic is a topic id that has pointers and no topic. Its folder is emptied
// twice, a sweep interval apart, to catch an upload that was still on its way.
type deletedTopic struct {
	purgeAt time.Time
	purged  bool
	busy    bool
}

// collectDeleted is the work of the broker that is the controller, for want of a
// leader. It needs no fence, since a topic id never comes back.
func (m *Manager) collectDeleted(now time.Time, store *zkstore.Store) error {
	cluster := m.options.Cluster.Current()
	var gone []kafka.TopicID
	for id := range m.tieredTopics {
		if cluster.Controller == m.options.Self && cluster.TopicByID(id) == nil {
			gone = append(gone, id)
		}
	}
	gone, err := withoutTopics(store, gone)
	if err != nil {
		return err
	}
	maps.DeleteFunc(m.deleted, func(id kafka.TopicID, _ *deletedTopic) bool { return !slices.Contains(gone, id) })
	for _, id := range gone {
		if topic := m.deleted[id]; topic == nil {
			m.deleted[id] = new(deletedTopic) // It has to be gone in the next round too.
		} else if !topic.busy && !now.Before(topic.purgeAt) {
			m.purge(id, topic)
		}
	}
	return nil
}

// withoutTopics returns, in order, the ids that no topic in ZooKeeper can have, or have had.
func withoutTopics(store *zkstore.Store, ids []kafka.TopicID) ([]kafka.TopicID, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	names, err := store.TopicNames()
	if err != nil {
		return nil, err
	}
	topics, unreadable, err := store.Topics(names)
	if err != nil || len(unreadable) > 0 {
		return nil, err
	}
	owners, err := store.TierOwners(ids)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id kafka.TopicID) bool { return owners[id] == zkstore.TierOwner{} })
	for _, topic := range topics {
		if topic.ID.IsZero() { // An old tool has dropped it, and the controller will put it back.
			return nil, nil
		}
		// A controller that never saw the dropped id gives the same znode a new one.
		owner := zkstore.TierOwner{Topic: topic.Name, Created: topic.Created}
		ids = slices.DeleteFunc(ids, func(id kafka.TopicID) bool { return id == topic.ID || owners[id] == owner })
	}
	slices.SortFunc(ids, func(a, b kafka.TopicID) int { return strings.Compare(a.String(), b.String()) })
	return ids, nil
}

func (m *Manager) purge(id kafka.TopicID, topic *deletedTopic) {
	f := m.bucket.topicFolder(id)
	topic.busy = true
	m.transfers.add(&job{
		work: func(ctx context.Context) error { return f.sweep(ctx, func(string) bool { return true }) },
		then: func(now time.Time, err error) {
			if topic.busy = false; err == nil && topic.purged {
				err = m.options.ZooKeeper().DeleteTierPointers(id)
			} else if err == nil {
				m.options.Logger.Info("Deleted the objects of a deleted topic", zap.String("folder", f.path))
				topic.purged, topic.purgeAt = true, now.Add(sweepRounds*m.settings().Interval)
			}
			if err != nil {
				m.errors.Add(1)
				m.options.Logger.Warn("Cannot delete the objects of a deleted topic; it is tried again", zap.Error(err))
				topic.purgeAt = now.Add(m.settings().MaxBackoff)
			}
		},
	})
}
