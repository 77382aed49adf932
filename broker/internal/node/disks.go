package node

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"klamm/kafka"
	"klamm/logstore"
)

// While a replica is ailing it is reviewed at growing intervals, since each
// review may have the controller repeat all of this broker's assignments.
const (
	firstReview  = 200 * time.Millisecond
	latestReview = 10 * time.Second
)

// diskWatch takes the log store's news to the replicas and the controller.
type diskWatch struct {
	mu   sync.Mutex // Guards news.
	news []func()

	// The rest belongs to Step.
	failedDirs  int
	reviewAt    time.Time // Zero while every replica is well.
	reviewDelay time.Duration
}

func (n *Node) logOptions() logstore.Options {
	return logstore.Options{
		Identity:      n.options.Identity,
		Logger:        n.options.Logging.Logger("log"),
		Now:           n.options.Now,
		Parallelism:   n.options.RecoveryThreads,
		Settings:      n.Settings.Topic,
		Config:        n.Settings.Broker(),
		ReplicaIsAway: n.replicaIsAway,
		OnOffline: func(_ string, partitions []kafka.TopicPartition) {
			n.onNextStep(func() {
				n.disks.failedDirs++
				n.Replicas.TakeOffline(partitions)
				n.Member.DiskLost()
			})
		},
		OnFull: func(dir string, _ []kafka.TopicPartition, full bool) {
			n.onNextStep(func() { n.Replicas.SetFull(dir, full) })
		},
		OnDamage: func(kafka.TopicPartition) { n.reviewSoon() },
	}
}

// replicaIsAway goes by the controller's word, which leader and followers all
// hear. Any of them may lead when the absent one returns.
func (n *Node) replicaIsAway(tp kafka.TopicPartition) bool {
	state, known := n.Cluster.Current().Partition(tp)
	return !known || slices.ContainsFunc(state.Replicas, func(id kafka.BrokerID) bool { return !slices.Contains(state.ISR, id) })
}

// reviewSoon relies on any news being followed by a review.
func (n *Node) reviewSoon() { n.onNextStep(func() {}) }

// onNextStep is for the log store's callbacks, which must not block.
func (n *Node) onNextStep(act func()) {
	n.disks.mu.Lock()
	n.disks.news = append(n.disks.news, act)
	n.disks.mu.Unlock()
	n.Member.Poke()
}

// stepDisks returns when it is next due, or the zero time.
func (n *Node) stepDisks(now time.Time) (again time.Time, err error) {
	w := &n.disks
	w.mu.Lock()
	news := w.news
	w.news = nil
	w.mu.Unlock()
	for _, act := range news {
		act()
		w.reviewAt, w.reviewDelay = now, firstReview
	}
	if dirs := n.options.Config.LogDirs; w.failedDirs == len(dirs) {
		n.Member.Step(now) // The last chance to declare the loss.
		return time.Time{}, fmt.Errorf("every log directory has failed (%q); repair a disk and start the broker again", dirs)
	}
	if w.reviewAt.IsZero() || now.Before(w.reviewAt) {
		return w.reviewAt, nil
	}
	post, ailing := n.Replicas.ReviewFitness()
	if post {
		n.Member.DiskFailed()
	}
	if w.reviewAt = (time.Time{}); ailing {
		w.reviewAt, w.reviewDelay = now.Add(w.reviewDelay), min(2*w.reviewDelay, latestReview)
	}
	return w.reviewAt, nil
}
