package reassign

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/wakeup"
	"klamm/internal/words"
	"klamm/kafka"
)

const (
	// Small moves end at once, so the first looks come quickly.
	firstPoll = 50 * time.Millisecond
	lastPoll  = 2 * time.Second
	// metadataLag is how long brokers may go on describing a partition as it was.
	metadataLag = 15 * time.Second
)

// job follows moves until they end.
type job struct {
	session
	sizes  map[kafka.TopicPartition]int64
	copies map[replica]int64 // How much of each new replica is there.
	meter  *meter
	said   map[string]bool
}

// newJob expects the given plan, and whatever else of it is under way.
func (s session) newJob(now snapshot, p plan, d disks) *job {
	j := &job{session: s, sizes: map[kafka.TopicPartition]int64{}, copies: map[replica]int64{}, said: map[string]bool{}}
	var total int64
	for tp, t := range p {
		m := now.assignment(tp)
		j.sizes[tp] = d.size(tp, m.Replicas)
		for _, id := range cli.Without(t.replicas, m.Origin()) {
			j.copies[replica{tp, id}] = 0
			total += j.sizes[tp]
		}
	}
	j.meter = newMeter(s.cmd, total)
	return j
}

// await returns when a batch that has started is in place.
func (j *job) await(batch plan) error {
	lastMoving := time.Now()
	for pause := firstPoll; ; pause = min(pause*3/2, lastPoll) {
		now, err := j.snapshot()
		if err != nil {
			return err
		}
		moving, astray := j.look(now, batch)
		switch {
		case moving:
			lastMoving = time.Now()
		case len(astray) == 0:
			return nil
		case time.Since(lastMoving) > metadataLag:
			return fmt.Errorf("these did not end up as planned, so someone has cancelled or changed their moves: %s", words.Some(astray))
		}
		if wakeup.Wait(j.ctx, nil, time.Now().Add(pause)); j.ctx.Err() != nil {
			return j.ctx.Err()
		}
	}
}

// look updates the progress. It returns whether any of a batch is moving, and
// what is at rest in the wrong place.
func (j *job) look(now snapshot, batch plan) (moving bool, astray []kafka.TopicPartition) {
	partitions, placements := client.InOrder(batch), batch.placements()
	receivers := brokersOf(placements)
	for _, tp := range partitions {
		receivers = append(receivers, now.moves[tp].Adding...)
	}
	// A broker that does not answer only leaves the figures as they were.
	d, _ := j.describeDisks(slices.DeleteFunc(cli.Distinct(receivers), func(id int32) bool { return !now.live(id) }), partitions)

	for _, tp := range partitions {
		_, running := now.moves[tp]
		moving = moving || running
		if current := now.assignment(tp).Replicas; !running && len(current) > 0 && !slices.Equal(current, batch[tp].replicas) {
			astray = append(astray, tp)
		}
		for _, id := range batch[tp].replicas {
			r, there := replica{tp, id}, j.sizes[tp]
			if running {
				there = min(there, d.replicas[r].bytes)
			}
			if before, isNew := j.copies[r]; isNew && there > before {
				j.copies[r] = there
				j.meter.copied += there - before
			}
		}
	}
	for _, p := range placements {
		if _, copying := d.status(p); copying {
			moving = true
		} else if d.replicas[p.replica].dir != p.dir {
			astray = append(astray, p.TopicPartition)
		}
	}
	now.explainStalls(batch, func(reason string) {
		if !j.said[reason] {
			j.said[reason] = true
			j.meter.say(reason)
		}
	})
	j.meter.show(time.Now())
	return moving, astray
}

// explainStalls names what the moves of a plan are waiting for, other than bytes.
func (now snapshot) explainStalls(p plan, say func(reason string)) {
	awaiting := map[int32][]kafka.TopicPartition{}
	var leaderless []kafka.TopicPartition
	for _, tp := range client.InOrder(p) {
		m, moving := now.moves[tp]
		if !moving {
			continue
		}
		for _, id := range cli.Without(m.Target(), now.Brokers) {
			awaiting[id] = append(awaiting[id], tp)
		}
		if now.offline(tp) {
			leaderless = append(leaderless, tp)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(awaiting)) {
		say(fmt.Sprintf("broker %d is down, and these moves may have to wait for it: %s", id, words.Some(awaiting[id])))
	}
	if len(leaderless) > 0 {
		say("these have no leader to copy from: " + words.Some(leaderless))
	}
}

// restoreLeaders holds preferred elections, for all partitions if given nil.
func (s session) restoreLeaders(partitions []kafka.TopicPartition) error {
	outcomes, err := s.cluster.Elect(s.ctx, client.Preferred, partitions)
	if err != nil {
		return err
	}
	maps.DeleteFunc(outcomes, func(_ kafka.TopicPartition, err error) bool {
		return err == nil || errors.Is(err, kerr.ElectionNotNeeded) || errors.Is(err, kerr.UnknownTopicOrPartition)
	})
	if len(outcomes) > 0 {
		cli.Warn(s.cmd, "the preferred leaders of these are down or not in sync yet: %s", words.Some(client.InOrder(outcomes)))
	}
	return nil
}
