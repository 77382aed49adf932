package reassign

import (
	"klamm/internal/tools/internal/client"
	"klamm/internal/words"
)

func cancel(s session, o options, p plan) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	active := plan{}
	for _, tp := range client.InOrder(p) {
		if _, moving := now.moves[tp]; moving {
			if err := now.checkKeepsData(tp, nil); err != nil {
				return err
			}
			active[tp] = target{}
		}
	}
	if len(active) == 0 {
		s.printf("None of the specified partition reassignments are active.\n")
	} else {
		if err := s.alter(active); err != nil {
			return err
		}
		s.printf("Successfully cancelled partition %s for: %s\n", words.Plural("reassignment", len(active)), client.Join(client.InOrder(active), ","))
	}
	if err := s.cancelDiskMoves(now, o, p); err != nil || o.preserve {
		return err
	}
	return s.clearIfIdle(p.topics())
}

// cancelDiskMoves asks for each replica to be where it is, which ends its move.
func (s session) cancelDiskMoves(now snapshot, o options, p plan) error {
	d, err := s.describePlacements(now, p)
	if err != nil {
		return err
	}
	var back []placed
	for _, to := range p.placements() {
		if found := d.replicas[to.replica]; found.futureDir != "" && found.dir != "" {
			back = append(back, placed{to.replica, found.dir})
		}
	}
	if len(back) == 0 {
		s.printf("None of the specified partition moves are active.") // Kafka ends no line here either.
	}
	return s.moveBetweenDisks(back, o.timeout())
}
