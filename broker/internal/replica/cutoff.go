package replica

import (
	"time"

	"klamm/kafka"
)

// A leader that has lost ZooKeeper cannot know whether it has been replaced. With
// acks=all that is harmless, since its followers would no longer confirm. With
// acks=1 it would go on acknowledging records that it must later throw away.

// SetCutOff records whether the controller may have given this broker up, so that
// other leaders may have been elected without its hearing of it.
func (m *Manager) SetCutOff(cutOff bool) {
	if m.cutOff.Load() != cutOff {
		m.cutOff.Store(cutOff)
		if cutOff {
			m.options.Logger.Warn("Out of touch with ZooKeeper; a partition refuses writes if an in-sync follower stops fetching")
		}
	}
}

// checkNotReplaced stops a leader from acknowledging what it would throw away on
// hearing of its successor.
func (p *Partition) checkNotReplaced(now time.Time) error {
	if !p.manager.cutOff.Load() || p.role != leading {
		return nil
	}
	const gracesPerSession = 3
	if p.lead.deserted(p.moment(now), p.manager.options.Config().ZooKeeperSessionTimeout/gracesPerSession) {
		return kafka.Errorf(kafka.NotLeaderOrFollower, "the leader of %s is cut off from ZooKeeper and from an in-sync replica", p.id)
	}
	return nil
}
