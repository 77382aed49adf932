package zkstore

import (
	"errors"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

var logDirEvents = noticeBoard{logDirEventsPath, "log_dir_event_"}

type logDirEventJSON struct {
	Version int             `json:"version"`
	Broker  *kafka.BrokerID `json:"broker"`
	Event   int             `json:"event"`
}

// ReportLogDirFailure tells the controller that one of a broker's disks has failed.
func (s *Store) ReportLogDirFailure(broker kafka.BrokerID) error {
	const failure = 1
	_, err := s.commit(logDirEvents.post(encode(logDirEventJSON{Version: 1, Broker: &broker, Event: failure})))
	return err
}

// LogDirFailures returns the brokers that have reported a failed disk.
func (s *Store) LogDirFailures() (Notices[kafka.BrokerID], error) {
	return readNotices(s, logDirEvents, NoSequence, func(node tree.Node) ([]kafka.BrokerID, error) {
		shape, err := decode[logDirEventJSON](node)
		if err != nil {
			return nil, err
		}
		if shape.Broker == nil {
			return nil, errors.New(`it has no "broker"`)
		}
		return []kafka.BrokerID{*shape.Broker}, nil
	})
}

// WatchLogDirFailures reports disk notices that come or go.
func (s *Store) WatchLogDirFailures(changed func()) (cancel func(), err error) {
	return s.watch(logDirEventsPath, tree.WatchChildren, changed)
}

// DeleteLogDirFailures deletes the disk notices up to and including one.
func (f *Fence) DeleteLogDirFailures(through Sequence) error {
	return f.deleteNotices(logDirEvents, through)
}
