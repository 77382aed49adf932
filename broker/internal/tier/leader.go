package tier

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"klamm/kafka"
	"klamm/zkstore"
)

// leadership is what a partition keeps for one leader epoch. The zero value has
// a sweep due, which finds what earlier leaders left behind.
type leadership struct {
	// litter names objects that the pointer no longer needs.
	litter  []string
	sweepAt time.Time
	// restoredSince is zero unless every replica has said that it has the whole log.
	restoredSince time.Time

	remoteBytes, backlogBytes int64
}

var errNoTopicID = errors.New("the topic has no id; set inter.broker.protocol.version to 2.8 or later")

// record makes the changes to the pointer that need no upload.
func (p *partition) record(now time.Time, kin kinship) error {
	next, err := p.nextPointer(now, kin)
	if err == nil && next != p.pointer.TierPointer {
		err = p.swap(next, p.catalog)
	}
	if err == nil || kin == agrees {
		p.publish()
	}
	if err != nil {
		return err
	}
	p.remoteBytes, p.backlogBytes = 0, 0
	for _, s := range p.catalog.from(p.pointer.Start) {
		p.remoteBytes += s.Log.Size
	}
	if p.settings.Tiering.Uploads() {
		p.backlogBytes = p.replica.Log().BacklogFrom(p.pointer.End).SealedBytes
	}
	return nil
}

// nextPointer returns the pointer as retention, DeleteRecords, the topic's settings
// and the state of the log now call for it.
func (p *partition) nextPointer(now time.Time, kin kinship) (next zkstore.TierPointer, err error) {
	log, tiering := p.replica.Log(), &p.settings.Tiering
	// In this order, a local start that DeleteRecords has raised is never seen without its cause.
	localStart := log.Offsets().LocalStart
	deleteBelow := p.replica.Standing().DeleteBelow
	if next = p.pointer.TierPointer; !tiering.Enabled && next.Empty() && kin == agrees && deleteBelow <= next.Start {
		return next, nil
	}
	if p.key.TopicID.IsZero() {
		return next, errNoTopicID
	}
	next.Start = max(next.Start, deleteBelow)
	if p.catalogued() {
		next.Start = max(next.Start, retainFrom(now, p.settings, p.catalog.from(next.Start), log.BacklogFrom(next.End).Bytes))
	}
	switch dropped := !tiering.Enabled && (tiering.DeleteOnDisable || next.Restored); {
	case !p.pointer.Exists():
		return p.startOver(localStart)
	case tiering.Enabled && next.Manifest == (object{}) && localStart > next.Start:
		// Records have left the disk that this pointer never had. It may come from a
		// backup, and their only copy then lies in its folder.
		return p.giveUp(localStart)
	case kin != agrees && next.Empty(), dropped:
		next = emptyAt(next.Folder, localStart)
	case next.Empty():
		next = emptyAt(next.Folder, max(next.Start, localStart))
	case kin != agrees || localStart > next.End && p.catalogued():
		return p.giveUp(localStart)
	default:
		next.Restored = p.restored(now)
	}
	next.Writer = p.pointer.Writer
	return next, nil
}

// restored waits out the time in which a follower may yet report a segment that
// it deleted just before it heard of the restore.
func (p *partition) restored(now time.Time) bool {
	if !p.settings.Tiering.Restore || !p.standing.AllLocal {
		p.restoredSince = time.Time{}
		return false
	}
	if p.restoredSince.IsZero() {
		p.restoredSince = now
	}
	settings := p.manager.options.Config()
	return now.Sub(p.restoredSince) > settings.Tiering.Interval+2*settings.ReplicaFetchWaitMax
}

func (p *partition) giveUp(localStart kafka.Offset) (zkstore.TierPointer, error) {
	p.logger().Warn("The log does not go on from its tiered part, which is given up. Any objects stay until the topic is deleted",
		zap.String("folder", p.folder().path), zap.Int64("tieredEnd", int64(p.pointer.End)), zap.Int64("localStart", int64(localStart)))
	return p.startOver(localStart)
}

// startOver returns a pointer to a new folder, so that no sweep ever sees the
// objects of a pointer that was lost or given up.
func (p *partition) startOver(start kafka.Offset) (zkstore.TierPointer, error) {
	folder, err := p.manager.unique()
	return emptyAt(folder, start), err
}

// swap replaces the pointer. listed is the catalog of next, if that has been read.
func (p *partition) swap(next zkstore.TierPointer, listed *catalog) error {
	next.Writer = p.standing.Epoch
	p.manager.swaps++
	stored, err := p.manager.options.ZooKeeper().SwapTierPointer(p.replica.ID().Topic, p.key, p.pointer, next)
	if err != nil {
		p.informed, p.sweepAt = false, time.Time{}
		return err
	}
	if next.Manifest == (object{}) {
		listed = new(catalog)
	}
	switch {
	case next.Folder != p.pointer.Folder:
		p.litter = nil
	case p.catalogued():
		p.litter = append(p.litter, p.catalog.leftBehind(p.pointer.Start, listed, next.Start)...)
	default:
		p.sweepAt = time.Time{}
	}
	p.pointer, p.catalog = stored, listed
	return nil
}
