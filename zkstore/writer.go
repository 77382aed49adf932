package zkstore

import (
	"errors"
	"slices"

	"klamm/zkstore/internal/tree"
)

// A multi of this size costs ZooKeeper little more than one write, and stays
// far below its limit even under a long chroot.
const (
	maxBatchOps   = 128
	maxBatchBytes = 256 << 10
)

// writer makes writes, each under the fence if it has one.
type writer struct {
	store *Store
	fence []tree.Op // The checks that open every transaction. That of the term is the first.
}

// opResult is what became of one operation of a bulk write.
type opResult struct {
	stat tree.Stat
	err  error
}

// commit applies one transaction.
func (w writer) commit(ops ...tree.Op) ([]tree.Result, error) {
	txn := slices.Concat(w.fence, ops)
	outcome := w.store.commitAll([]tree.Txn{txn})[0]
	if err := w.refusal(outcome); err != nil {
		return nil, err
	}
	if outcome.Err != nil {
		return nil, errorOf(txn, outcome)
	}
	return outcome.Results[len(w.fence):], nil
}

// refusal returns nil unless a check of the fence has failed.
func (w writer) refusal(outcome tree.Outcome) error {
	changed := errors.Is(outcome.Err, ErrConflict) || errors.Is(outcome.Err, ErrNoNode)
	switch {
	case !changed || outcome.Failed == tree.NoOp || outcome.Failed >= len(w.fence):
		return nil
	case outcome.Failed == 0:
		return ErrFenced
	}
	return atPath(w.fence[outcome.Failed].Path, ErrConflict)
}

// commitEach applies operations that do not depend on one another, many to a
// multi. A multi fails as a whole, so the operations of one that failed are
// then sent singly, and each gets its own result. The error is for what ends
// them all, a failed check or a lost session; some may have been applied by then.
func (w writer) commitEach(ops []tree.Op) ([]opResult, error) {
	results := make([]opResult, len(ops))
	for pending := batches(ops); len(pending) > 0; {
		txns := mapSlice(pending, func(b batch) tree.Txn { return slices.Concat(w.fence, ops[b.from:b.to]) })
		var singles []batch
		for i, outcome := range w.store.commitAll(txns) {
			switch b := pending[i]; {
			case outcome.Err == nil:
				for j, result := range outcome.Results[len(w.fence):] {
					results[b.from+j].stat = result.Stat
				}
			case w.refusal(outcome) != nil:
				return nil, w.refusal(outcome)
			case errors.Is(outcome.Err, ErrSessionExpired):
				return nil, outcome.Err
			case b.to-b.from == 1:
				results[b.from].err = errorOf(txns[i], outcome)
			default:
				singles = append(singles, b.split()...)
			}
		}
		pending = singles
	}
	return results, nil
}

// commitIgnoring is commitEach for operations that may fail with one expected error.
func (w writer) commitIgnoring(expected error, ops []tree.Op) error {
	results, err := w.commitEach(ops)
	if err != nil {
		return err
	}
	for _, result := range results {
		if err := ignoring(expected, result.err); err != nil {
			return err
		}
	}
	return nil
}

// batch is the range of operations that share a multi.
type batch struct{ from, to int }

func batches(ops []tree.Op) []batch {
	var all []batch
	size := 0
	for i, op := range ops {
		if len(all) == 0 || i-all[len(all)-1].from == maxBatchOps || size+op.Size() > maxBatchBytes {
			all, size = append(all, batch{from: i}), 0
		}
		all[len(all)-1].to = i + 1
		size += op.Size()
	}
	return all
}

func (b batch) split() []batch {
	var singles []batch
	for i := b.from; i < b.to; i++ {
		singles = append(singles, batch{i, i + 1})
	}
	return singles
}

// deleteEach deletes those of the childless znodes that exist.
func (w writer) deleteEach(paths []string) error {
	deletes := mapSlice(paths, func(path string) tree.Op { return tree.Delete(path, AnyVersion) })
	return w.commitIgnoring(ErrNoNode, deletes)
}

// deleteTrees deletes the znodes and all below them, a level at a time from the bottom.
func (w writer) deleteTrees(paths []string) error {
	var existing, below []string
	for i, listing := range w.store.session.Children(paths...) {
		if errors.Is(listing.Err, ErrNoNode) {
			continue
		}
		if listing.Err != nil {
			return atPath(paths[i], listing.Err)
		}
		existing = append(existing, paths[i])
		for _, name := range listing.Names {
			below = append(below, tree.Join(paths[i], name))
		}
	}
	if len(below) > 0 {
		if err := w.deleteTrees(below); err != nil {
			return err
		}
	}
	return w.deleteEach(existing)
}
