package zkstore

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Sequence is the number that ZooKeeper gives a notice. Later ones are higher.
type Sequence int64

// NoSequence comes before every notice.
const NoSequence Sequence = -1

// Notices is what a folder of sequential znodes held.
type Notices[Item any] struct {
	Items   []Item // Oldest first. An item may repeat.
	Skipped []*BadNodeError
	Last    Sequence // Of the newest notice seen so far, parsed or not.
}

// noticeBoard is a folder of sequential znodes.
type noticeBoard struct{ folder, prefix string }

var (
	isrChanges   = noticeBoard{isrChangesPath, "isr_change_"}
	logDirEvents = noticeBoard{logDirEventsPath, "log_dir_event_"}
)

func (b noticeBoard) post(data []byte) tree.Op {
	return tree.Create(tree.Join(b.folder, b.prefix), data, tree.Sequential)
}

type notice struct {
	path     string
	sequence Sequence
}

func (n notice) znode() string { return n.path }

// listNotices gives the notices after a sequence number, oldest first: the
// numbers are padded, so names sort that way. Other children are not notices.
func (s *Store) listNotices(board noticeBoard, after Sequence) ([]notice, error) {
	names, err := s.list(board.folder)
	var notices []notice
	for _, name := range names {
		digits, prefixed := strings.CutPrefix(name, board.prefix)
		if number, err := strconv.ParseInt(digits, 10, 64); prefixed && err == nil && Sequence(number) > after {
			notices = append(notices, notice{tree.Join(board.folder, name), Sequence(number)})
		}
	}
	return notices, err
}

func readNotices[Item any](
	s *Store, board noticeBoard, after Sequence, parse func(tree.Node) ([]Item, error),
) (Notices[Item], error) {
	read := Notices[Item]{Last: after}
	posted, err := s.listNotices(board, after)
	if err != nil {
		return read, err
	}
	read.Skipped, err = readEach(s, posted, notice.znode, func(n notice, node tree.Node) error {
		items, err := parse(node)
		read.Items, read.Last = append(read.Items, items...), n.sequence
		return err
	})
	if err != nil {
		return Notices[Item]{Last: after}, err
	}
	return read, nil
}

func (s *Store) purgeNotices(board noticeBoard, before time.Time) error {
	posted, err := s.listNotices(board, NoSequence)
	if err != nil {
		return err
	}
	var old []string
	_, err = readEach(s, posted, notice.znode, func(n notice, node tree.Node) error {
		if node.Stat.Ctime < before.UnixMilli() {
			old = append(old, n.path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return writer{store: s}.deleteEach(old)
}

func (f *Fence) deleteNotices(board noticeBoard, through Sequence) error {
	posted, err := f.store.listNotices(board, NoSequence)
	if err != nil {
		return err
	}
	var handled []string
	for _, n := range posted {
		if n.sequence <= through {
			handled = append(handled, n.path)
		}
	}
	return f.deleteEach(handled)
}

// ISRChanges returns the partitions whose state a leader wrote by itself, as
// Java brokers do below inter.broker.protocol.version 2.7.
func (s *Store) ISRChanges() (Notices[kafka.TopicPartition], error) {
	return readNotices(s, isrChanges, NoSequence, parsePartitionList)
}

// WatchISRChanges reports ISR notices that come or go.
func (s *Store) WatchISRChanges(changed func()) (cancel func(), err error) {
	return s.watch(isrChangesPath, tree.WatchChildren, changed)
}

// DeleteISRChanges deletes the ISR notices up to and including one.
func (f *Fence) DeleteISRChanges(through Sequence) error { return f.deleteNotices(isrChanges, through) }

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
