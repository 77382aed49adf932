// Package sim runs a whole cluster on one goroutine: the shipping controller,
// replication, request handlers and log store, over a simulated clock, network,
// disk and ZooKeeper. Every delay and fault is drawn from one seed, so a seed
// and a commit give one history, and a failure can be replayed at will.
package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"klamm/broker/internal/replica"
	"klamm/controller"
	"klamm/kafka"
	"klamm/zkstore"
)

// The shape of every run. Brokers have min.insync.replicas=2.
const (
	brokerCount    = 3
	topic          = "events"
	partitionCount = 2

	faultyTime = 30 * time.Second
	// After the faults, the cluster has this long to heal and finish the writes.
	healingTime    = 30 * time.Second
	sessionTimeout = 2 * time.Second
)

// Options choose a run.
type Options struct {
	Seed uint64
	// Acks is what the producers ask for. Only AcksAll promises anything.
	Acks replica.Acks
	// Flush sets flush.messages=1, and so lets the power fail at any time.
	Flush bool
	// Transactions adds transactional producers, on a topic of their own.
	Transactions bool
	// Tiered keeps the topic's closed segments in an object store that has faults of its own.
	Tiered bool
}

// Result says what happened in a run.
type Result struct {
	// Trace has a line for each fault, message and acknowledgement.
	Trace                   string
	Acknowledged, Elections int
	Committed               int // Transactions.
	Tier                    TierCounts
}

// world is the state of one run.
type world struct {
	*scheduler
	options Options
	random  *rand.Rand
	tree    *zkstore.Embedded
	// observer is the simulation's own ZooKeeper session.
	observer  *zkstore.Store
	hosts     []*host
	producers []*producer
	consumers []*consumer
	history   history
	bank      bank
	archive   *archive // Nil unless the topic is tiered.
	// calmUntil holds off faults that would leave Kafka's guarantees behind.
	calmUntil time.Time

	trace strings.Builder
}

// Run plays one history, and returns an error if the cluster broke a promise.
func Run(options Options) (Result, error) {
	w := &world{scheduler: newScheduler(), options: options, random: rand.New(rand.NewPCG(options.Seed, 0))}
	w.tree = zkstore.NewMemory(w.clock)
	if options.Tiered {
		w.archive = &archive{world: w, objects: map[string][]byte{}}
	}
	err := w.play()
	result := Result{Trace: w.trace.String(), Acknowledged: len(w.history.acknowledged), Committed: w.bank.committed}
	if err != nil {
		return result, fmt.Errorf("seed %d: %w", options.Seed, err)
	}
	if options.Tiered {
		result.Tier = w.archive.TierCounts
	}
	for _, state := range w.states() {
		result.Elections += int(state.LeaderEpoch)
	}
	return result, nil
}

func (w *world) play() (err error) {
	if w.observer, err = w.tree.Connect(background); err != nil {
		return err
	}
	var brokers []kafka.Broker
	for id := range kafka.BrokerID(brokerCount) {
		h := newHost(w, id)
		w.hosts, brokers = append(w.hosts, h), append(brokers, h.advertised)
		h.boot()
	}
	admin := controller.Admin{Store: w.observer, Brokers: brokers, Random: w.newEntropy()}
	if _, _, err := admin.CreateTopic(controller.NewTopic{Name: topic, Partitions: partitionCount, ReplicationFactor: brokerCount, Configs: w.archive.topicSettings()}); err != nil {
		return err
	}
	for _, tp := range partitions() {
		w.producers = append(w.producers, startProducer(w, tp), startProducer(w, tp))
		w.consumers = append(w.consumers, startConsumer(w, tp))
	}
	if w.options.Transactions {
		if err := w.bank.open(w, admin); err != nil {
			return err
		}
	}

	w.archive.open()
	w.scheduleFault()
	w.runUntil(started.Add(faultyTime), nil)
	w.log("the faults end")
	w.runUntil(started.Add(faultyTime+healingTime), w.healed)
	if w.failure != nil {
		return w.failure
	}
	// A lost record says more than the stall that it may have caused.
	if err := w.history.check(w.replicaLogs()); err != nil {
		return err
	}
	if !w.healed() {
		return fmt.Errorf("the cluster has not healed %v after the last fault", healingTime)
	}
	return errors.Join(w.archive.audit(), w.bank.audit())
}

func partitions() (all []kafka.TopicPartition) {
	for id := range kafka.PartitionID(partitionCount) {
		all = append(all, kafka.TopicPartition{Topic: topic, Partition: id})
	}
	return all
}

// states reads the partitions' leaders and ISRs from ZooKeeper.
func (w *world) states() (states []kafka.PartitionState) {
	all := slices.Concat(partitions(), w.bank.accounts, w.bank.coordinators)
	stored, _, err := w.observer.PartitionStates(all)
	w.must(err)
	for _, tp := range all {
		states = append(states, stored[tp].PartitionState)
	}
	return states
}

// healthy reports whether every broker runs and is in every ISR.
func (w *world) healthy() bool {
	return !slices.ContainsFunc(w.hosts, func(h *host) bool { return h.process == nil || h.process.paused }) &&
		!slices.ContainsFunc(w.states(), func(state kafka.PartitionState) bool { return len(state.ISR) < brokerCount })
}

// healed reports whether, besides, every write has ended and has been read.
func (w *world) healed() bool {
	return !slices.ContainsFunc(w.producers, (*producer).busy) && !slices.ContainsFunc(w.consumers, (*consumer).behind) &&
		w.healthy() && w.bank.closed()
}

// between draws a duration.
func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)))
}

func (w *world) newEntropy() *rand.ChaCha8 {
	var seed [32]byte
	for i := range seed {
		seed[i] = byte(w.random.Uint32())
	}
	return rand.NewChaCha8(seed)
}

func (w *world) log(format string, args ...any) {
	fmt.Fprintf(&w.trace, "%7dms "+format+"\n", append([]any{w.now.Sub(started).Milliseconds()}, args...)...)
}
