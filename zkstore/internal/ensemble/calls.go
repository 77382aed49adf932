package ensemble

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"klamm/zkstore/internal/tree"
)

// pipelineDepth is how many requests of one bulk call are in flight. The
// library's calls wait for their reply, so each takes a goroutine.
const pipelineDepth = 64

func pipeline[In, Out any](inputs []In, call func(In) Out) []Out {
	if len(inputs) == 1 {
		return []Out{call(inputs[0])}
	}
	outputs := make([]Out, len(inputs))
	var taken atomic.Int64
	var pool sync.WaitGroup
	for range min(len(inputs), pipelineDepth) {
		pool.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(inputs)); i = taken.Add(1) - 1 {
				outputs[i] = call(inputs[i])
			}
		})
	}
	pool.Wait()
	return outputs
}

// retry repeats a call until a server answers it or the session ends. It does
// not spin: the library holds a call until it has reconnected or tried every server.
func (s *Session) retry(call func() error) error {
	defer s.observe(time.Now())
	for !s.isOver() {
		if err := call(); !unanswered(err) {
			return translate(err)
		}
	}
	return tree.ErrSessionExpired
}

func (s *Session) observe(began time.Time) {
	if s.observer != nil {
		s.observer.Answered(time.Since(began))
	}
}

func unanswered(err error) bool {
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	return slices.ContainsFunc(
		[]error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrClosing, zk.ErrSessionMoved, zk.ErrSessionExpired},
		func(lost error) bool { return errors.Is(err, lost) })
}

var translations = map[error]error{
	zk.ErrNoNode:                  tree.ErrNoNode,
	zk.ErrNodeExists:              tree.ErrExists,
	zk.ErrBadVersion:              tree.ErrConflict,
	zk.ErrNotEmpty:                tree.ErrNotEmpty,
	zk.ErrNoChildrenForEphemerals: tree.ErrEphemeralParent,
	zk.ErrInvalidPath:             tree.ErrBadPath,
	zk.ErrBadArguments:            tree.ErrBadPath,
	zk.ErrNoAuth:                  errors.New("the znode's ACL does not allow it; use the login or the certificate that the brokers have for ZooKeeper"),
	zk.ErrInvalidACL:              errors.New("ZooKeeper has no identity to put in the znode's ACL; it needs an authProvider for the login or the certificate"),
}

func translate(err error) error {
	if ours, ok := translations[err]; ok {
		return ours
	}
	return err
}

// read retries a call on a path below the chroot.
func (s *Session) read(path string, call func(absolute string) error) error {
	if err := tree.CheckPath(path); err != nil {
		return err
	}
	return s.retry(func() error { return call(s.address.absolute(path)) })
}

// Get implements tree.Session.
func (s *Session) Get(paths ...string) []tree.Read {
	return pipeline(paths, func(path string) (read tree.Read) {
		read.Err = s.read(path, func(absolute string) error {
			data, stat, err := s.conn.Get(absolute)
			if err == nil {
				read.Node = tree.Node{Data: data, Stat: statOf(stat)}
			}
			return err
		})
		return read
	})
}

// Children implements tree.Session.
func (s *Session) Children(paths ...string) []tree.Listing {
	return pipeline(paths, func(path string) (listing tree.Listing) {
		listing.Err = s.read(path, func(absolute string) (err error) {
			listing.Names, _, err = s.conn.Children(absolute)
			return err
		})
		slices.Sort(listing.Names)
		return listing
	})
}

// CatchUp implements tree.Session. It holds even if the session then moves, since
// no server takes a client that has seen more than it has itself.
func (s *Session) CatchUp() error {
	return s.retry(func() error {
		_, err := s.conn.Sync("/")
		return err
	})
}

// Commit implements tree.Session.
func (s *Session) Commit(txns ...tree.Txn) []tree.Outcome { return pipeline(txns, s.commit) }

func (s *Session) commit(txn tree.Txn) tree.Outcome {
	if refused := txn.Validate(); refused.Err != nil {
		return refused
	}
	txn = slices.Clone(txn)
	for i := range txn {
		txn[i].Path = s.absoluteFor(txn[i])
	}
	if refused := txn.Validate(); refused.Err != nil { // The chroot adds to the size.
		return refused
	}
	defer s.observe(time.Now())
	for !s.isOver() {
		responses, err := s.conn.Multi(s.requestsOf(txn)...)
		switch {
		case errors.Is(err, zk.ErrNoServer): // It was never sent.
		case unanswered(err):
			return tree.Outcome{Err: s.awaitLostWrite(), Failed: tree.NoOp}
		default:
			return s.outcomeOf(responses, err)
		}
	}
	return tree.Outcome{Err: tree.ErrSessionExpired, Failed: tree.NoOp}
}

func (s *Session) absoluteFor(op tree.Op) string {
	if op.Mode&tree.Sequential != 0 { // The path is only a prefix, so "/" is not the root.
		return s.address.Chroot + op.Path
	}
	return s.address.absolute(op.Path)
}

// awaitLostWrite waits until reads show the fate of a write that got no reply.
// The session may have moved to a server that lags.
func (s *Session) awaitLostWrite() error {
	if err := s.CatchUp(); err != nil {
		return err
	}
	return tree.ErrOutcomeUnknown
}

func (s *Session) requestsOf(txn tree.Txn) []any {
	requests := make([]any, len(txn))
	for i, op := range txn {
		switch op.Kind {
		case tree.OpCheck:
			requests[i] = &zk.CheckVersionRequest{Path: op.Path, Version: int32(op.Version)}
		case tree.OpCreate:
			requests[i] = &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: s.security.aclFor(s.address.relative(op.Path)), Flags: int32(op.Mode)}
		case tree.OpSet:
			requests[i] = &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: int32(op.Version)}
		case tree.OpDelete:
			requests[i] = &zk.DeleteRequest{Path: op.Path, Version: int32(op.Version)}
		}
	}
	return requests
}

func (s *Session) outcomeOf(responses []zk.MultiResponse, err error) tree.Outcome {
	if err != nil {
		failed := slices.IndexFunc(responses, func(response zk.MultiResponse) bool { return response.Error != nil })
		return tree.Outcome{Err: translate(err), Failed: failed}
	}
	results := make([]tree.Result, len(responses))
	for i, response := range responses {
		if response.String != "" {
			results[i].Path = s.address.relative(response.String)
		}
		if response.Stat != nil {
			results[i].Stat = statOf(response.Stat)
		}
	}
	return tree.Outcome{Results: results}
}

func statOf(stat *zk.Stat) tree.Stat {
	return tree.Stat{
		Czxid: tree.Zxid(stat.Czxid), Mzxid: tree.Zxid(stat.Mzxid), Pzxid: tree.Zxid(stat.Pzxid),
		Ctime: stat.Ctime, Mtime: stat.Mtime,
		Version: tree.Version(stat.Version), Cversion: stat.Cversion, Aversion: stat.Aversion,
		EphemeralOwner: tree.SessionID(stat.EphemeralOwner), NumChildren: stat.NumChildren,
	}
}
