package zkstore

import (
	"errors"
	"strconv"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

const lossesPath = "/klamm/losses"

// Loss is a broker's word that its logs may hold less than they did, as after a
// power cut. The znode's presence is the message. Java brokers never read it.
type Loss struct {
	Broker   kafka.BrokerID
	Declared Zxid
	Version  Version
}

type lossJSON struct {
	Version int `json:"version"`
}

func lossPath(id kafka.BrokerID) string { return tree.Join(lossesPath, strconv.Itoa(int(id))) }

// DeclareLoss creates a broker's notice, or renews it so that a controller which
// has read the old one cannot delete it.
func (s *Store) DeclareLoss(id kafka.BrokerID) error {
	if err := s.ensureEach(tree.Lineage(lossesPath)); err != nil {
		return err
	}
	path, data := lossPath(id), encode(lossJSON{Version: 1})
	return untilNoRace(func() error {
		_, err := s.commit(tree.Set(path, data, AnyVersion))
		if errors.Is(err, ErrNoNode) {
			_, err = s.commit(tree.Create(path, data, tree.Persistent))
		}
		if errors.Is(err, ErrExists) {
			return atPath(path, ErrConflict)
		}
		return err
	})
}

func (s *Store) losses() (found []Loss, skipped []*BadNodeError, err error) {
	names, err := s.list(lossesPath)
	if err != nil {
		return nil, nil, err
	}
	pathOf := func(name string) string { return tree.Join(lossesPath, name) }
	skipped, err = readEach(s, names, pathOf, func(name string, node tree.Node) error {
		id, err := parseBrokerName(name)
		if err == nil {
			found = append(found, Loss{Broker: id, Declared: node.Stat.Mzxid, Version: node.Stat.Version})
		}
		return err
	})
	return found, skipped, err
}

// Roster is what a controller knows of the brokers.
type Roster struct {
	Live    []Registration
	Losses  []Loss
	Skipped []*BadNodeError
}

// Roster reads the registrations, and then the notices: a broker declares a loss
// before it registers, so none is missed.
//
// Once a broker with a notice has registered since the call, writes of partition
// states give ErrConflict. They would name it on the strength of the log that it
// used to have, and a successor would take them for decisions made after its return.
func (f *Fence) Roster() (Roster, error) {
	if err := f.store.ensureEach(tree.Lineage(lossesPath)); err != nil {
		return Roster{}, err
	}
	folder, err := f.store.get(lossesPath)
	if err != nil {
		return Roster{}, err
	}
	live, badBrokers, err := f.store.Brokers()
	if err != nil {
		return Roster{}, err
	}
	losses, badLosses, err := f.store.losses()
	if err != nil {
		return Roster{}, err
	}
	f.rosterCheck = []tree.Op{tree.Check(lossesPath, folder.Stat.Version)}
	return Roster{live, losses, append(badBrokers, badLosses...)}, nil
}

// DeleteLoss deletes a notice. It gives ErrConflict if that may have been renewed
// since it was read.
func (f *Fence) DeleteLoss(loss Loss) error {
	_, err := f.commit(tree.Delete(lossPath(loss.Broker), loss.Version))
	return ignoring(ErrNoNode, err)
}
