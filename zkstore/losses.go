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
	if err := s.ensureEach([]string{klammPath, lossesPath}); err != nil {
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

// Losses reads the notices that stand.
func (s *Store) Losses() (found []Loss, skipped []*BadNodeError, err error) {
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

// DeleteLoss deletes a notice. It gives ErrConflict if that may have been renewed
// since it was read.
func (f *Fence) DeleteLoss(loss Loss) error {
	_, err := f.commit(tree.Delete(lossPath(loss.Broker), loss.Version))
	return ignoring(ErrNoNode, err)
}
