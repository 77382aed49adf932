package replica

import (
	"slices"
	"time"

	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// Tenure is one unbroken spell of this broker as a partition's leader, which
// may span leader epochs. A coordinator holds one for as long as the state that
// it built from the log is good. Once it is over, every method fails.
type Tenure struct {
	partition *Partition
	term      term
}

// Tenures lists the partitions of a topic that this broker leads.
func (m *Manager) Tenures(topic string) (tenures []Tenure) {
	for _, p := range m.hosted(topic) {
		p.mu.Lock()
		if p.role == leading {
			tenures = append(tenures, Tenure{p, p.term})
		}
		p.mu.Unlock()
	}
	return tenures
}

// Partition returns the partition that is led.
func (t Tenure) Partition() *Partition { return t.partition }

// Epoch returns the current leader epoch, and false if the tenure is over.
func (t Tenure) Epoch() (kafka.LeaderEpoch, bool) {
	p := t.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leaderEpoch, p.term == t.term
}

// Append adds a batch that this broker built, as a write with acks=all. origin is
// nil unless the batch belongs to a transaction.
func (t Tenure) Append(now time.Time, batch record.Batch, origin *Origin) (write Write, err error) {
	p := t.partition
	if limit := p.Settings().MaxMessageBytes; len(batch) > int(limit) {
		return Write{}, kafka.Errorf(kafka.MessageTooLarge, "a batch of %d bytes is over max.message.bytes of %s, %d", len(batch), p.id, limit)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term != t.term {
		return Write{}, kafka.NotLeaderOrFollower
	}
	if err := p.checkWritable(AcksAll); err != nil {
		return Write{}, err
	}
	if origin == nil {
		write, err = p.append(now, batch, AcksAll, (*logstore.Log).AppendOwn)
	} else {
		write, err = p.appendTransactional(now, batch, AcksAll, origin, (*logstore.Log).AppendOwn)
	}
	write.patient = true
	return write, err
}

// Read returns the batches from an offset on, committed or not, in buffer if
// they fit. It returns none at the end of the log.
func (t Tenure) Read(from kafka.Offset, buffer []byte) ([]byte, error) {
	p := t.partition
	stored, err := p.read(admission{term: t.term}, reader{upTo: logstore.ToEnd}, max(from, p.Offsets().Start), cap(buffer), true)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	batches := slices.Grow(buffer[:0], stored.Len())[:stored.Len()]
	return batches, stored.ReadInto(batches)
}
