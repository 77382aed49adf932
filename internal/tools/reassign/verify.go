package reassign

import (
	"slices"
	"strings"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

// verify succeeds whatever it finds, as Kafka's does: scripts read its lines.
func verify(s session, o options, p plan) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	s.printf("Status of partition reassignment:\n")
	for _, tp := range client.InOrder(p) {
		_, moving := now.moves[tp]
		switch current := now.assignment(tp).replicas; {
		case moving:
			s.printf("Reassignment of partition %s is still in progress.\n", tp)
		case slices.Equal(current, p[tp].replicas):
			s.printf("Reassignment of partition %s is completed.\n", tp)
		default:
			s.printf("There is no active reassignment of partition %s, but replica set is %s rather than %s.\n",
				tp, cli.JoinIDs(current), cli.JoinIDs(p[tp].replicas))
		}
	}
	now.explainStalls(p, func(reason string) { cli.Warn(s.cmd, "%s", reason) })

	d, err := s.describePlacements(now, p)
	if err != nil {
		return err
	}
	var lines []string
	busy := len(now.moves) > 0
	for _, placed := range p.placements() {
		line, moving := d.status(placed)
		lines, busy = append(lines, line), busy || moving
	}
	s.printf("%s\n", strings.Join(lines, "\n"))
	if busy || o.preserve {
		return nil
	}
	return s.clearThrottles(now, p.topics())
}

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
		s.printf("Successfully cancelled partition %s for: %s\n", plural("reassignment", len(active)), client.Join(client.InOrder(active), ","))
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

func list(s session, _ options, _ plan) error {
	now, err := s.snapshot()
	if err != nil {
		return err
	}
	if len(now.moves) == 0 {
		s.printf("No partition reassignments found.\n")
		return nil
	}
	s.printf("Current partition reassignments:\n")
	for _, tp := range client.InOrder(now.moves) {
		m := now.moves[tp]
		s.printf("%s: replicas: %s.", tp, cli.JoinIDs(m.replicas))
		if len(m.adding) > 0 {
			s.printf(" adding: %s.", cli.JoinIDs(m.adding))
		}
		if len(m.removing) > 0 {
			s.printf(" removing: %s.", cli.JoinIDs(m.removing))
		}
		s.printf("\n")
	}
	now.explainStalls(now.underWay(), func(reason string) { cli.Warn(s.cmd, "%s", reason) })
	return nil
}

// underWay is the plan of the moves that are running.
func (now snapshot) underWay() plan {
	p := plan{}
	for tp, m := range now.moves {
		p[tp] = target{replicas: m.target()}
	}
	return p
}
