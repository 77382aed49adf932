package logstore

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/kafka"
)

// Options are what a Store is opened with. Only Identity and Settings are needed.
type Options struct {
	Identity Identity
	Logger   *zap.Logger
	Now      func() time.Time
	// Parallelism is how many logs are loaded or closed at once. With 1 the store
	// starts no goroutine outside Run.
	Parallelism int
	// MaxOpenFiles is how many segment files stay open. The default is half the
	// process's limit.
	MaxOpenFiles int
	// Settings is asked when a log is loaded or created, and by Reconfigure.
	Settings func(topic string) *config.Topic
	Tuning   Tuning
	// ReplicaIsAway reports whether another replica of a partition may be behind.
	// Compaction then drops no tombstone and no transaction marker.
	ReplicaIsAway func(kafka.TopicPartition) bool

	// Maintain or Run calls these, with no lock held. They must not block.

	// OnOffline says that a directory has failed, for the life of the process.
	OnOffline func(dir string, partitions []kafka.TopicPartition)
	// OnFull says that a directory's free space fell below the reserve, or is back.
	OnFull func(dir string, partitions []kafka.TopicPartition, full bool)
	// OnDamage says that a log has found damage; see Log.Damage.
	OnDamage func(kafka.TopicPartition)
}

// Tuning holds the broker-wide settings of the store, which Retune changes while
// it runs. A zero field means the default.
type Tuning struct {
	HighWatermarkCheckpointInterval time.Duration // The cleaner's checkpoint keeps the same pace.
	RecoveryPointCheckpointInterval time.Duration
	StartOffsetCheckpointInterval   time.Duration
	RetentionCheckInterval          time.Duration
	ProducerExpiry                  time.Duration
	ProducerExpiryInterval          time.Duration
	CleanerDisabled                 bool
	CleanerBackoff                  time.Duration
	CleanerBufferBytes              int64
	CleanerBytesPerSecond           float64 // By default there is no limit.
	MoveBytesPerSecond              float64 // By default there is no limit.
	// ReserveBytes is the free space below which a directory takes no records. The
	// default is 256 MiB, or a twentieth of a smaller disk. Negative means none.
	ReserveBytes int64
}

func (t Tuning) withDefaults() *Tuning {
	t.HighWatermarkCheckpointInterval = cmp.Or(t.HighWatermarkCheckpointInterval, 5*time.Second)
	t.RecoveryPointCheckpointInterval = cmp.Or(t.RecoveryPointCheckpointInterval, time.Minute)
	t.StartOffsetCheckpointInterval = cmp.Or(t.StartOffsetCheckpointInterval, time.Minute)
	t.RetentionCheckInterval = cmp.Or(t.RetentionCheckInterval, 5*time.Minute)
	t.ProducerExpiry = cmp.Or(t.ProducerExpiry, 24*time.Hour)
	t.ProducerExpiryInterval = cmp.Or(t.ProducerExpiryInterval, 10*time.Minute)
	t.CleanerBackoff = cmp.Or(t.CleanerBackoff, 15*time.Second)
	t.CleanerBufferBytes = cmp.Or(t.CleanerBufferBytes, 128<<20)
	return &t
}

func (t *Tuning) reserve(diskSize int64) int64 {
	return max(0, cmp.Or(t.ReserveBytes, min(256<<20, diskSize/20)))
}

func (t *Tuning) checkpointInterval(c checkpoint) time.Duration {
	switch c {
	case recoveryPoints:
		return t.RecoveryPointCheckpointInterval
	case startOffsets:
		return t.StartOffsetCheckpointInterval
	default:
		return t.HighWatermarkCheckpointInterval
	}
}
