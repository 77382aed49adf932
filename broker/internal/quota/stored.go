package quota

import (
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

// Load reads every quota. A new ZooKeeper session starts with it, since notices
// may have been purged while there was none.
func (q *Quotas) Load(store *zkstore.Store) error {
	q.reading.Lock()
	defer q.reading.Unlock()
	// The notices come first: a change during the load is then read again, not missed.
	notices, err := store.ConfigChanges(zkstore.NoSequence)
	if err != nil {
		return err
	}
	entities, err := store.QuotaEntities()
	if err != nil {
		return err
	}
	return q.read(store, slices.AppendSeq(entities, maps.Keys(q.All())), notices.Last)
}

// Watch has changed called when Follow has work.
func (q *Quotas) Watch(store *zkstore.Store, changed func()) error {
	_, err := store.WatchConfigChanges(changed)
	return err
}

// Follow reads the entities that new notices name.
func (q *Quotas) Follow(store *zkstore.Store) error {
	q.reading.Lock()
	defer q.reading.Unlock()
	notices, err := store.ConfigChanges(q.lastNotice)
	if err != nil {
		return err
	}
	return q.read(store, slices.DeleteFunc(notices.Items, func(e zkstore.Entity) bool { return !e.HasQuotas() }), notices.Last)
}

// read puts the quotas of some entities in force. A damaged znode changes nothing.
func (q *Quotas) read(store *zkstore.Store, entities []zkstore.Entity, lastNotice zkstore.Sequence) error {
	if len(entities) == 0 {
		q.lastNotice = lastNotice
		return nil
	}
	found, damaged, err := store.ConfigsOfEach(entities)
	if err != nil {
		return err
	}
	unreadable := map[string]bool{}
	for _, bad := range damaged {
		q.logger.Error("Skipped a znode", zap.Error(bad))
		unreadable[bad.Path] = true
	}
	rates := map[zkstore.Entity]Rates{}
	maps.Copy(rates, q.All())
	for _, entity := range entities {
		if unreadable[path.Join("/config", entity.String())] {
			continue
		}
		if rates[entity] = q.parse(entity, found[entity]); len(rates[entity]) == 0 {
			delete(rates, entity)
		}
	}
	q.current.Store(tableOf(rates))
	q.lastNotice = lastNotice
	return nil
}

// parse keeps a rate that cannot be used, so that an operator can see it and remove it.
func (q *Quotas) parse(entity zkstore.Entity, stored map[string]string) Rates {
	rates := Rates{}
	for key, text := range stored {
		kind, isQuota := kindOf(entity.Type, key)
		if !isQuota {
			continue
		}
		rate, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err == nil {
			rates[kind] = rate
		}
		if err != nil || !kind.usable(rate) {
			q.logger.Warn("A quota in ZooKeeper is not in force: it must be a number above 0",
				zap.Stringer("entity", entity), zap.String(key, text))
		}
	}
	return rates
}

func tableOf(rates map[zkstore.Entity]Rates) *table {
	t := &table{rates: rates, byHost: map[string]int32{}}
	for entity, of := range rates {
		if entity.Type != zkstore.EntityIPs {
			t.forRequests = true
		} else if host, err := zkstore.UnescapeName(entity.Name); err == nil && Connections.usable(of[Connections]) {
			t.byHost[host] = int32(min(of[Connections], math.MaxInt32))
		}
	}
	return t
}

// All returns every entity that has a quota. The maps must not be changed.
func (q *Quotas) All() map[zkstore.Entity]Rates { return q.current.Load().rates }

// Change sets one quota, or removes it.
type Change struct {
	Key    string
	Rate   float64
	Remove bool
}

// Alter stores changes to an entity's quotas, all or none. Follow puts them in force.
func Alter(store *zkstore.Store, entity zkstore.Entity, changes []Change, validateOnly bool) error {
	apply := func(stored map[string]string) (err error) {
		for _, change := range changes {
			kind, isQuota := kindOf(entity.Type, change.Key)
			switch {
			case !isQuota: // Not even to remove it: a user's credentials are in the same znode.
				return kafka.Errorf(kafka.InvalidRequest, "%.200q is not a quota of %s", change.Key, entity.Type)
			case change.Remove:
				delete(stored, change.Key)
			default:
				if stored[change.Key], err = kind.format(change.Rate); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if validateOnly {
		return apply(map[string]string{})
	}
	return store.UpdateConfig(entity, apply)
}
