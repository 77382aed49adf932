package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"klamm/logstore"
)

// A follower cannot keep up with a leader that does not answer. If that counted
// as lag, a sick leader would expel its healthy followers, and leave nobody to
// succeed it (KIP-501). So lag is measured on a clock that stands still while this
// broker does: while it is not run, a call waits for a disk, or a follower's fetch
// is being worked on, for more than a tick.

const (
	ticksPerLag = 10
	longestTick = time.Second
	// syncPatience is how much longer than other calls a sync may take. It can have
	// a whole segment to write.
	syncPatience = 4
)

// lagClock is the step function of that clock.
type lagClock struct {
	stopped atomic.Int64 // For how long in all, as a time.Duration.

	mu       sync.Mutex // Guards the rest, and the watcher's part of each Fetch.
	tickedAt time.Time
	hungDir  string
}

func (c *lagClock) read(now time.Time) time.Time { return now.Add(-time.Duration(c.stopped.Load())) }

// tick takes in what is waiting, and names a disk that has kept a call for longer
// than patience. That is no passing stall, and does not stop the clock.
func (c *lagClock) tick(now time.Time, tick, patience time.Duration, disks []logstore.Stall, fetchWaits bool) {
	stalled := fetchWaits
	c.hungDir = ""
	for _, disk := range disks {
		stalled = stalled || disk.Access > 0
		if disk.Access >= patience || disk.Sync >= syncPatience*patience {
			c.hungDir = disk.Dir
		}
	}
	switch elapsed := now.Sub(c.tickedAt); {
	case c.tickedAt.IsZero():
	case stalled && c.hungDir == "":
		c.stopped.Add(int64(elapsed))
	case elapsed > 2*tick:
		c.stopped.Add(int64(elapsed - tick))
	}
	c.tickedAt = now
}

// CheckSelf winds the clock that lag is measured by. It returns a log directory
// that hangs, if there is one, and when it is next due. It waits for no disk.
func (m *Manager) CheckSelf(now time.Time) (hungDir string, again time.Time) {
	settings, c := m.options.Config(), &m.lagClock
	tick := min(max(settings.ReplicaLagTimeMax/ticksPerLag, firstBackoff), longestTick)
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.tickedAt) >= tick {
		// A follower that stalled for so long would lose its place, as would a broker.
		patience := max(settings.ReplicaLagTimeMax, settings.ZooKeeperSessionTimeout)
		c.tick(now, tick, patience, m.options.Logs.Stalls(tick), m.followerFetchWaits())
	}
	return c.hungDir, c.tickedAt.Add(tick)
}

// followerFetchWaits reports whether a look at a follower's partitions has lasted
// since the previous tick, as it does when each of many reads is a little slow.
func (m *Manager) followerFetchWaits() (waits bool) {
	for _, value := range m.sessions.byID.Range {
		if f := value.(*Fetch); f.session.replica >= 0 {
			polls := f.polls.Load()
			waits = waits || polls%2 == 1 && polls == f.pollsSeen
			f.pollsSeen = polls
		}
	}
	return waits
}
