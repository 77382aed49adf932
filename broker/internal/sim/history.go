package sim

import (
	"fmt"
	"math"
	"slices"

	"klamm/internal/record"
	"klamm/kafka"
	"klamm/logstore"
)

// write names a record by who made it.
type write struct {
	producer kafka.ProducerID
	sequence int32
}

// sighting is a record that someone saw at an offset.
type sighting struct {
	partition kafka.TopicPartition
	offset    kafka.Offset
	write
}

// history is what the clients were told.
type history struct {
	producers              []kafka.ProducerID
	acknowledged, consumed []sighting
}

// replicaLogs holds, for each partition, every replica's records from offset 0.
type replicaLogs map[kafka.TopicPartition][][]sighting

// check compares what the clients were told with what the replicas hold.
func (h *history) check(logs replicaLogs) error {
	for _, tp := range partitions() {
		last := map[kafka.ProducerID]int32{}
		for _, stored := range logs[tp][0] {
			if before, wrote := last[stored.producer]; wrote && stored.sequence <= before {
				return fmt.Errorf("doubled or reordered: %+v comes after sequence %d", stored, before)
			}
			last[stored.producer] = stored.sequence
		}
		for id, replica := range logs[tp] {
			if !slices.Equal(replica, logs[tp][0]) {
				return fmt.Errorf("diverged: the replicas of %s on brokers 0 and %d differ", tp, id)
			}
		}
	}
	for _, told := range slices.Concat(h.acknowledged, h.consumed) {
		if log := logs[told.partition][0]; int(told.offset) >= len(log) || log[told.offset] != told {
			return fmt.Errorf("lost: a client was told of %+v", told)
		}
	}
	return nil
}

// sightings lists the whole batches in data, each of which has one record.
func sightings(tp kafka.TopicPartition, data []byte) (seen []sighting, err error) {
	var header record.Header
	for len(data) > 0 {
		batch, err := record.Next(data, &header)
		if batch == nil {
			return seen, err
		}
		seen = append(seen, sighting{tp, header.First, write{header.ProducerID, header.BaseSequence}})
		data = data[len(batch):]
	}
	return seen, nil
}

func (w *world) replicaLogs() replicaLogs {
	logs := replicaLogs{}
	for _, tp := range partitions() {
		for _, h := range w.hosts {
			records, err := h.readLog(tp)
			w.must(err)
			logs[tp] = append(logs[tp], records)
		}
	}
	return logs
}

func (h *host) logEnd(tp kafka.TopicPartition) kafka.Offset {
	if log, _ := h.process.Logs.Log(tp); log != nil {
		return log.Offsets().End
	}
	return kafka.NoOffset
}

// read returns the batches from an offset to the end of their segment.
func (h *host) read(tp kafka.TopicPartition, from kafka.Offset) ([]byte, error) {
	log, _ := h.process.Logs.Log(tp)
	stored, err := log.Read(from, logstore.ToEnd, math.MaxInt32, true)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	data := make([]byte, stored.Len())
	return data, stored.ReadInto(data)
}

func (h *host) readLog(tp kafka.TopicPartition) (all []sighting, err error) {
	if all, err = h.world.archive.below(h, tp); err != nil {
		return nil, err
	}
	for kafka.Offset(len(all)) < h.logEnd(tp) {
		data, err := h.read(tp, kafka.Offset(len(all)))
		if err != nil {
			return nil, err
		}
		seen, err := sightings(tp, data)
		if err != nil || len(seen) == 0 {
			return nil, fmt.Errorf("broker %d cannot read %s at offset %d: %w", h.advertised.ID, tp, len(all), err)
		}
		all = append(all, seen...)
	}
	return all, nil
}
