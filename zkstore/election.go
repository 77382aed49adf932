package zkstore

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Controller is what /controller says.
type Controller struct {
	ID   kafka.BrokerID // NoBroker while the post is vacant.
	Mine bool           // This session created the znode.
}

type controllerJSON struct {
	Version    int             `json:"version"`
	BrokerID   *kafka.BrokerID `json:"brokerid"`
	Timestamp  json.RawMessage `json:"timestamp"`
	KRaftEpoch int32           `json:"kraftControllerEpoch"`
}

// Controller returns who holds /controller.
func (s *Store) Controller() (Controller, error) {
	holder, err := readOne(s, controllerPath, func(node tree.Node) (Controller, error) {
		shape, err := decode[controllerJSON](node)
		if err != nil {
			return Controller{}, err
		}
		if shape.BrokerID == nil {
			return Controller{}, errors.New(`it has no "brokerid"`)
		}
		return Controller{ID: *shape.BrokerID, Mine: node.Stat.EphemeralOwner == s.session.ID()}, nil
	})
	if err != nil {
		return Controller{ID: kafka.NoBroker}, ignoring(ErrNoNode, err)
	}
	return holder, nil
}

// WatchController reports every change to /controller.
func (s *Store) WatchController(changed func()) (cancel func(), err error) {
	return s.watch(controllerPath, tree.WatchData, changed)
}

// Fence is one controller's term. Its methods are the controller's writes:
// each checks, in the same transaction, that /controller_epoch is still at the
// version that the election left, and otherwise gives ErrFenced.
type Fence struct {
	writer
	epoch kafka.ControllerEpoch
	// rosterCheck fails once a broker with a loss has registered since the last Roster.
	rosterCheck []tree.Op
}

// Epoch is the controller epoch of the term.
func (f *Fence) Epoch() kafka.ControllerEpoch { return f.epoch }

// Elect stands for controller. It gives ErrExists if another session holds
// /controller. If this session holds it, a new term starts, so that a broker
// that is named there without acting can always recover.
func (s *Store) Elect(id kafka.BrokerID, now time.Time) (*Fence, error) {
	claim := encode(controllerJSON{Version: 2, BrokerID: &id, Timestamp: quotedMillis(now), KRaftEpoch: -1})
	var fence *Fence
	err := untilNoRace(func() (err error) {
		fence, err = s.claimController(claim)
		return err
	})
	return fence, err
}

func (s *Store) claimController(claim []byte) (*Fence, error) {
	// The epoch is read first, so that any election after it fails the claim.
	last, err := s.lastTerm()
	if err != nil {
		return nil, err
	}
	var ops []tree.Op
	switch node, err := s.get(controllerPath); {
	case errors.Is(err, ErrNoNode):
	case err != nil:
		return nil, err
	case node.Stat.EphemeralOwner == s.session.ID():
		ops = append(ops, tree.Delete(controllerPath, AnyVersion))
	default:
		return nil, atPath(controllerPath, ErrExists)
	}
	epoch := last.epoch + 1
	_, err = s.commit(append(ops,
		tree.Create(controllerPath, claim, tree.Ephemeral),
		tree.Set(controllerEpochPath, strconv.AppendInt(nil, int64(epoch), 10), last.version))...)
	if errors.Is(err, ErrNoNode) {
		return nil, atPath(controllerPath, ErrConflict)
	}
	if err != nil {
		return nil, err
	}
	return &Fence{writer: writer{s, []tree.Op{tree.Check(controllerEpochPath, last.version+1)}}, epoch: epoch}, nil
}

type term struct {
	epoch   kafka.ControllerEpoch
	version Version
}

func (s *Store) lastTerm() (term, error) {
	last, err := readOne(s, controllerEpochPath, parseTerm)
	if !errors.Is(err, ErrNoNode) {
		return last, err
	}
	if err := s.ensure(controllerEpochPath, []byte("0")); err != nil {
		return term{}, err
	}
	return readOne(s, controllerEpochPath, parseTerm)
}

func parseTerm(node tree.Node) (term, error) {
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(node.Data)), 10, 31)
	return term{kafka.ControllerEpoch(epoch), node.Stat.Version}, err
}

// Resign deletes /controller, which starts an election. It gives ErrFenced,
// and deletes nothing, if there has been one already.
func (f *Fence) Resign() error {
	_, err := f.commit(tree.Delete(controllerPath, AnyVersion))
	return ignoring(ErrNoNode, err)
}

// VacateController deletes /controller whoever holds it, which starts an
// election. It is for a znode behind which no controller stands.
func (s *Store) VacateController() error {
	return ignoring(ErrNoNode, s.Raw().Delete(controllerPath, AnyVersion))
}
