package record

import "klamm/kafka"

// Marker ends a producer's transaction in one partition.
type Marker struct {
	Commit           bool
	CoordinatorEpoch int32
}

// The types of control record that are markers. Others belong to KRaft.
const (
	abortType  = 0
	commitType = 1
)

// Batch returns the control batch that holds the marker.
func (m Marker) Batch(producer kafka.ProducerID, epoch kafka.ProducerEpoch, now kafka.Timestamp) Batch {
	key := []byte{0, 0, 0, abortType}
	if m.Commit {
		key[3] = commitType
	}
	var b Builder
	b.Start(Header{
		Attributes: Transactional | Control, Epoch: kafka.NoLeaderEpoch,
		ProducerID: producer, ProducerEpoch: epoch, BaseSequence: NoSequence,
	})
	b.Add(&Record{Timestamp: now, Key: key, Value: be.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch))})
	return b.Finish(Levels{})
}

// Marker returns the marker in a control batch. There is none if compaction has
// emptied the batch.
func (b Batch) Marker() (m Marker, ok bool) {
	var r Reader
	if r.Open(b); r.Next() && len(r.Key) >= 4 && len(r.Value) >= 6 {
		kind := be.Uint16(r.Key[2:])
		m = Marker{Commit: kind == commitType, CoordinatorEpoch: int32(be.Uint32(r.Value[2:]))}
		ok = kind == commitType || kind == abortType
	}
	return m, r.Close() == nil && ok
}
