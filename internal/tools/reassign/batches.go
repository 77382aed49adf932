package reassign

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/words"
	"klamm/kafka"
)

// batches orders the work: the moves under way, then those that copy, then those
// that only reorder. A move under way that the plan changes is replaced at once,
// as it may be waiting for the very broker that is being drained.
func (now snapshot) batches(p plan, size int) []plan {
	var batches []plan
	if running := now.underWay(); len(running) > 0 {
		for tp := range running {
			if t, changed := p[tp]; changed {
				running[tp] = t
			}
		}
		batches = append(batches, running)
	}
	var copying, reordering []kafka.TopicPartition
	for _, tp := range client.InOrder(p) {
		switch _, running := now.moves[tp]; {
		case running:
		case len(cli.Without(p[tp].replicas, now.assignment(tp).Replicas)) > 0:
			copying = append(copying, tp)
		default:
			reordering = append(reordering, tp)
		}
	}
	for _, chunk := range slices.Concat(slices.Collect(slices.Chunk(copying, size)), slices.Collect(slices.Chunk(reordering, reordersPerBatch))) {
		batch := plan{}
		for _, tp := range chunk {
			batch[tp] = p[tp]
		}
		batches = append(batches, batch)
	}
	return batches
}

func (b *balancing) carryOut(s session, now snapshot, p plan, sizes disks) error {
	everything := now.underWay()
	maps.Copy(everything, p)
	job := s.newJob(now, everything, sizes)
	err := b.runBatches(job, now.batches(p, b.batchSize))
	if job.meter.close(); s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	if err == nil {
		err = s.restoreLeaders(nil)
	}
	// This also sweeps up after a run that was interrupted.
	if err = errors.Join(err, s.sweepThrottles()); err == nil {
		s.printf("Done.\n")
	}
	return err
}

func (b *balancing) runBatches(job *job, batches []plan) error {
	for i, batch := range batches {
		now, err := job.snapshot()
		if err != nil {
			return err
		}
		maps.DeleteFunc(batch, func(tp kafka.TopicPartition, _ target) bool { return len(now.assignment(tp).Replicas) == 0 })
		job.meter.say(fmt.Sprintf("Batch %d of %d: %s", i+1, len(batches), words.Count(len(batch), "partition")))
		for tp, t := range batch {
			if err := now.checkKeepsData(tp, t.replicas); err != nil {
				return err
			}
		}
		if b.throttle != noThrottle {
			err = job.throttle(now, batch, b.throttle)
		} else if i == 0 { // An interrupted run may have left one.
			_, err = job.editBrokers(now.Brokers, edits{leaderRate: nil, followerRate: nil})
		}
		if err != nil {
			return err
		}
		if err := job.alter(batch); err != nil {
			return err
		}
		if err := job.await(batch); err != nil {
			return err
		}
	}
	return nil
}
