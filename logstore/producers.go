package logstore

import (
	"klamm/internal/logfile"
	"klamm/kafka"
)

// Producer is what a log knows of one idempotent or transactional producer.
type Producer struct {
	kafka.Producer
	LastSequence     int32           // -1 if it has written nothing in this epoch.
	LastTimestamp    kafka.Timestamp // Of its last batch or marker.
	CoordinatorEpoch int32           // Of its last marker, or -1.
	TransactionStart kafka.Offset    // NoOffset unless it has a transaction open.
}

// Producer returns one producer, if the log remembers it.
func (l *Log) Producer(id kafka.ProducerID) (Producer, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, known := l.producers.Entry(id)
	return producerOf(entry), known
}

// Producers returns all that the log remembers, in order of id.
func (l *Log) Producers() (producers []Producer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range l.producers.Snapshot() {
		producers = append(producers, producerOf(entry))
	}
	return producers
}

func producerOf(entry logfile.Producer) Producer {
	return Producer{
		Producer: kafka.Producer{ID: entry.ID, Epoch: entry.Epoch}, LastSequence: entry.LastSequence,
		LastTimestamp: entry.Timestamp, CoordinatorEpoch: entry.CoordinatorEpoch, TransactionStart: entry.TransactionStart,
	}
}
