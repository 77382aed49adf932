package zkstore

import (
	"bytes"
	"errors"
	"slices"

	"klamm/zkstore/internal/tree"
)

// maxAttempts bounds how often a write is repeated, after lost replies or
// after losing a race with another writer.
const maxAttempts = 10

// commit applies one transaction. Its error names the znode at fault.
func (s *Store) commit(ops ...tree.Op) ([]tree.Result, error) {
	return writer{store: s}.commit(ops...)
}

func errorOf(txn tree.Txn, outcome tree.Outcome) error {
	if outcome.Failed == tree.NoOp {
		return atPath(txn[len(txn)-1].Path, outcome.Err)
	}
	return atPath(txn[outcome.Failed].Path, outcome.Err)
}

// ensure creates a persistent znode unless it exists.
func (s *Store) ensure(path string, data []byte) error {
	_, err := s.commit(tree.Create(path, data, tree.Persistent))
	return ignoring(ErrExists, err)
}

// ensureEach creates those znodes that are missing, in order and with null data.
func (s *Store) ensureEach(paths []string) error {
	for i, read := range s.session.Get(paths...) {
		if read.Err == nil {
			continue
		}
		if err := s.ensure(paths[i], nil); err != nil {
			return err
		}
	}
	return nil
}

// lostRace reports whether a transaction failed because the znode of its first
// operation has changed, come or gone since it was read.
func lostRace(txn tree.Txn, outcome tree.Outcome) bool {
	gone := txn[0].Kind != tree.OpCreate && errors.Is(outcome.Err, ErrNoNode)
	return outcome.Failed == 0 && (gone || errors.Is(outcome.Err, ErrConflict) || errors.Is(outcome.Err, ErrExists))
}

// commitAll applies independent transactions, and settles those whose reply was lost.
func (s *Store) commitAll(txns []tree.Txn) []tree.Outcome {
	outcomes := s.session.Commit(txns...)
	for i, txn := range txns {
		for attempt := 1; attempt < maxAttempts && errors.Is(outcomes[i].Err, ErrOutcomeUnknown); attempt++ {
			outcomes[i] = s.settle(txn)
		}
	}
	return outcomes
}

// settle reads back a transaction whose reply was lost, and sends it again
// unless its effects are there. That cannot apply it twice if it has a create
// or a conditional set, which would fail the second time. The others (a notice,
// a step of a counter) are harmless to repeat.
func (s *Store) settle(txn tree.Txn) tree.Outcome {
	reads := s.session.Get(mapSlice(txn, func(op tree.Op) string { return op.Path })...)
	results := make([]tree.Result, len(txn))
	seen, missing := 0, 0
	for i, op := range txn {
		if !leavesEvidence(txn, i) {
			continue
		}
		if err := ignoring(ErrNoNode, reads[i].Err); err != nil {
			return tree.Outcome{Err: err, Failed: tree.NoOp}
		}
		switch {
		case s.shows(op, reads[i]):
			results[i] = tree.Result{Path: op.Path, Stat: reads[i].Stat}
			seen++
		case op.Kind == tree.OpDelete && op.Version != AnyVersion:
			// This may be a successor at the same version, which nobody has read yet.
			return tree.Outcome{Err: ErrConflict, Failed: i}
		default:
			missing++
		}
	}
	if seen > 0 && missing == 0 {
		return tree.Outcome{Results: results}
	}
	return s.session.Commit(txn)[0]
}

// leavesEvidence reports whether a read can tell that txn[i] was applied.
func leavesEvidence(txn tree.Txn, i int) bool {
	op := txn[i]
	overwritten := slices.ContainsFunc(txn[i+1:], func(later tree.Op) bool { return later.Path == op.Path })
	unconditionalSet := op.Kind == tree.OpSet && op.Version == AnyVersion
	return !overwritten && !unconditionalSet && op.Kind != tree.OpCheck && op.Mode&tree.Sequential == 0
}

// shows reports whether a znode is as op would have left it.
func (s *Store) shows(op tree.Op, read tree.Read) bool {
	if op.Kind == tree.OpDelete {
		return read.Err != nil
	}
	if read.Err != nil || !bytes.Equal(read.Data, op.Data) {
		return false
	}
	owner := read.Stat.EphemeralOwner
	if owner != 0 && owner != s.session.ID() {
		return false
	}
	if op.Kind == tree.OpSet {
		return read.Stat.Version == op.Version+1
	}
	return (owner != 0) == (op.Mode&tree.Ephemeral != 0)
}

// untilNoRace repeats a read and its conditional write while other writers get in between.
func untilNoRace(readAndWrite func() error) error {
	var err error
	for range maxAttempts {
		if err = readAndWrite(); !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}
