package reassign

import (
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
)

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
		s.printf("%s: replicas: %s.", tp, cli.JoinIDs(m.Replicas))
		if len(m.Adding) > 0 {
			s.printf(" adding: %s.", cli.JoinIDs(m.Adding))
		}
		if len(m.Removing) > 0 {
			s.printf(" removing: %s.", cli.JoinIDs(m.Removing))
		}
		s.printf("\n")
	}
	now.explainStalls(now.underWay(), func(reason string) { cli.Warn(s.cmd, "%s", reason) })
	return nil
}
