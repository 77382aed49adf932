package logstore

import (
	"klamm/kafka"
)

// BeginEpoch notes that a new leader's epoch starts at the end of the log. That
// reaches the disk with the next flush; until then recovery finds it in the batches.
func (l *Log) BeginEpoch(leaderEpoch kafka.LeaderEpoch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.epochs.Begin(leaderEpoch, l.end)
	return nil
}

// LastEpoch returns the log's latest leader epoch, or NoLeaderEpoch.
func (l *Log) LastEpoch() kafka.LeaderEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.Last()
}

// Epochs returns where each leader epoch began, as the text of their checkpoint.
func (l *Log) Epochs() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.Encode()
}

// EndOfEpoch returns the log's latest epoch that is not above the given one, and
// the offset at which it ended. An unknown epoch gives NoLeaderEpoch and NoOffset.
func (l *Log) EndOfEpoch(leaderEpoch kafka.LeaderEpoch) (kafka.LeaderEpoch, kafka.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.End(leaderEpoch, l.end)
}

// EpochAt returns the leader epoch that holds an offset, or NoLeaderEpoch.
func (l *Log) EpochAt(offset kafka.Offset) kafka.LeaderEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.At(offset)
}

// trimEpochs keeps the epochs of the remote part, since replicas compare them.
func (l *Log) trimEpochs() {
	if l.remote != nil || !l.Settings().Tiering.Enabled {
		l.epochs.DropBefore(l.first())
	}
}
