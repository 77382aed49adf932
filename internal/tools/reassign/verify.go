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
		switch current := now.assignment(tp).Replicas; {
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
