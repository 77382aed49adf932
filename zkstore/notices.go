package zkstore

import (
	"strconv"
	"strings"
	"time"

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
