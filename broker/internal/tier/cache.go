package tier

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

const (
	// holdTime is how long a download is safe from eviction after it was last
	// used. Many readers then take turns, and none loses what it has waited for.
	holdTime = 2 * time.Second
	// idleTime is how long one stays when nothing needs its room.
	idleTime = time.Minute
	// leastCharge bounds the number of entries, so that a scan of them is cheap.
	leastCharge = 64 << 10
	// logInterval spaces out the log lines about failed downloads.
	logInterval = 10 * time.Second
)

var errBusy = kafka.Errorf(kafka.StorageError, "remote.log.reader.max.pending.tasks downloads are waiting already")

// cacheKey is a place in an object.
type cacheKey struct {
	folder, name string
	position     int64
}

// entry is a download that is wanted, under way or done.
type entry struct {
	key      cacheKey
	charge   int64
	download func(context.Context) (*download, error)

	waiters []replica.Waker // None for a read-ahead.
	result  *download
	err     error
	usedAt  time.Time // Zero until it is done.
	spent   bool      // A reader has got to its end.
}

// Cache downloads for consumers, and holds the results in bounded memory.
type Cache struct {
	options *Options
	wake    chan struct{}
	errors  atomic.Uint64

	// These belong to Step.
	downloads pool
	loggedAt  time.Time

	mu      sync.Mutex // Guards the rest and every entry. It is never held across a download.
	entries map[cacheKey]*entry
	queue   []*entry // Wanted.
	held    []*entry // Under way or done.
	bytes   int64    // What those are charged.
}

func (c *Cache) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// get returns a download, or else asks for it and gives ErrNotYet. With no
// waiter it is a read-ahead, which is dropped if the cache is busy.
func (c *Cache) get(key cacheKey, size int64, waiter replica.Waker, fetch func(context.Context) (*download, error)) (*download, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		if most := c.options.Config().Tiering.MaxPendingReads; len(c.queue) >= most || waiter == nil && len(c.queue) > most/2 {
			return nil, errBusy
		}
		e = &entry{key: key, charge: max(size, leastCharge), download: fetch}
		c.entries[key], c.queue = e, append(c.queue, e)
		wakeup.Signal(c.wake)
	}
	switch {
	case e.err != nil:
		return nil, e.err
	case e.result != nil:
		if e.usedAt, e.spent = c.options.Now(), false; waiter != nil && e.result.index == nil {
			e.result.readers.Add(1)
		}
		return e.result, nil
	case waiter != nil && !slices.Contains(e.waiters, waiter):
		e.waiters = append(e.waiters, waiter)
	}
	return nil, replica.ErrNotYet
}

// spend says that a download may be evicted at once.
func (c *Cache) spend(key cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil && e.result != nil {
		e.spent = true
		wakeup.Signal(c.wake)
	}
}

// Wake implements node.Stepper.
func (c *Cache) Wake() <-chan struct{} { return c.wake }

// Step implements node.Stepper.
func (c *Cache) Step(now time.Time) (again time.Time) {
	c.downloads.finish(now)
	settings := &c.options.Config().Tiering
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(func(e *entry) bool {
		expires := e.usedAt.Add(idleTime)
		if e.err != nil { // Until then, readers get the error and the store is left alone.
			expires = e.usedAt.Add(settings.Backoff)
		}
		if now.Before(expires) {
			again = wakeup.Earliest(again, expires)
		}
		return !now.Before(expires)
	})
	for len(c.queue) > 0 && c.downloads.running < settings.Readers {
		i := max(0, slices.IndexFunc(c.queue, func(e *entry) bool { return len(e.waiters) > 0 }))
		switch e := c.queue[i]; {
		case len(e.waiters) == 0 && c.inUse(now)+e.charge > settings.CacheBytes/2:
			delete(c.entries, e.key)
		case !c.makeRoom(now, settings.CacheBytes-e.charge):
			return now.Add(holdTime / 4)
		default:
			c.start(e)
		}
		c.queue = slices.Delete(c.queue, i, i+1)
	}
	return again
}

func (e *entry) expendable(now time.Time) bool {
	return e.spent || !e.usedAt.IsZero() && now.Sub(e.usedAt) >= holdTime
}

func (c *Cache) inUse(now time.Time) (bytes int64) {
	for _, e := range c.held {
		if !e.expendable(now) {
			bytes += e.charge
		}
	}
	return bytes
}

// evict removes those of the finished entries that are unwanted, oldest first.
func (c *Cache) evict(unwanted func(*entry) bool) {
	c.held = slices.DeleteFunc(c.held, func(e *entry) bool {
		gone := !e.usedAt.IsZero() && unwanted(e)
		if gone {
			c.bytes -= e.charge
			delete(c.entries, e.key)
		}
		if gone && e.result != nil {
			e.result.Release()
		}
		return gone
	})
}

// makeRoom reports whether the cache is down to so many bytes. A block that is
// larger than the cache is let in once no other block is in use.
func (c *Cache) makeRoom(now time.Time, most int64) bool {
	c.evict(func(e *entry) bool { return c.bytes > most && e.spent })
	c.evict(func(e *entry) bool { return c.bytes > most && e.expendable(now) })
	return c.bytes <= most || !slices.ContainsFunc(c.held, func(e *entry) bool { return e.result == nil || e.result.index == nil })
}

func (c *Cache) start(e *entry) {
	c.held, c.bytes = append(c.held, e), c.bytes+e.charge
	var result *download
	c.downloads.add(&job{
		work: func(ctx context.Context) (err error) {
			result, err = e.download(ctx)
			return err
		},
		then: func(now time.Time, err error) {
			c.mu.Lock()
			waiters := e.waiters
			e.result, e.err, e.usedAt, e.waiters = result, err, now, nil
			c.mu.Unlock()
			for _, waiter := range waiters {
				waiter.Wake()
			}
			c.report(now, err)
		},
	})
	c.downloads.start(c.downloads.running + 1)
}

func (c *Cache) report(now time.Time, err error) {
	if err == nil {
		return
	}
	if c.errors.Add(1); now.Sub(c.loggedAt) >= logInterval {
		c.loggedAt = now
		c.options.Logger.Error("Cannot read from the object store", zap.Error(err))
	}
}
