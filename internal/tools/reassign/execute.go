package reassign

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/words"
)

func execute(s session, o options, p plan) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	if len(now.moves) > 0 && !o.additional && !(o.wait && now.runsOnly(p)) {
		s.printf("Cannot execute because there is an existing partition assignment.  " +
			"Use --additional to run this plan beside it, or to change its throttle; --list shows it.\n")
		return cli.ErrReported
	}
	if err := s.check(now, p); err != nil {
		return err
	}
	s.printf("%s\n\n%s\n\nSave this to use as the --%s option during rollback\n", currentHeading, now.rollback(p), planFlag)

	if err := s.start(now, o, p); err != nil {
		if (o.throttle != noThrottle || o.dirThrottle != noThrottle) && s.ctx.Err() == nil {
			err = errors.Join(err, s.clearIfIdle(p.topics()))
		}
		return err
	}
	if err := s.moveBetweenDisks(p.placements(), o.timeout()); err != nil || !o.wait {
		return err
	}
	return s.follow(now, p, o.preserve)
}

// runsOnly reports whether all moves under way are those of p, as after an
// interrupted --wait.
func (now snapshot) runsOnly(p plan) bool {
	for tp, m := range now.moves {
		if !slices.Equal(m.Target(), p[tp].replicas) {
			return false
		}
	}
	return true
}

// check looks for anything that would stop a part of the plan. A broker that is
// down may keep a replica or lose it, but cannot be given one.
func (s session) check(now snapshot, p plan) error {
	for _, tp := range client.InOrder(p) {
		t := p[tp]
		if _, err := now.Partition(tp); err != nil {
			return t.source.Errorf("%v", err)
		}
		for slot, id := range t.replicas {
			if !now.live(id) && (t.dir(slot) != anyDir || !slices.Contains(now.assignment(tp).Replicas, id)) {
				return fmt.Errorf("%w (%w)", now.unknownBroker(id), t.source.Errorf("%s", tp))
			}
		}
		if err := now.checkKeepsData(tp, t.replicas); err != nil {
			return t.source.Errorf("%v", err)
		}
	}
	d, err := s.describePlacements(now, p)
	if err != nil {
		return err
	}
	for _, placed := range p.placements() {
		if dirs := d.dirs[placed.broker]; !slices.Contains(dirs, placed.dir) {
			return p[placed.TopicPartition].source.Errorf("broker %d has no working log directory %q; it has %s",
				placed.broker, placed.dir, strings.Join(dirs, ", "))
		}
	}
	return nil
}

func (s session) start(now snapshot, o options, p plan) error {
	if (o.throttle != noThrottle || o.dirThrottle != noThrottle) && !o.wait {
		s.printf("Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is removed.\n")
	}
	if o.throttle != noThrottle {
		if err := s.throttle(now, p, o.throttle); err != nil {
			return err
		}
		s.printf("The inter-broker throttle limit was set to %d B/s\n", o.throttle)
	}
	if o.dirThrottle != noThrottle {
		if _, err := s.editBrokers(brokersOf(p.placements()), edits{dirRate: new(strconv.FormatInt(o.dirThrottle, 10))}); err != nil {
			return err
		}
		s.printf("The replica-alter-dir throttle limit was set to %d B/s\n", o.dirThrottle)
	}
	// Told in advance, a broker copies a new replica straight to the right disk.
	arriving := slices.DeleteFunc(p.placements(), func(to placed) bool {
		return slices.Contains(now.assignment(to.TopicPartition).Replicas, to.broker)
	})
	if _, err := s.place(arriving); err != nil {
		return err
	}
	if err := s.alter(p); err != nil {
		return err
	}
	s.printf("Successfully started partition %s for %s\n", words.Plural("reassignment", len(p)), client.Join(client.InOrder(p), ","))
	return nil
}

// follow sees a plan that has started through to its end.
func (s session) follow(before snapshot, p plan, preserveThrottles bool) error {
	sizes, err := s.describeDisks(before.Brokers, client.InOrder(p))
	if err != nil {
		cli.Warn(s.cmd, "the progress shown will be too low: %v", err)
	}
	job := s.newJob(before, p, sizes)
	err = job.await(p)
	if job.meter.close(); err != nil {
		return err
	}
	if err := s.restoreLeaders(client.InOrder(p)); err != nil {
		return err
	}
	if !preserveThrottles {
		if err := s.clearIfIdle(p.topics()); err != nil {
			return err
		}
	}
	s.printf("Reassignment of %s is completed.\n", words.Count(len(p), "partition"))
	return nil
}
