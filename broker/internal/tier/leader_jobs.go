package tier

import (
	"context"
	"time"

	"klamm/kafka"
)

func (p *partition) chooseLeaderJob(now time.Time) error {
	uploads := p.settings.Tiering.Uploads() && len(p.manager.strangers) == 0 && p.replica.Log().BacklogFrom(p.pointer.End).Sealed
	// After a failure uploads go first, so that a store which refuses to list or
	// to delete does not stop them.
	switch tidies := !uploads || p.failure == nil; {
	case tidies && !now.Before(p.sweepAt):
		return p.sweep()
	case tidies && len(p.litter) > 0:
		p.clearLitter()
	case uploads:
		return p.upload()
	default:
		p.forgetFailure()
	}
	return nil
}

// upload copies the next segment. Only the swap makes it count.
func (p *partition) upload() error {
	unique, err := p.manager.unique()
	if err != nil {
		return err
	}
	f, from, before := p.folder(), p.pointer.TierPointer, p.catalog
	name := stem(from.End, p.standing.Epoch, unique)
	var added segment
	var lastEpoch kafka.LeaderEpoch
	var after *catalog
	sweepAt := p.sweepAt
	p.sweepAt = time.Time{} // Unless this succeeds, it leaves objects that only a listing finds.
	p.run(&p.manager.transfers, func(ctx context.Context) error {
		return f.beside(ctx, from.Manifest, func() (err error) {
			if added, lastEpoch, err = uploadSegment(ctx, f, name, p.replica.Log(), from.End); err == nil {
				after, err = before.extend(ctx, f, name, from.Start, added)
			}
			return err
		})
	}, func(time.Time) error {
		next := p.pointer.TierPointer
		if next.Folder != from.Folder || next.End != from.End || next.Manifest != from.Manifest {
			return nil // The start has passed the pointer's end meanwhile.
		}
		next.End, next.LastEpoch, next.Manifest = added.End, lastEpoch, after.root
		if err := p.swap(next, after); err != nil {
			return err
		}
		p.sweepAt = sweepAt
		return nil
	})
	return nil
}

func (p *partition) clearLitter() {
	f, names := p.folder(), p.litter
	p.litter = nil
	sweepAt := p.sweepAt
	p.sweepAt = time.Time{}
	p.run(&p.manager.transfers, func(ctx context.Context) error { return f.delete(ctx, names) }, func(time.Time) error {
		p.sweepAt = sweepAt
		return nil
	})
}

// sweep deletes what failed uploads and earlier leaders have left. The swap
// proves that the pointer is the latest, and fails any swap still on its way. From
// then on, an object of this epoch or an earlier one that the pointer does not
// need can never be recorded: this leader names its next upload anew, and the
// others are fenced. So it is safe to delete, however slow its upload or this sweep.
func (p *partition) sweep() error {
	if err := p.swap(p.pointer.TierPointer, p.catalog); err != nil {
		return err
	}
	f, epoch, listed, start := p.folder(), p.standing.Epoch, p.catalog, p.pointer.Start
	p.litter = nil
	p.run(&p.manager.transfers, func(ctx context.Context) error {
		needed := listed.needs(start)
		return f.sweep(ctx, func(name string) bool {
			writer, ours := writerOf(name)
			return ours && writer <= epoch && !needed[name]
		})
	}, func(now time.Time) error {
		p.sweepAt = now.Add(sweepRounds * p.manager.settings().Interval)
		return nil
	})
	return nil
}
