package sim

import (
	"fmt"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record"
	"klamm/internal/wire/wiretest"
	"klamm/kafka"
	"klamm/logstore"
)

// The witness looks at a broker after each of its steps, and at a partition's
// state after each write. So it catches a broken promise when it is broken, even
// if the cluster would have covered that up by the end.

// batch is what tells one batch from another.
type batch struct {
	first, last     kafka.Offset
	epoch           kafka.LeaderEpoch
	producer        kafka.Producer
	sequence        int32
	marker, commits bool
	// Compaction changes these.
	timestamp kafka.Timestamp
	checksum  uint32
	empty     bool
}

// batchesIn lists the whole batches in data.
func batchesIn(data []byte) (all []batch, err error) {
	var header record.Header
	for len(data) > 0 {
		whole, err := record.Next(data, &header)
		if whole == nil {
			return all, err
		}
		b := batch{
			first: header.First, last: header.Last, epoch: header.Epoch, sequence: header.BaseSequence,
			producer:  kafka.Producer{ID: header.ProducerID, Epoch: header.ProducerEpoch},
			timestamp: header.MaxTimestamp, checksum: crc32.ChecksumIEEE(whole), marker: header.Has(record.Control), empty: header.Count == 0,
		}
		if b.marker {
			marker, _ := whole.Marker()
			b.commits = marker.Commit
		}
		all, data = append(all, b), data[len(whole):]
	}
	return all, nil
}

// agrees checks a batch that was shown as committed against the first that was.
func (p *partition) agrees(b batch, shownBy string) error {
	if b.last >= p.end() {
		return fmt.Errorf("uncommitted: %s has offset %d of %v, and no high watermark has passed %d", shownBy, b.last, p, p.end())
	}
	known := p.log[b.last]
	if p.compacted {
		b.timestamp, b.checksum = known.timestamp, known.checksum
		if b.empty && b.first == known.first && b.epoch == known.epoch {
			return nil
		}
	}
	if b != known {
		return fmt.Errorf("diverged: in %v, %s has %+v where %+v was committed", p, shownBy, b, known)
	}
	return nil
}

// checkSequences finds a batch of an idempotent producer that is stored twice, or out of order.
func (p *partition) checkSequences() error {
	latest := map[kafka.Producer]int32{}
	for _, b := range p.log {
		if b.producer.ID < 0 || b.marker || p.compacted {
			continue
		}
		if before, wrote := latest[b.producer]; wrote && b.sequence <= before {
			return fmt.Errorf("doubled or reordered: in %v, %+v comes after sequence %d", p, b, before)
		}
		latest[b.producer] = b.sequence
	}
	return nil
}

// copyOfLog is one replica, as it was last seen.
type copyOfLog struct {
	log *logstore.Log
	logstore.Offsets
	lastEpoch kafka.LeaderEpoch
	compared  kafka.Offset // The records below it are known to agree.
}

// witness compares what has come below a high watermark with what the first
// replica to commit those offsets had there.
func (p *process) witness() {
	for _, t := range p.world.topics {
		for _, part := range t.partitions {
			p.witnessReplica(part)
		}
	}
}

func (p *process) witnessReplica(part *partition) {
	held := p.replicas[part]
	if held == nil && part.gone {
		return
	}
	switch log, offline := p.Logs.Log(part.tp); {
	case offline != nil:
		if held != nil {
			held.End = max(held.End, held.log.Durable())
			part.unreadTo = max(part.unreadTo, held.log.Offsets().HighWatermark)
		}
	case log == nil || log.TopicID() != part.id:
		delete(p.replicas, part)
	default:
		if offsets := log.Offsets(); held == nil || held.log != log || held.Offsets != offsets {
			p.witnessChange(part, log, offsets)
		}
	}
}

func (p *process) witnessChange(part *partition, log *logstore.Log, offsets logstore.Offsets) {
	w, held := p.world, p.replicas[part]
	if held != nil && offsets.End < held.End {
		what := truncated
		if p.lostWrites {
			what = tailLost
		}
		w.note(what, "%v on broker %d, from %d to %d", part, p.id, held.End, offsets.End)
	}
	if held == nil || held.log != log {
		held = &copyOfLog{log: log}
		p.replicas[part] = held
	}
	if w.tracing() {
		w.log("broker %d has %v from %d to %d, committed to %d", p.id, part, offsets.LocalStart, offsets.End, offsets.HighWatermark)
	}
	if !part.compacted && !part.doomed && offsets.LocalStart > held.LocalStart && offsets.LocalStart > part.pointer().End {
		w.must(fmt.Errorf("lost: broker %d has dropped the start of %v: %+v", p.id, part, offsets))
	}
	held.Offsets, held.lastEpoch = offsets, log.EpochAt(offsets.End-1)
	held.compared = max(min(held.compared, offsets.HighWatermark), offsets.LocalStart)
	for held.compared < offsets.HighWatermark && w.failure == nil {
		w.must(p.compareNext(part, held))
	}
}

func (p *process) compareNext(part *partition, held *copyOfLog) error {
	batches, err := readBatches(held.log, held.compared)
	if err != nil || len(batches) == 0 && !part.compacted {
		return fmt.Errorf("lost: broker %d cannot read %v at offset %d: %w", p.id, part, held.compared, err)
	}
	if len(batches) == 0 {
		held.compared = held.HighWatermark
	}
	for _, b := range batches {
		if b.first > held.compared {
			if !part.compacted {
				return fmt.Errorf("lost: broker %d lacks offset %d of %v", p.id, held.compared, part)
			}
			p.world.tally[compacted]++
		}
		if b.first == part.end() {
			for range b.last - b.first + 1 {
				part.log = append(part.log, b)
			}
		}
		if err := part.agrees(b, "broker "+p.name); err != nil {
			return err
		}
		held.compared = b.last + 1
	}
	return nil
}

// readBatches returns the committed batches from an offset to the end of their segment.
func readBatches(log *logstore.Log, from kafka.Offset) ([]batch, error) {
	stored, err := log.Read(from, logstore.ToHighWatermark, math.MaxInt32, true)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	data := make([]byte, stored.Len())
	if err := stored.ReadInto(data); err != nil {
		return nil, err
	}
	return batchesIn(data)
}

// witnessState checks a write of the partition's state in ZooKeeper.
func (p *partition) witnessState() {
	w := p.world
	states, _, err := w.observer.PartitionStates([]kafka.TopicPartition{p.tp})
	stored, exists := states[p.tp]
	if w.must(err); !exists || p.gone || len(p.leaders) > 0 && stored.PartitionEpoch == p.state.PartitionEpoch {
		return
	}
	before, state := p.state, stored.PartitionState
	p.state = state
	w.log("ZooKeeper has %v as %+v", p, state)
	if epoch, err := w.observer.Raw().Get("/controller_epoch"); err != nil || string(epoch.Data) != fmt.Sprint(state.ControllerEpoch) {
		w.must(fmt.Errorf("two controllers: that of epoch %d wrote the state of %v in epoch %s", state.ControllerEpoch, p, epoch.Data))
	}
	if state.LeaderEpoch < before.LeaderEpoch {
		w.must(fmt.Errorf("two leaders: the epoch of %v has gone back from %d to %d", p, before.LeaderEpoch, state.LeaderEpoch))
	}
	p.witnessLeader(state.LeaderEpoch, state.Leader)
	if state.Leader >= 0 && state.Leader != before.Leader {
		w.tally[leaderChanged]++
		if h := w.hosts[state.Leader]; h.process != nil && !p.doomed && len(p.log) > 0 && (h.replicas[p] == nil || h.replicas[p].End < p.end()) {
			w.must(fmt.Errorf("lost: broker %d is elected for %v without all of its %d committed records", h.id, p, p.end()))
		}
	}
	w.springAmbush()
}

func (p *partition) witnessLeader(epoch kafka.LeaderEpoch, leader kafka.BrokerID) {
	if other, known := p.leaders[epoch]; known && other != leader {
		p.world.must(fmt.Errorf("two leaders: %d and %d, of %v in epoch %d", other, leader, p, epoch))
	}
	p.leaders[epoch] = leader
}

// controllerEpochOf returns false for a request that is not a controller's order.
func controllerEpochOf(request kmsg.Request) (kafka.ControllerEpoch, bool) {
	switch r := request.(type) {
	case *kmsg.LeaderAndISRRequest:
		return kafka.ControllerEpoch(r.ControllerEpoch), true
	case *kmsg.StopReplicaRequest:
		return kafka.ControllerEpoch(r.ControllerEpoch), true
	case *kmsg.UpdateMetadataRequest:
		return kafka.ControllerEpoch(r.ControllerEpoch), true
	}
	return 0, false
}

// witnessController checks that the orders of an epoch all come from one controller.
func (w *world) witnessController(sender *candidate, request kmsg.Request) {
	if epoch, isOrder := controllerEpochOf(request); isOrder {
		if other := w.controllers[epoch]; other != nil && other != sender {
			w.must(fmt.Errorf("two controllers: brokers %d and %d, in epoch %d", other.run.owner.id, sender.run.owner.id, epoch))
		}
		w.controllers[epoch] = sender
	}
}

// witnessOrders checks that a broker obeys no controller whose successor it has
// obeyed, and that it leads only in the epochs that are its own.
func (p *process) witnessOrders(request kmsg.Request, response kmsg.Response) {
	epoch, isOrder := controllerEpochOf(request)
	if !isOrder || wiretest.Outcome(response) != kafka.NoError {
		return
	}
	if epoch < p.obeyed {
		p.world.must(fmt.Errorf("two controllers: broker %d obeys that of epoch %d after that of %d", p.id, epoch, p.obeyed))
	}
	p.obeyed = epoch
	p.witness()
	for _, t := range p.world.topics {
		for _, tenure := range p.Replicas.Tenures(t.name) {
			if part := t.partitions[tenure.Partition().ID().Partition]; p.replicas[part] != nil {
				leaderEpoch, _ := tenure.Epoch()
				part.witnessLeader(leaderEpoch, p.id)
			}
		}
	}
}
