package coordinator

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"klamm/internal/record"
	"klamm/kafka"
)

const (
	loadSliceBytes = 1 << 20
	loadRetryDelay = 5 * time.Second
)

// loader is a partition's progress in being read.
type loader struct {
	started, retryAt time.Time
	next             kafka.Offset
	buffer           []byte
	header           record.Header
	reader           record.Reader
	records, skipped int
	firstSkip        error
}

// loadMore replays one slice of the log, and starts the machine at its end.
//
// It reads past the high watermark. The last coordinator may have acknowledged
// those records, and as the leader's they will be committed in any case.
func (s *shard[M]) loadMore(now time.Time) {
	l := s.loading
	if offsets := s.tenure.Partition().Offsets(); l.buffer == nil && offsets.Start < offsets.End {
		l.buffer = make([]byte, 0, loadSliceBytes)
	}
	batches, err := s.tenure.Read(l.next, l.buffer)
	atEnd := len(batches) == 0
	for err == nil && len(batches) > 0 {
		batches, err = s.replayBatch(batches)
	}
	if err != nil {
		// Serving from part of the log would hand out stale offsets and epochs.
		if l.retryAt = now.Add(loadRetryDelay); kafka.CodeOf(err) != kafka.NotLeaderOrFollower {
			s.logger.Error("Cannot load a coordinator's partition; trying again", zap.Int64("offset", int64(l.next)), zap.Error(err))
		}
		return
	}
	if !atEnd {
		return
	}
	if l.skipped > 0 {
		s.logger.Warn("Skipped records that cannot be read", zap.Int("records", l.skipped), zap.NamedError("first", l.firstSkip))
	}
	if l.records > 0 {
		s.logger.Info("Loaded a coordinator's partition", zap.Int("records", l.records), zap.Duration("took", now.Sub(l.started)))
	}
	s.loading = nil
	s.machine.Start(now)
}

// replayBatch returns what follows the first batch.
func (s *shard[M]) replayBatch(batches []byte) (rest []byte, err error) {
	l := s.loading
	header, reader := &l.header, &l.reader
	batch, err := record.Next(batches, header)
	if err == nil {
		err = batch.Verify()
	}
	if err != nil {
		return nil, err
	}
	if !header.Has(record.Control) {
		for reader.Open(batch); reader.Next(); l.records++ {
			if err := s.machine.Replay(header, &reader.Record); err != nil {
				l.skipped, l.firstSkip = l.skipped+1, cmp.Or(l.firstSkip, err)
			}
		}
		if err := reader.Close(); err != nil {
			return nil, err
		}
	} else if marker, ok := batch.Marker(); ok {
		s.machine.ReplayMarker(header.ProducerID, marker.Commit)
	}
	l.next = header.Last + 1
	return batches[len(batch):], nil
}
