package tier

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// complaintInterval spaces out the log lines about one lasting failure.
const complaintInterval = 5 * time.Minute

// partition is tiering's side of one replica.
type partition struct {
	manager *Manager
	replica *replica.Partition
	key     zkstore.TierKey

	standing   replica.Standing
	settings   *config.Topic
	localStart kafka.Offset
	// informed is true while pointer has been read since the last change of role,
	// and since the last swap whose outcome is unknown.
	informed bool
	pointer  zkstore.StoredTierPointer
	catalog  *catalog // Of the pointer, or of an earlier one.
	due      bool     // Something has changed since the last decision.
	job      *job     // At most one at a time, so that no sweep meets an upload.

	failure      error
	delay        time.Duration
	retryAt      time.Time
	complainedAt time.Time

	leadership
}

// observe notes a change of role or of settings.
func (p *partition) observe() {
	standing, settings := p.replica.Standing(), p.replica.Settings()
	newEpoch := standing.Epoch != p.standing.Epoch
	if newEpoch || standing.Elected && !p.standing.Elected || standing.Stranded && !p.standing.Stranded {
		p.informed, p.retryAt = false, time.Time{}
	}
	if newEpoch || p.standing.Leading && !standing.Leading {
		p.abandonJob()
		p.leadership = leadership{}
	}
	if p.settings != nil && settings.Tiering != p.settings.Tiering {
		p.informed = false
		p.abandonJob()
	}
	if start := p.replica.Offsets().LocalStart; start != p.localStart {
		p.localStart = start
		p.replica.ReportStart()
	}
	p.due = p.due || standing != p.standing || settings != p.settings
	p.standing, p.settings = standing, settings
}

func (p *partition) abandonJob() {
	if p.job != nil {
		p.job.abandon()
	}
}

func (p *partition) inform(read zkstore.StoredTierPointer) {
	// A new session's server may not yet have what the old one's had.
	if read.Folder != p.pointer.Folder || read.Version >= p.pointer.Version {
		p.pointer = read
	}
	p.informed, p.due = true, true
}

// catalogued reports whether the catalog is the pointer's.
func (p *partition) catalogued() bool { return p.catalog.root == p.pointer.Manifest }

func (p *partition) folder() folder { return p.manager.bucket.folderOf(p.key, p.pointer.TierPointer) }

// step decides what comes next, if anything has changed, and returns when to step again.
func (p *partition) step(now time.Time) (again time.Time) {
	if !p.retryAt.IsZero() && !now.Before(p.retryAt) {
		p.retryAt, p.due = time.Time{}, true
	}
	if p.informed && p.due {
		p.due = false
		if err := p.decide(now); err != nil {
			p.fail(now, err)
		}
	}
	if !p.informed {
		return wakeup.Earliest(p.retryAt, now.Add(rereadDelay))
	}
	return p.retryAt
}

// decide brings the pointer and the replica into line, lets an elected replica
// lead once its log has what the store has, and starts the next job.
func (p *partition) decide(now time.Time) error {
	if p.pointer.Err != nil {
		return p.pointer.Err
	}
	if p.pointer.Manifest == (object{}) {
		p.catalog = new(catalog)
	}
	kin := kinshipOf(p.replica.Log(), p.pointer.TierPointer)
	if p.standing.Leading {
		if p.pointer.Writer > p.standing.Epoch {
			return nil // It has been deposed, and has yet to hear of it.
		}
		if err := p.record(now, kin); err != nil {
			return err
		}
	} else if kin != foreign {
		p.publish()
	}
	if p.standing.Elected && kin != behind {
		if err := p.replica.Lead(now, p.standing.Epoch); err != nil {
			return err
		}
		p.manager.Attend()
	}
	if p.job == nil && p.retryAt.IsZero() {
		return p.chooseJob(now, kin)
	}
	return nil
}

// publish tells the replica and its readers what the store has.
func (p *partition) publish() {
	remote := logstore.Remote{Start: p.pointer.Start, End: p.pointer.End}
	readable := &shelf{err: errNoCatalog}
	if p.catalogued() {
		readable = &shelf{folder: p.folder(), catalog: p.catalog}
		remote.Confirmed = remote.End
	} else if kafka.CodeOf(p.failure) == kafka.CorruptMessage {
		readable.err = p.failure
	}
	p.manager.shelve(p.replica.ID(), readable) // Before any segment leaves the disk.
	p.replica.SetRemote(remote)
}

func (p *partition) chooseJob(now time.Time, kin kinship) error {
	offsets := p.replica.Offsets()
	switch {
	case kin == foreign && !p.standing.Leading:
	case !p.catalogued():
		p.load()
	case p.standing.Elected && kin == behind, p.standing.Stranded && offsets.End < p.pointer.End:
		p.resume()
	case p.settings.Tiering.Restore && offsets.Start < offsets.LocalStart:
		p.restore(offsets.LocalStart)
	case p.standing.Leading && p.pointer.Exists():
		return p.chooseLeaderJob(now)
	default:
		p.forgetFailure()
	}
	return nil
}

// run makes work the partition's job. A step calls then if it succeeds in this epoch.
func (p *partition) run(in *pool, work func(context.Context) error, then func(now time.Time) error) {
	p.job = &job{work: work, then: func(now time.Time, err error) {
		p.job, p.due = nil, true
		if err == nil {
			err = then(now)
		}
		if err == nil {
			p.recovered()
		} else if !errors.Is(err, context.Canceled) {
			p.fail(now, err)
			p.informed = false // A follower may have asked for a manifest that has been replaced.
		}
	}}
	in.add(p.job)
}

func (p *partition) logger() *zap.Logger {
	return p.manager.options.Logger.With(zap.Stringer("partition", p.replica.ID()))
}

// fail backs off. A single failure is routine after an election, so it is not logged.
func (p *partition) fail(now time.Time, err error) {
	settings := p.manager.settings()
	p.manager.errors.Add(1)
	if p.failure != nil && now.Sub(p.complainedAt) >= complaintInterval {
		p.complainedAt = now
		p.logger().Warn("Tiered storage is failing; local segments are kept, and it is tried again", zap.Error(err))
	}
	if p.failure = err; p.retryAt.IsZero() {
		p.delay = min(max(2*p.delay, settings.Backoff), settings.MaxBackoff)
		p.retryAt = now.Add(p.delay)
	}
}

func (p *partition) recovered() {
	if !p.complainedAt.IsZero() {
		p.logger().Info("Tiered storage works again")
	}
	p.forgetFailure()
}

func (p *partition) forgetFailure() { p.failure, p.delay, p.complainedAt = nil, 0, time.Time{} }

func (p *partition) count(totals *Stats) {
	totals.RemoteBytes += p.remoteBytes
	totals.BacklogBytes += p.backlogBytes
	if p.failure != nil {
		totals.FailingPartitions++
	}
}

func (p *partition) load() {
	f, pointer, known := p.folder(), p.pointer.TierPointer, p.catalog
	var loaded *catalog
	p.run(&p.manager.lookups, func(ctx context.Context) (err error) {
		loaded, err = loadCatalog(ctx, f, pointer, known)
		return err
	}, func(time.Time) error {
		p.catalog = loaded
		return nil
	})
}

// resume has a replica that lacks the pointer's last record go on from there.
func (p *partition) resume() {
	f, epoch, live := p.folder(), p.standing.Epoch, p.catalog.from(p.pointer.Start)
	after := logstore.State{Offset: p.pointer.End, Epochs: logfile.EncodeEpochs(nil), Producers: logfile.EncodeSnapshot(nil)}
	p.run(&p.manager.lookups, func(ctx context.Context) (err error) {
		if len(live) > 0 {
			if after, err = f.getState(ctx, &live[len(live)-1]); err != nil {
				return err
			}
		}
		return p.replica.ResumeFrom(epoch, after)
	}, func(time.Time) error { return nil })
}

// restore brings back the segment before the first local one.
func (p *partition) restore(localStart kafka.Offset) {
	f, s := p.folder(), p.catalog.from(localStart - 1)[0]
	p.run(&p.manager.transfers, func(ctx context.Context) error {
		return restoreSegment(ctx, f, &s, p.replica.Log())
	}, func(time.Time) error { return nil })
}
