package logstore

import (
	"math"
	"time"

	"klamm/config"
)

// tuning is the broker's settings, as the background work reads them.
type tuning struct{ *config.Broker }

func (t tuning) checkpointInterval(c checkpoint) time.Duration {
	switch c {
	case recoveryPoints:
		return t.RecoveryPointCheckpointInterval
	case startOffsets:
		return t.StartOffsetCheckpointInterval
	default: // The cleaner's checkpoint has no setting of its own.
		return t.HighWatermarkCheckpointInterval
	}
}

// cleanerBackoff is never 0, with which an idle cleaner would spin.
func (t tuning) cleanerBackoff() time.Duration { return max(t.CleanerBackoff, time.Millisecond) }

// cleanerRate is in bytes a second, and 0 for no limit.
func (t tuning) cleanerRate() float64 {
	if t.CleanerMaxBytesPerSecond == math.MaxFloat64 {
		return 0
	}
	return t.CleanerMaxBytesPerSecond
}

// moveRate is in bytes a second, and 0 for no limit.
func (t tuning) moveRate() float64 {
	if t.LogDirMoveRate == math.MaxInt64 {
		return 0
	}
	return float64(max(t.LogDirMoveRate, 1))
}

// reserve is the free space below which a directory takes no records. Unless the
// operator has chosen one, it is 256 MiB, or a twentieth of a smaller disk.
func (t tuning) reserve(diskSize int64) int64 {
	if t.LogDirReservedBytes >= 0 {
		return t.LogDirReservedBytes
	}
	return max(0, min(256<<20, diskSize/20))
}
