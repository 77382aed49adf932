package logstore

import (
	"time"

	"klamm/config"
	"klamm/internal/record"
	"klamm/kafka"
)

// Check validates the records that a producer sent, by the topic's settings,
// and returns the batch to append. It takes no lock, and may change records.
func (l *Log) Check(records []byte, produceVersion int16, now time.Time) ([]byte, error) {
	return record.Check(records, produceVersion, l.Settings(), kafka.TimestampOf(now))
}

// Appended says where a batch lies in the log.
type Appended struct {
	First, Last   kafka.Offset
	LogAppendTime kafka.Timestamp // NoTimestamp unless the topic stamps its own time.
	Duplicate     bool            // The batch was there already, and nothing was written.
}

// Append adds a leader's batch: one that Check returned, or a transaction
// marker. It stamps offset and epoch into the batch, and does not check it again.
func (l *Log) Append(batch []byte, leaderEpoch kafka.LeaderEpoch, now time.Time) (Appended, error) {
	return l.append(batch, leaderEpoch, now, true)
}

// AppendOwn is Append for a batch that the broker built, perhaps on behalf of a
// transactional producer. Its epoch is checked, but it has no sequence number.
func (l *Log) AppendOwn(batch []byte, leaderEpoch kafka.LeaderEpoch, now time.Time) (Appended, error) {
	return l.append(batch, leaderEpoch, now, false)
}

func (l *Log) append(b record.Batch, leaderEpoch kafka.LeaderEpoch, now time.Time, sequenced bool) (Appended, error) {
	settings, h := l.Settings(), b.Header()
	if len(b) > int(settings.SegmentBytes) {
		return Appended{}, kafka.Errorf(kafka.RecordListTooLarge,
			"the batch has %d bytes, and segment.bytes is %d", len(b), settings.SegmentBytes)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return Appended{}, err
	}
	original, duplicate, err := l.producers.Check(&h, b, l.end == 0, sequenced)
	if err != nil && sequenced {
		if learned, readErr := l.recall(h); readErr != nil {
			err = readErr
		} else if learned {
			original, duplicate, err = l.producers.Check(&h, b, false, sequenced)
		}
	}
	if err != nil {
		return Appended{}, err
	}
	if duplicate {
		return Appended{original.First, original.Last, appendTime(&h, original.Timestamp), true}, nil
	}
	h.First, h.Last, h.Epoch = l.end, l.end+h.Last-h.First, leaderEpoch
	b.Stamp(h.First, h.Epoch)
	if err := l.write(b, &h, settings, now); err != nil {
		return Appended{}, err
	}
	l.track(&h, b, settings)
	l.noteAppend(settings, now)
	return Appended{h.First, h.Last, appendTime(&h, h.MaxTimestamp), false}, nil
}

func appendTime(h *record.Header, t kafka.Timestamp) kafka.Timestamp {
	if h.Has(record.LogAppendTime) {
		return t
	}
	return kafka.NoTimestamp
}

// write puts batches, of which h heads the first, at the end of the log.
func (l *Log) write(batches []byte, h *record.Header, settings *config.Topic, now time.Time) error {
	const measureEvery = 4 << 20
	if l.unmeasured += len(batches); l.unmeasured >= measureEvery {
		l.unmeasured = 0
		l.dir.measure()
	}
	if err := l.dir.admitsWrites(); err != nil {
		return err
	}
	if !l.fits(h, 0, settings, now) {
		if err := l.roll(l.end, now); err != nil {
			return l.failed(err)
		}
		if !l.active().Reaches(h.Last) { // Compaction left the leader a gap that no index spans.
			if err := l.roll(h.First, now); err != nil {
				return l.failed(err)
			}
		}
	}
	active := l.active()
	if err := active.Reserve(len(batches), settings); err != nil {
		return l.failed(err)
	}
	if err := active.Write(batches); err != nil {
		return l.failed(err)
	}
	return nil
}

// track takes in the batch that now lies at the end of the active segment.
// Appends and recovery both come through here.
func (l *Log) track(h *record.Header, b record.Batch, settings *config.Topic) {
	active := l.active()
	active.Track(h, settings)
	l.tail.add(h.Last, active.Size)
	l.epochs.Observe(h.Epoch, h.First, h.Last)
	if abort, aborted := l.producers.Apply(h, b); aborted {
		active.TrackAbort(abort)
	}
	l.end = h.Last + 1
}
