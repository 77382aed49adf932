package tree

import (
	"fmt"
	"strings"
)

// OpKind is what an operation does.
type OpKind int

// The operations of a transaction.
const (
	OpCheck OpKind = iota
	OpCreate
	OpSet
	OpDelete
)

// Mode says what kind of node to create. The values are ZooKeeper's flags.
type Mode int32

// Ephemeral and Sequential can be combined.
const (
	Persistent Mode = 0
	Ephemeral  Mode = 1 // Deleted when the creator's session ends.
	Sequential Mode = 2 // A rising number of ten digits is added to the name.
)

// Op is one step of a transaction.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte
	Version Version
	Mode    Mode
}

// Check fails its transaction unless the node exists at the version.
func Check(path string, version Version) Op { return Op{Kind: OpCheck, Path: path, Version: version} }

// Create makes a node under an existing parent.
func Create(path string, data []byte, mode Mode) Op {
	return Op{Kind: OpCreate, Path: path, Data: data, Mode: mode}
}

// Set replaces the data of a node that is at the version.
func Set(path string, data []byte, version Version) Op {
	return Op{Kind: OpSet, Path: path, Data: data, Version: version}
}

// Delete removes a childless node that is at the version.
func Delete(path string, version Version) Op { return Op{Kind: OpDelete, Path: path, Version: version} }

// opOverhead covers an operation's header, lengths, flags and ACL on the wire.
const opOverhead = 64

// Size is an upper bound on the operation's bytes on the wire.
func (op Op) Size() int { return opOverhead + len(op.Path) + len(op.Data) }

// Txn is a list of operations that succeed or fail together.
type Txn []Op

// MaxTxnBytes keeps a transaction under ZooKeeper's default jute.maxbuffer.
// The server answers a larger one by dropping the connection.
const MaxTxnBytes = 1<<20 - 1024

// Validate refuses what no back end may be asked to do.
func (txn Txn) Validate() Outcome {
	size := 0
	for i, op := range txn {
		path := op.Path
		if op.Mode&Sequential != 0 {
			path += "0"
		}
		if err := CheckPath(path); err != nil {
			return Outcome{Err: err, Failed: i}
		}
		if size += op.Size(); size > MaxTxnBytes {
			return Outcome{Err: ErrTooLarge, Failed: i}
		}
	}
	return Outcome{}
}

// Result is what one operation of a successful transaction gave.
type Result struct {
	Path string // Of a created node.
	Stat Stat   // After a set.
}

// Outcome is the result of one transaction.
type Outcome struct {
	Results []Result // One for each operation, unless Err is set.
	Err     error
	Failed  int // The operation that Err is about, or NoOp.
}

// NoOp marks an error that no single operation caused.
const NoOp = -1

// CheckPath applies ZooKeeper's rules for a path.
func CheckPath(path string) error {
	if path == "/" {
		return nil
	}
	rest, absolute := strings.CutPrefix(path, "/")
	if !absolute {
		return fmt.Errorf("%w: it must start with /", ErrBadPath)
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name == "" || name == "." || name == ".." {
			return fmt.Errorf("%w: a node cannot be named %q", ErrBadPath, name)
		}
	}
	if strings.ContainsFunc(path, illegalInPath) {
		return fmt.Errorf("%w: it has a character that ZooKeeper forbids", ErrBadPath)
	}
	return nil
}

func illegalInPath(r rune) bool {
	return r <= 0x1f || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
}

// Join gives the path of a node's child.
func Join(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// Split gives the parent's path and the node's own name.
func Split(path string) (parent, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 1)], path[slash+1:]
}

// Lineage lists the paths from the root's child down to path itself.
func Lineage(path string) []string {
	if path == "/" {
		return nil
	}
	parent, _ := Split(path)
	return append(Lineage(parent), path)
}
