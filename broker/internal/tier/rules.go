package tier

import (
	"time"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// kinship is how a replica's log stands to a pointer.
type kinship uint8

const (
	// The log has the pointer's last record, and so all before it.
	agrees kinship = iota
	// The log lacks it. The store's version is the true one.
	behind
	// The log lacks it, and yet went on under a leader later than the pointer's
	// writer. That leader knew nothing of the store: it was a Java broker, or
	// tiering was off. Its writes were acknowledged, so the log is the true one.
	foreign
)

// epochs is the part of a log that kinshipOf needs.
type epochs interface {
	Offsets() logstore.Offsets
	EpochAt(kafka.Offset) kafka.LeaderEpoch
	LastEpoch() kafka.LeaderEpoch
}

func kinshipOf(log epochs, pointer zkstore.TierPointer) kinship {
	own, known := log.EpochAt(pointer.End-1), !pointer.Empty() && pointer.LastEpoch != kafka.NoLeaderEpoch
	differs := known && own != kafka.NoLeaderEpoch && own != pointer.LastEpoch
	switch {
	case log.Offsets().End >= pointer.End && !differs:
		return agrees
	case log.LastEpoch() > pointer.Writer:
		return foreign
	}
	return behind
}

// emptyAt is a pointer to nothing, for a log that starts at an offset.
func emptyAt(folder string, start kafka.Offset) zkstore.TierPointer {
	return zkstore.TierPointer{Folder: folder, Start: start, End: start, LastEpoch: kafka.NoLeaderEpoch}
}

// retainFrom applies a topic's retention to the live segments in the store, given
// the bytes that follow them on the disk. It returns where the log may start.
func retainFrom(now time.Time, settings *config.Topic, live []segment, localBytes int64) (start kafka.Offset) {
	size := localBytes
	for i := range live {
		size += live[i].Log.Size
	}
	for i := range live {
		s := &live[i]
		size -= s.Log.Size
		tooLarge := settings.RetentionBytes >= 0 && size >= settings.RetentionBytes
		tooOld := settings.Retention != config.Forever && int64(kafka.TimestampOf(now)-s.Date) > settings.Retention.Milliseconds()
		if !settings.Delete || !tooLarge && !tooOld {
			break
		}
		start = s.End
	}
	return start
}
