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
	"klamm/zkstore"
)

var errStore = errors.New("the object store has failed the request")

// archive is the object store of a run with tiered storage, and the checks on it.
type archive struct {
	world     *world
	objects   map[string][]byte
	downUntil moment
}

var tieredBrokerSettings = map[string]string{
	"remote.log.storage.system.enable": "true", "klamm.remote.storage.url": "file:///simulated",
	"remote.log.manager.task.interval.ms": "300", "log.retention.check.interval.ms": "500",
	"remote.log.manager.task.retry.backoff.ms": "50", "remote.log.manager.task.retry.backoff.max.ms": "500",
}

// tieredTopicSettings close a segment every few records, and keep none that is uploaded.
var tieredTopicSettings = map[string]string{"remote.storage.enable": "true", "segment.bytes": "400", "local.retention.bytes": "0"}

const recordsPerSegment = 5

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
			delay = a.world.upTo(3 * sessionTimeout)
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
	return a.world.faulty() && a.world.oneIn(oneIn)
}

func (a *archive) refuses() bool { return a.world.elapsed < a.downUntil || a.strikes(40) }

// change carries out a request, or fails it and perhaps carries it out all the
// same: at once, or much later. One that succeeds may also be repeated later.
func (a *archive) change(what string, apply func()) (late bool, err error) {
	if a.refuses() {
		a.world.log("the store fails to %s", what)
		err = errStore
	}
	if err == nil || a.strikes(3) {
		apply()
	}
	if late = err != nil && a.strikes(2) || a.strikes(40); late {
		a.world.after(a.world.upTo(3*sessionTimeout), apply)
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
	switch {
	case late && err != nil:
		a.world.note(uploadLate, "%s", key)
	case late:
		a.world.note(uploadRepeated, "%s", key)
	case err != nil:
		a.world.note(uploadFailed, "%s", key)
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

func (a *archive) startFaults() {
	if a == nil {
		return
	}
	w := a.world
	w.repeat(6*time.Second, func() {
		for _, p := range w.livePartitions() {
			_, err := a.check(p)
			w.must(err)
		}
		if w.oneIn(3) {
			a.downUntil = w.elapsed + w.upTo(2*sessionTimeout)
			w.note(storeDown, "until %dms", a.downUntil.Milliseconds())
		}
	})
}

// pointer says what the store has of the partition.
func (p *partition) pointer() zkstore.TierPointer {
	key := zkstore.TierKey{TopicID: p.id, Partition: p.tp.Partition}
	pointers, err := p.world.observer.TierPointers([]zkstore.TierKey{key})
	p.world.must(err)
	return pointers[key].TierPointer
}

// check reads a partition from the store alone, by the layout in the manual, and
// compares it with what was committed. It returns the keys that it depends on.
func (a *archive) check(p *partition) (keys []string, err error) {
	pointer := p.pointer()
	if pointer.Empty() {
		return nil, nil
	}
	cluster, err := a.world.observer.ClusterID()
	get := func(o zkstore.TierObject) []byte {
		key := fmt.Sprintf("v1/%s/%s/%d/%s/%s", cluster, p.id, p.tp.Partition, pointer.Folder, o.Name)
		if keys = append(keys, key); a.objects[key] == nil {
			err = errors.Join(err, fmt.Errorf("lost: the store lacks %s", key))
		}
		return a.objects[key]
	}
	var records []byte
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
			records = append(records, get(s.Log)...)
		}
		err = errors.Join(err, malformed)
	}
	walk(pointer.Manifest)
	stored, malformed := batchesIn(records)
	if err = errors.Join(err, malformed); err == nil && (pointer.End > p.end() || !slices.Equal(stored, p.log[:pointer.End])) {
		err = fmt.Errorf("lost: the %d records of %v in the store are not the first %d that were committed", len(stored), p, pointer.End)
	}
	return keys, err
}

// untidy is nil once every closed segment has left the disks, and the store holds
// nothing else.
func (a *archive) untidy() error {
	if a == nil {
		return nil
	}
	litter := maps.Clone(a.objects)
	for _, p := range a.world.livePartitions() {
		for _, h := range a.world.hosts {
			// A follower's segment may straddle the end of the last upload.
			if held := h.replicas[p]; p.tiered && held != nil && held.End-held.LocalStart > 2*recordsPerSegment {
				return fmt.Errorf("broker %d still has %v from offset %d to %d", h.id, p, held.LocalStart, held.End)
			}
		}
		keys, err := a.check(p)
		a.world.must(err)
		for _, key := range keys {
			delete(litter, key)
		}
	}
	if len(litter) > 0 {
		return fmt.Errorf("the store still has %v", slices.Sorted(maps.Keys(litter)))
	}
	return nil
}
