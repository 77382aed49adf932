package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"klamm/broker/internal/node"
	"klamm/broker/internal/tier/objects"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/zkstore"
)

var errStore = errors.New("the object store has failed the request")

// archive is the object store of a run with Options.Tiered, and the checks on it.
type archive struct {
	world     *world
	objects   map[string][]byte
	downUntil time.Time
	// TierCounts show that the run has met what it is meant to.
	TierCounts
}

// TierCounts says what happened to the object store in a run.
type TierCounts struct {
	Segments, FailedUploads, LateUploads, Wipes, RemoteRecordsRead int
}

func (a *archive) brokerSettings(settings map[string]string) map[string]string {
	if a != nil {
		maps.Copy(settings, map[string]string{
			"remote.log.storage.system.enable": "true", "klamm.remote.storage.url": "file:///simulated",
			"remote.log.manager.task.interval.ms": "100", "log.retention.check.interval.ms": "200",
			"remote.log.manager.task.retry.backoff.ms": "50", "remote.log.manager.task.retry.backoff.max.ms": "500",
		})
	}
	return settings
}

// topicSettings close a segment every five records, and keep none that is uploaded.
func (a *archive) topicSettings() map[string]string {
	if a == nil {
		return nil
	}
	return map[string]string{"remote.storage.enable": "true", "segment.bytes": "400", "local.retention.bytes": "0"}
}

// equip has a broker's jobs run a moment after they are started, or long after,
// and even while it is paused: to others that is a request stuck in the network.
func (a *archive) equip(p *process, options node.Options) node.Options {
	if a == nil {
		return options
	}
	options.Objects = a
	options.Spawn = func(work func(context.Context)) {
		delay := a.world.delay()
		if a.strikes(25) {
			delay = a.world.between(0, 3*sessionTimeout)
		}
		a.world.after(delay, func() {
			if !p.dead {
				work(background)
			}
		})
	}
	return options
}

func (a *archive) strikes(oneIn int) bool {
	return a.world.now.Sub(started) < faultyTime && a.world.random.IntN(oneIn) == 0
}

func (a *archive) refuses() bool { return a.world.now.Before(a.downUntil) || a.strikes(40) }

// change carries out a request, or fails it and perhaps carries it out all the
// same: at once, or much later. One that succeeds may also be repeated later.
func (a *archive) change(what string, apply func()) (late bool, err error) {
	if a.refuses() {
		a.world.log("FAULT the store fails to %s", what)
		err = errStore
	}
	if err == nil || a.strikes(3) {
		apply()
	}
	if late = err != nil && a.strikes(2) || a.strikes(40); late {
		a.world.after(a.world.between(0, 3*sessionTimeout), apply)
	}
	return late, err
}

// Put implements objects.Store.
func (a *archive) Put(_ context.Context, key string, content io.Reader, _ int64, _ uint32) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	if _, taken := a.objects[key]; taken {
		a.world.must(fmt.Errorf("object %s is overwritten", key))
	}
	late, err := a.change("put "+key, func() { a.objects[key] = data })
	if late {
		a.LateUploads++
	}
	if err != nil {
		a.FailedUploads++
	}
	return err
}

// Delete implements objects.Store.
func (a *archive) Delete(_ context.Context, key string) error {
	_, err := a.change("delete "+key, func() { delete(a.objects, key) })
	return err
}

// Read implements objects.Store.
func (a *archive) Read(_ context.Context, key string, position int64, dst []byte) error {
	data := a.objects[key]
	switch {
	case a.refuses():
		return errStore
	case int(position)+len(dst) > len(data):
		return objects.ErrMissing
	}
	copy(dst, data[position:])
	return nil
}

// List implements objects.Store.
func (a *archive) List(_ context.Context, folder string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if a.refuses() {
			yield("", errStore)
			return
		}
		for _, key := range slices.Sorted(maps.Keys(a.objects)) {
			if strings.HasPrefix(key, folder) && !yield(key, nil) {
				return
			}
		}
	}
}

// open starts the faults and the readers that only a tiered run has.
func (a *archive) open() {
	if a == nil {
		return
	}
	a.scheduleFault()
	for _, tp := range partitions() {
		a.reread(&link{world: a.world, name: fmt.Sprintf("historian-%d", tp.Partition)}, tp, 0)
	}
}

func (a *archive) scheduleFault() {
	w := a.world
	w.after(w.between(0, 6*time.Second), func() {
		if w.now.Sub(started) >= faultyTime {
			return
		}
		for _, tp := range partitions() {
			_, _, err := a.recorded(tp)
			w.must(err)
		}
		if h := w.hosts[w.random.IntN(brokerCount)]; w.healthy() && !w.now.Before(w.calmUntil) {
			w.log("FAULT broker %d loses its disk", h.advertised.ID)
			h.disk, w.calmUntil = vfs.NewMem(), w.now.Add(4*sessionTimeout)
			h.disk.Now = w.clock
			h.die()
			a.Wipes++
		} else if w.random.IntN(3) == 0 {
			w.log("FAULT the store goes down")
			a.downUntil = w.now.Add(w.between(0, 2*sessionTimeout))
		}
		a.scheduleFault()
	})
}

// reread reads a partition from its start, over and over.
func (a *archive) reread(l *link, tp kafka.TopicPartition, next kafka.Offset) {
	w, leader := a.world, a.world.leaderOf(tp)
	l.fetchFrom(leader, tp, next, func(seen []sighting) {
		if len(seen) > 0 && seen[0].offset != next {
			w.must(fmt.Errorf("lost: a fetch of %v at offset %d gave %d", tp, next, seen[0].offset))
		}
		if len(seen) > 0 && w.hosts[leader].localStart(tp) > next {
			a.RemoteRecordsRead += len(seen)
		}
		w.history.consumed = append(w.history.consumed, seen...)
		if next += kafka.Offset(len(seen)); len(seen) == 0 && w.random.IntN(4) == 0 {
			next = 0
		}
		w.after(w.between(0, retryDelay), func() { a.reread(l, tp, next) })
	})
}

func (h *host) localStart(tp kafka.TopicPartition) kafka.Offset {
	if h.process != nil {
		if log, _ := h.process.Logs.Log(tp); log != nil {
			return log.Offsets().LocalStart
		}
	}
	return 0
}

// recorded reads a partition from the store alone, by the layout in the manual.
// It also returns the keys that it depends on.
func (a *archive) recorded(tp kafka.TopicPartition) (records []sighting, keys []string, err error) {
	stored, err := a.world.observer.Topic(tp.Topic)
	if err != nil {
		return nil, nil, err
	}
	pointers, err := a.world.observer.TierPointersOf(stored)
	pointer := pointers[zkstore.TierKey{TopicID: stored.ID, Partition: tp.Partition}]
	if err != nil || pointer.Empty() {
		return nil, nil, err
	}
	cluster, err := a.world.observer.ClusterID()
	get := func(o zkstore.TierObject) []byte {
		key := fmt.Sprintf("v1/%s/%s/%d/%s/%s", cluster, stored.ID, tp.Partition, pointer.Folder, o.Name)
		if keys = append(keys, key); a.objects[key] == nil {
			err = errors.Join(err, fmt.Errorf("lost: the store lacks %s", key))
		}
		return a.objects[key]
	}
	var walk func(zkstore.TierObject)
	walk = func(o zkstore.TierObject) {
		var manifest struct {
			Pages    []zkstore.TierObject
			Segments []struct{ Log, Index, State zkstore.TierObject }
		}
		malformed := json.Unmarshal(get(o), &manifest)
		for _, page := range manifest.Pages {
			walk(page)
		}
		for _, s := range manifest.Segments {
			_, _ = get(s.Index), get(s.State)
			seen, bad := sightings(tp, get(s.Log))
			records, malformed = append(records, seen...), errors.Join(malformed, bad)
		}
		err = errors.Join(err, malformed)
	}
	if walk(pointer.Manifest); err == nil && kafka.Offset(len(records)) != pointer.End {
		err = fmt.Errorf("lost: the store has %d records of %v, and its pointer says %d", len(records), tp, pointer.End)
	}
	return records, keys, err
}

// below returns the records that a replica no longer has on its disk.
func (a *archive) below(h *host, tp kafka.TopicPartition) ([]sighting, error) {
	if a == nil {
		return nil, nil
	}
	records, _, err := a.recorded(tp)
	if start := h.localStart(tp); err == nil && int(start) > len(records) {
		return nil, fmt.Errorf("lost: broker %d has deleted %v up to %d, and the store ends at %d", h.advertised.ID, tp, start, len(records))
	}
	return records[:min(len(records), int(h.localStart(tp)))], err
}

// audit waits until every closed segment has left the disks, and the store holds
// nothing else. What clients were told must then still be there.
func (a *archive) audit() error {
	if a == nil {
		return nil
	}
	w := a.world
	var problem error
	for deadline := w.now.Add(healingTime); w.failure == nil && w.now.Before(deadline); {
		w.runUntil(w.now.Add(time.Second), nil)
		if problem = a.untidy(); problem == nil {
			return w.history.check(w.replicaLogs())
		}
	}
	return errors.Join(w.failure, problem)
}

func (a *archive) untidy() error {
	const perSegment = 5
	litter := maps.Clone(a.objects)
	a.Segments = 0
	for _, tp := range partitions() {
		_, keys, err := a.recorded(tp)
		if err != nil {
			return err
		}
		for _, key := range keys {
			delete(litter, key)
		}
		a.Segments += len(keys) / 3
		for _, h := range a.world.hosts {
			// A follower's segment may straddle the end of the last upload.
			if local := h.logEnd(tp) - h.localStart(tp); local > 2*perSegment {
				return fmt.Errorf("broker %d still has %d records of %v", h.advertised.ID, local, tp)
			}
		}
	}
	if len(litter) > 0 {
		return fmt.Errorf("the store still has %v", slices.Sorted(maps.Keys(litter)))
	}
	return nil
}
