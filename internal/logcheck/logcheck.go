// Package logcheck looks for faults in log directories, for `klamm check`. It
// only reads, so it may run beside a broker, and it foretells what logstore would
// make of each fault at a start.
package logcheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// Problem is something wrong in a log directory.
type Problem struct {
	Path    string
	Message string
	// Harmless is set if a broker starts and serves all its data in spite of it.
	Harmless bool
}

func (p Problem) String() string { return p.Path + ": " + p.Message }

// Inspection is what Inspect found.
type Inspection struct {
	Identity       logfile.Identity
	Logs, Segments int
	Bytes          int64
	Problems       []Problem
}

// Inspect reads every batch and index in the directories and lists all problems.
// It changes nothing and takes no lock. Beside a running broker it may therefore
// see files vanish, and appends that look like torn tails. It stops early if ctx ends.
func Inspect(ctx context.Context, fsys vfs.FS, paths []string) Inspection {
	in := inspector{fs: fsys, stopped: ctx.Err, homes: map[kafka.TopicPartition]string{}}
	in.Identity.BrokerID = kafka.NoBroker
	for _, path := range paths {
		in.directory(path)
	}
	return in.Inspection
}

// Identify is an Inspect that reads only whose the directories are.
func Identify(fsys vfs.FS, paths []string) Inspection {
	in := inspector{fs: fsys}
	in.Identity.BrokerID = kafka.NoBroker
	for _, path := range paths {
		in.meta(filepath.Join(path, logfile.Meta))
	}
	return in.Inspection
}

type inspector struct {
	Inspection

	fs      vfs.FS
	stopped func() error
	homes   map[kafka.TopicPartition]string
}

func (in *inspector) fault(path, format string, args ...any) {
	in.Problems = append(in.Problems, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (in *inspector) blemish(path, format string, args ...any) {
	in.Problems = append(in.Problems, Problem{Path: path, Message: fmt.Sprintf(format, args...), Harmless: true})
}

// unreadable is no fault if the file shrank or went during the read. A running
// broker does that: Kafka trims the indexes of each segment that it rolls.
func (in *inspector) unreadable(path string, err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		in.blemish(path, "changed while it was read")
	} else {
		in.fault(path, "cannot be read: %v", err)
	}
}

// read returns a file's content, and reports any error but its absence.
func (in *inspector) read(path string) ([]byte, bool) {
	content, err := vfs.ReadFile(in.fs, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		in.unreadable(path, err)
	}
	return content, err == nil
}

func (in *inspector) directory(path string) {
	entries, err := in.fs.List(path)
	if errors.Is(err, fs.ErrNotExist) {
		in.blemish(path, "does not exist; the broker will create it")
		return
	} else if err != nil {
		in.unreadable(path, err)
		return
	}
	in.meta(filepath.Join(path, logfile.Meta))
	trusted := in.checkpoints(path)
	_, clean := in.read(filepath.Join(path, logfile.CleanShutdown))
	for _, entry := range entries {
		folder := filepath.Join(path, entry.Name)
		switch tp, role, ok := logfile.ParseFolder(entry.Name); {
		case !entry.IsDir || ok && role != logfile.Current:
		case !ok:
			in.blemish(folder, "is not named for a partition; Klamm ignores it, and Kafka may refuse to start")
		default:
			if home, twice := in.homes[tp]; twice {
				in.fault(folder, "%v is also in %s; remove the copy that is out of date", tp, home)
			}
			in.homes[tp] = path
			in.log(folder, trusted.RecoveryPoint(tp, clean))
		}
	}
}

func (in *inspector) meta(path string) {
	text, ok := in.read(path)
	if !ok {
		return
	}
	_, identity, err := logfile.DecodeMeta(text)
	if err == nil {
		err = in.Identity.Merge(identity)
	}
	if err != nil {
		in.fault(path, "%v", err)
	}
}

// checkpoints returns the recovery points.
func (in *inspector) checkpoints(dir string) (trusted logfile.Offsets) {
	for _, name := range logfile.Checkpoints {
		path := filepath.Join(dir, name)
		text, _ := in.read(path)
		switch offsets, err := logfile.DecodeOffsets(text); {
		case err != nil && logfile.Dispensable(name):
			in.blemish(path, "is malformed, and will be ignored: %v", err)
		case err != nil:
			in.fault(path, "is malformed: %v", err)
		case name == logfile.RecoveryPoints:
			trusted = offsets
		}
	}
	return trusted
}

func (in *inspector) log(folder string, trusted kafka.Offset) {
	in.Logs++
	entries, err := in.fs.List(folder)
	if err != nil {
		in.unreadable(folder, err)
		return
	}
	var end kafka.Offset
	before := len(in.Problems)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name)
		switch name, ok := logfile.ParseName(entry.Name); {
		case in.stopped() != nil:
			return
		case entry.IsDir:
		case !ok:
			in.metadata(path, trusted)
		case name.Stage == logfile.Live && name.Kind == logfile.Log:
			end = in.segment(path, name.Offset, end, trusted)
		case name.Stage == logfile.Live && name.Kind == logfile.Snapshot:
			if content, ok := in.read(path); ok {
				if _, err := logfile.DecodeSnapshot(content); err != nil {
					in.blemish(path, "%v; the broker will do without it", err)
				}
			}
		}
	}
	if end < trusted && trusted != logfile.Everything && len(in.Problems) == before {
		in.fault(folder, "ends at offset %d, but was synced up to %d; files were removed or cut", end, trusted)
	}
}

func (in *inspector) metadata(path string, trusted kafka.Offset) {
	switch filepath.Base(path) {
	case logfile.PartitionMetadata:
		text, _ := in.read(path)
		if _, err := logfile.DecodeTopicID(text); err != nil && len(text) > 0 && trusted > 0 {
			in.fault(path, "is malformed: %v", err)
		}
	case logfile.LeaderEpochs:
		text, _ := in.read(path)
		if _, err := logfile.DecodeEpochs(text); err != nil {
			in.blemish(path, "is malformed, and will be rebuilt: %v", err)
		}
	}
}

// segment checks one segment, and returns the offset at which it ends.
func (in *inspector) segment(path string, base, previousEnd, trusted kafka.Offset) kafka.Offset {
	in.Segments++
	if base < previousEnd {
		in.fault(path, "overlaps the segment before it, which ends at offset %d", previousEnd)
	}
	info, err := in.fs.Stat(path)
	var file vfs.File
	if err == nil {
		file, err = in.fs.Open(path, vfs.ReadOnly)
	}
	if err != nil {
		in.unreadable(path, err)
		return base
	}
	defer func() { _ = file.Close() }()
	in.Bytes += info.Size

	indexes := in.indexes(path, base, base < trusted && info.Size > 0)
	end, scan := base, record.Scan(file, 0, info.Size, record.Bulk)
	for in.stopped() == nil && scan.Next() {
		if scan.Last < end || !logfile.Reaches(base, scan.Last) {
			scan.Reject(fmt.Errorf("the batch ends at offset %d, which is out of order", scan.Last))
		} else if scan.Batch() != nil {
			indexes.pass(scan)
			end = scan.Last + 1
		}
	}
	err = scan.Close()
	switch _, bad := errors.AsType[*record.BadBatch](err); {
	case bad && end >= trusted:
		in.blemish(path, "has a torn tail from offset %d, which the broker will cut: %v", end, err)
	case bad:
		in.fault(path, "is damaged from offset %d: %v", end, err)
	case err != nil:
		in.unreadable(path, err)
	case in.stopped() == nil:
		indexes.report(in, trusted)
	}
	return end
}
