package logstore

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"klamm/config"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore/internal/segment"
)

// Check validates the records that a producer sent, by the topic's settings,
// and returns the batch to append. It takes no lock, and may change records.
func (l *Log) Check(records []byte, produceVersion int16, now time.Time) (record.Batch, error) {
	return record.Check(records, produceVersion, l.Settings(), kafka.TimestampOf(now))
}

// Appended says where a batch lies in the log.
type Appended struct {
	First, Last   kafka.Offset
	LogAppendTime kafka.Timestamp // NoTimestamp unless the topic stamps its own time.
	Duplicate     bool            // The batch was there already, and nothing was written.
}

// Append adds a leader's batch: one that Check returned, or a transaction
// marker. It stamps offset and epoch into b.
func (l *Log) Append(b record.Batch, leaderEpoch kafka.LeaderEpoch, now time.Time) (Appended, error) {
	return l.append(b, leaderEpoch, now, true)
}

// AppendOwn is Append for a batch that the broker built, perhaps on behalf of a
// transactional producer. Its epoch is checked, but it has no sequence number.
func (l *Log) AppendOwn(b record.Batch, leaderEpoch kafka.LeaderEpoch, now time.Time) (Appended, error) {
	return l.append(b, leaderEpoch, now, false)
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

// AppendReplicated adds batches from the leader, unchanged. It ignores a last
// batch that is cut short. It also stops before a batch of an epoch above
// leaderEpoch, which the sender can have only if it was deposed and refilled its
// log while the reply was on its way. After an error nothing was written, unless
// the disk is the cause.
func (l *Log) AppendReplicated(records []byte, leaderEpoch kafka.LeaderEpoch, now time.Time) error {
	records, err := verifyReplicated(records, leaderEpoch)
	if err != nil || len(records) == 0 {
		return err
	}
	h := record.Batch(records).Header()
	if err := l.makeWayFor(&h); err != nil {
		return err
	}
	settings := l.Settings()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if h.First < l.end {
		return kafka.Errorf(kafka.OffsetOutOfRange,
			"the leader sent offset %d of %v, which here ends at %d", h.First, l.partition, l.end)
	}
	defer l.noteAppend(settings, now)
	for len(records) > 0 {
		h = record.Batch(records).Header()
		run := records[:l.runLength(records, settings, now)]
		if err := l.write(run, &h, settings, now); err != nil {
			return err
		}
		for records = records[len(run):]; len(run) > 0; run = run[h.Size:] {
			h = record.Batch(run).Header()
			l.track(&h, run[:h.Size], settings)
		}
	}
	return nil
}

// verifyReplicated returns the part of records that a follower takes.
func verifyReplicated(records []byte, leaderEpoch kafka.LeaderEpoch) ([]byte, error) {
	var h record.Header
	for size, next := 0, kafka.Offset(0); ; size, next = size+h.Size, h.Last+1 {
		batch, err := record.Next(records[size:], &h)
		if errors.Is(err, record.ErrIncomplete) || err == nil && h.Epoch > leaderEpoch {
			return records[:size], nil
		}
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return nil, err
		}
		if h.First < next {
			return nil, kafka.Errorf(kafka.CorruptMessage, "a batch at offset %d follows one that ends at %d", h.First, next-1)
		}
	}
}

// makeWayFor lets an empty log take the batch that holds its first offset. The
// leader's log may start in the middle of one.
func (l *Log) makeWayFor(h *record.Header) error {
	l.mu.Lock()
	straddles := h.First < l.end && l.end <= h.Last && l.size() == 0
	l.mu.Unlock()
	if straddles {
		return l.RestartAt(h.First)
	}
	return nil
}

// runLength returns how many bytes of batches can go to one segment in one write.
func (l *Log) runLength(batches []byte, settings *config.Topic, now time.Time) int {
	h := record.Batch(batches).Header()
	if l.active().Size == 0 || !l.fits(&h, 0, settings, now) {
		return h.Size // A segment's first batch sets its age, which decides about the rest.
	}
	size, room := h.Size, l.active().IndexRoom(settings)
	for count := 1; size < len(batches); count, size = count+1, size+h.Size {
		h = record.Batch(batches[size:]).Header()
		mostEntries := min(count, 1+size/max(1, int(settings.IndexIntervalBytes)))
		if mostEntries >= room || !l.fits(&h, size, settings, now) {
			break
		}
	}
	return size
}

// fits reports whether the active segment takes a batch after so many more bytes.
func (l *Log) fits(h *record.Header, after int, settings *config.Topic, now time.Time) bool {
	active := l.active()
	if !active.Reaches(h.Last) {
		return false
	}
	if active.Size == 0 {
		return true
	}
	since, until := active.FirstTimestamp(), h.MaxTimestamp
	if since < 0 {
		since, until = l.activeSince, kafka.TimestampOf(now)
	}
	return active.Size+int64(after+h.Size) <= int64(settings.SegmentBytes) &&
		active.IndexRoom(settings) > 0 && !olderThan(l.segmentAge(settings), since, until)
}

// segmentAge returns how long the active segment may stay so. The jitter, which
// keeps a broker's logs from all rolling at once, is a hash and needs no state.
func (l *Log) segmentAge(settings *config.Topic) time.Duration {
	age := settings.SegmentAge
	if settings.Compact && settings.MaxCompactionLag > 0 {
		age = min(age, settings.MaxCompactionLag)
	}
	if jitter := min(settings.SegmentJitter, age); jitter > 0 && age != config.Forever {
		age -= time.Duration(float64(jitter) * l.jitter)
	}
	return age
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

// roll starts a new segment, and leaves the old one to be synced in the background.
func (l *Log) roll(base kafka.Offset, now time.Time) error {
	old := l.active()
	if old.Base == base {
		return nil
	}
	// Retention rolls too, and must work on a full disk. The flush catches up.
	if err := l.seal(old, base); err != nil && !vfs.OutOfSpace(err) {
		return err
	}
	next, err := segment.Create(l.folder, base, logfile.Live)
	if err != nil {
		return err
	}
	l.activate(next, kafka.TimestampOf(now))
	l.end, l.namesUnsynced = base, true
	l.dir.requestFlush(l)
	return nil
}

// seal writes what belongs to a segment that takes no more batches.
func (l *Log) seal(s *segment.Segment, next kafka.Offset) error {
	if l.Settings().Preallocate || s.HasReserve() {
		if err := s.TrimData(); err != nil {
			return err
		}
	}
	if err := s.WriteIndexes(); err != nil {
		return err
	}
	return l.writeSnapshot(next)
}

// activate adds a segment at the end of the log.
func (l *Log) activate(s *segment.Segment, now kafka.Timestamp) {
	l.segments, l.activeSince = append(l.segments, s), now
	l.tail.reset(s.Base, s.Size)
	l.jitter = float64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%v %d %d", l.partition, s.Base, now))) / (1 << 32)
}
