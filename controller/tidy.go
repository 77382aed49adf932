package controller

import (
	"errors"
	"maps"
	"slices"
	"time"

	"klamm/zkstore"
)

// tidy deletes the znodes that have served their purpose.
func (t *term) tidy(now time.Time) error {
	if err := t.retryIfFailed(now, brokerZnodes, t.deleteSettledLosses(now)); err != nil {
		return err
	}
	if t.election != nil {
		err := t.fence.DeletePreferredElection(*t.election)
		t.election = nil
		if err := t.retryIfFailed(now, electionZnode, err); err != nil {
			return err
		}
	}
	orphans := slices.DeleteFunc(slices.Sorted(maps.Keys(t.noted)), t.view.HasTopic)
	if len(orphans) == 0 {
		return nil
	}
	for _, name := range orphans {
		delete(t.noted, name)
	}
	return t.retryIfFailed(now, moveNotes, t.fence.DeleteMoveNotes(orphans))
}

func (t *term) deleteSettledLosses(now time.Time) error {
	var standing []zkstore.Loss
	for _, loss := range t.losses {
		if !t.view.LossSettled(loss.Broker) {
			standing = append(standing, loss)
		} else if err := t.fence.DeleteLoss(loss); errors.Is(err, zkstore.ErrConflict) {
			standing = append(standing, loss)
			t.later(now, mark{kind: brokerZnodes})
		} else if err != nil {
			return err
		}
	}
	if len(standing) < len(t.losses) {
		t.setLosses(standing)
	}
	return nil
}
