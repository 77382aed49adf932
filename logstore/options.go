package logstore

import (
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
)

// Options are what a Store is opened with. Only Identity and Settings are needed.
type Options struct {
	// Identity is written to new directories, and must agree with the others'.
	Identity Identity
	Logger   *zap.Logger      // Nil logs nothing.
	Now      func() time.Time // Nil means time.Now.
	// Parallelism is how many logs are loaded or closed at once. With 1 the store
	// starts no goroutine outside Run.
	Parallelism int
	// Config gives the settings that hold for all logs, until Retune. Nil means the
	// defaults.
	Config *config.Broker
	// Settings is asked when a log is loaded or created, and by Reconfigure.
	Settings func(topic string) *config.Topic
	// ReplicaIsAway reports whether another replica of a partition may be behind.
	// Compaction then drops no tombstone and no transaction marker.
	ReplicaIsAway func(kafka.TopicPartition) bool

	// Maintain or Run calls these, with no lock held. They must not block.

	// OnOffline says that a directory has failed, for the life of the process.
	OnOffline func(dir string, partitions []kafka.TopicPartition)
	// OnFull says that a directory's free space fell below the reserve, or is back.
	OnFull func(dir string, partitions []kafka.TopicPartition, full bool)
	// OnDamage says that a log has found damage; see Log.Damaged.
	OnDamage func(kafka.TopicPartition)

	// maxOpenFiles is how many segment files stay open. The default is half the
	// process's limit.
	maxOpenFiles int
}
