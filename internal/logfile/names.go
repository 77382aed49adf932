// Package logfile encodes and decodes the files that lie beside the records in
// a Kafka log directory: indexes, producer snapshots and checkpoints, and the
// names of them all. It does no I/O.
package logfile

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"klamm/kafka"
)

// The files at the top of a log directory.
const (
	Meta            = "meta.properties"
	Lock            = ".lock"
	CleanShutdown   = ".kafka_cleanshutdown"
	Custody         = ".klamm_custody" // Klamm's own. Kafka looks at no file here that it does not know.
	RecoveryPoints  = "recovery-point-offset-checkpoint"
	StartOffsets    = "log-start-offset-checkpoint"
	HighWatermarks  = "replication-offset-checkpoint"
	CleanerProgress = "cleaner-offset-checkpoint"
)

// Checkpoints are the files in which a log directory keeps an offset for each log.
var Checkpoints = [...]string{RecoveryPoints, StartOffsets, HighWatermarks, CleanerProgress}

// Dispensable reports whether starting a checkpoint from 0 loses nothing.
func Dispensable(checkpoint string) bool {
	return checkpoint == HighWatermarks || checkpoint == CleanerProgress
}

// The files that a partition has one of.
const (
	PartitionMetadata = "partition.metadata"
	LeaderEpochs      = "leader-epoch-checkpoint"
)

// Kind is the extension of a file that is named for an offset.
type Kind string

// The kinds of file.
const (
	Log         Kind = ".log"
	OffsetIndex Kind = ".index"
	TimeIndex   Kind = ".timeindex"
	AbortIndex  Kind = ".txnindex"
	Snapshot    Kind = ".snapshot"
)

// Stage is a further extension of a file that is on its way in or out.
type Stage string

// The stages, in the order in which a compacted segment passes them.
const (
	Cleaned Stage = ".cleaned" // Being written; dropped after a crash.
	Swap    Stage = ".swap"    // Complete; replaces the segments that it covers.
	Live    Stage = ""
	Deleted Stage = ".deleted"
)

// Name is the name of a file that is named for an offset.
type Name struct {
	Offset kafka.Offset
	Kind   Kind
	Stage  Stage
}

func (n Name) String() string { return fmt.Sprintf("%020d%s%s", n.Offset, n.Kind, n.Stage) }

// ParseName reads the form that String writes.
func ParseName(name string) (Name, bool) {
	digits, _, _ := strings.Cut(name, ".")
	offset, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || len(digits) != 20 {
		return Name{}, false
	}
	for _, kind := range [...]Kind{Log, OffsetIndex, TimeIndex, AbortIndex, Snapshot} {
		if rest, ok := strings.CutPrefix(name[len(digits):], string(kind)); ok {
			stage := Stage(rest)
			known := stage == Live || stage == Cleaned || stage == Swap || stage == Deleted
			return Name{Offset: kafka.Offset(offset), Kind: kind, Stage: stage}, known
		}
	}
	return Name{}, false
}

// Role is what a partition's folder is for, and the end of its name.
type Role string

// The roles of a folder.
const (
	Current Role = ""
	Future  Role = "-future" // A copy on its way from another log directory.
	Doomed  Role = "-delete"
	Stray   Role = "-stray" // Kept, but not served.
)

// FolderName names a folder that is not the partition's current one.
func FolderName(tp kafka.TopicPartition, role Role, unique [16]byte) string {
	const longestName = 255
	suffix := fmt.Sprintf("-%d.%s%s", tp.Partition, hex.EncodeToString(unique[:]), role)
	return tp.Topic[:min(len(tp.Topic), longestName-len(suffix))] + suffix
}

// ParseFolder reads the name of a partition's folder.
func ParseFolder(name string) (tp kafka.TopicPartition, role Role, ok bool) {
	for _, other := range [...]Role{Future, Doomed, Stray} {
		if dot := strings.LastIndexByte(name, '.'); dot >= 0 && strings.HasSuffix(name, string(other)) {
			name, role = name[:dot], other
			break
		}
	}
	dash := strings.LastIndexByte(name, '-')
	partition, err := strconv.ParseUint(name[dash+1:], 10, 31)
	if dash < 0 || err != nil {
		return tp, role, false
	}
	tp = kafka.TopicPartition{Topic: name[:dash], Partition: kafka.PartitionID(partition)}
	return tp, role, kafka.CheckTopicName(tp.Topic) == nil && tp.String() == name
}
