// Package sim runs a whole cluster on one goroutine: the shipping controller,
// replication, coordinators, request handlers and log store, over a simulated
// clock, network, disk and ZooKeeper. Every delay and fault is drawn from one
// seed, so a seed and a commit give one history, and a failure can be replayed.
//
// The faults stay within what docs/guarantees.md promises to survive, so every
// failure is a bug: in the broker, or in the promise.
package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"klamm/kafka"
	"klamm/zkstore"
)

// The shape of every run. Brokers have min.insync.replicas=2.
const (
	brokerCount       = 4
	replicationFactor = 3

	faultyTime = 20 * time.Second
	// After the faults, the cluster has this long to heal and finish the work.
	healingTime    = 90 * time.Second
	sessionTimeout = 2 * time.Second
)

// Options choose a run.
type Options struct {
	Seed uint64
	// Trace, if set, gets a line for each fault, message, acknowledgement and line
	// of a broker's log. It does not change the history.
	Trace io.Writer
	// TrustAcksOne holds the cluster to writes with acks=1, which it may lose.
	TrustAcksOne bool
}

// world is the state of one run.
type world struct {
	scheduler
	options Options
	random  *rand.Rand
	tally   Tally
	// flush sets flush.messages=1, and so lets the power fail anywhere at any time.
	flush bool

	tree *zkstore.Embedded
	// observer is the simulation's own ZooKeeper session.
	observer *zkstore.Store
	// ambush, if set, strikes right after the next write of a partition's state.
	ambush func()
	hosts  []*host
	// cutUntil says when packets from one party reach another again.
	cutUntil [partyCount][partyCount]moment

	topics      []*topic // All that have been created, the deleted ones too.
	controllers map[kafka.ControllerEpoch]*candidate
	producerIDs map[kafka.ProducerID]bool
	clients     []client
	clientLinks int
	bank        *bank    // Nil unless the run has transactions.
	archive     *archive // Nil unless the run has tiered storage.
}

// client is one that works while the faults last, and remembers what it was told.
type client interface {
	// unfinished says what it still waits for, or is nil.
	unfinished() error
	// audit compares what it was told with the healed cluster.
	audit() error
}

// Run plays one history, and returns an error if the cluster broke a promise.
func Run(options Options) (tally Tally, err error) {
	w := &world{
		options: options, random: rand.New(rand.NewPCG(options.Seed, 0)), tally: Tally{},
		controllers: map[kafka.ControllerEpoch]*candidate{}, producerIDs: map[kafka.ProducerID]bool{},
	}
	w.now, w.stepped = started, (*process).witness
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.Join(w.failure, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		if err != nil {
			w.log("VIOLATION %v", err)
		}
	}()
	return w.tally, w.play()
}

func (w *world) play() (err error) {
	w.tree = zkstore.NewMemory(w.clock)
	if w.observer, err = w.tree.Connect(background); err != nil {
		return err
	}
	w.flush = w.oneIn(4)
	if w.oneIn(5) {
		w.archive = &archive{world: w, objects: map[string][]byte{}}
	}
	for id := range kafka.BrokerID(brokerCount) {
		w.hosts = append(w.hosts, newHost(w, id))
	}
	for _, h := range w.hosts {
		h.boot()
	}
	w.startWork()
	w.startFaults()
	w.runUntil(faultyTime)
	w.log("the faults end")
	if err := w.await(w.unhealed); err != nil {
		return cmp.Or(w.failure, errors.Join(w.lostRecord(), err))
	}
	return w.audit()
}

// lostRecord looks for a loss, which says more than the stall that it may have caused.
func (w *world) lostRecord() error {
	for _, c := range w.clients {
		if p, writes := c.(*producer); writes && p.audit() != nil {
			return p.audit()
		}
	}
	return nil
}

func (w *world) startWork() {
	events := w.createTopic("events", 2)
	for _, p := range events.partitions {
		w.clients = append(w.clients, startProducer(p), startConsumer(p))
	}
	w.clients = append(w.clients, startProducer(events.partitions[0]), startGambler(pick(w, events.partitions)))
	if w.archive != nil {
		w.clients = append(w.clients, startHistorian(pick(w, events.partitions)))
	}
	if w.oneIn(2) {
		offsets := w.createTopic(kafka.OffsetsTopic, 1).partitions[0]
		w.bank = openBank(w, offsets)
		w.clients = append(w.clients, w.bank, startCommitter(offsets, events.partitions[0]))
	}
	startOperator(w)
}

// await runs until nothing is the matter, for at most the healing time.
func (w *world) await(matter func() error) (err error) {
	for deadline := w.elapsed + healingTime; w.failure == nil; w.runUntil(w.elapsed + 250*time.Millisecond) {
		if err = matter(); err == nil {
			return w.failure
		}
		if w.elapsed >= deadline {
			return fmt.Errorf("stuck: %v after the last fault, %w", healingTime, err)
		}
	}
	return w.failure
}

// unhealed is nil once every broker runs, every replica is in sync and has the
// whole log, and all work is done.
func (w *world) unhealed() error {
	for _, h := range w.hosts {
		if p := h.process; p == nil || p.stopping || !p.Member.Registered() || h.troubledUntil > w.elapsed {
			return fmt.Errorf("broker %d is not back", h.id)
		}
	}
	for _, t := range w.topics {
		if err := t.unhealed(); err != nil {
			return err
		}
	}
	for _, c := range w.clients {
		if err := c.unfinished(); err != nil {
			return err
		}
	}
	return w.archive.untidy()
}

func (w *world) audit() error {
	for _, h := range w.hosts {
		clear(h.replicas) // So that each log is read again from its start.
		h.process.witness()
	}
	for _, p := range w.livePartitions() {
		w.must(p.checkSequences())
	}
	for _, c := range w.clients {
		w.must(c.audit())
	}
	return w.failure
}

func (w *world) livePartitions() (live []*partition) {
	for _, t := range w.topics {
		if !t.doomed {
			live = append(live, t.partitions...)
		}
	}
	return live
}

func (w *world) faulty() bool { return w.elapsed < faultyTime }

// repeat calls act at random intervals for as long as the faults last.
func (w *world) repeat(longestInterval time.Duration, act func()) {
	w.after(w.upTo(longestInterval), func() {
		if w.faulty() {
			act()
			w.repeat(longestInterval, act)
		}
	})
}

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most)))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, among []T) T { return among[w.random.IntN(len(among))] }

// someOf draws n of a list, in any order.
func someOf[T any](w *world, n int, among []T) []T {
	among = slices.Clone(among)
	w.random.Shuffle(len(among), func(i, j int) { among[i], among[j] = among[j], among[i] })
	return among[:n]
}

func (w *world) newEntropy() *rand.ChaCha8 {
	var seed [32]byte
	for i := range seed {
		seed[i] = byte(w.random.Uint32())
	}
	return rand.NewChaCha8(seed)
}

func (w *world) tracing() bool { return w.options.Trace != nil }

func (w *world) log(format string, args ...any) {
	if w.tracing() {
		_, _ = fmt.Fprintf(w.options.Trace, "%7dms %s\n", w.elapsed.Milliseconds(), fmt.Sprintf(format, args...))
	}
}
