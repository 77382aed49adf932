package controller

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"klamm/controller/internal/cluster"
	"klamm/internal/wakeup"
	"klamm/zkstore"
)

const (
	// maxRounds bounds one call of settle, should others keep winning the race
	// for a znode. The longest honest chain of writes has about ten.
	maxRounds = 64
	// firstRebalanceDelay lets brokers that start together catch up first.
	firstRebalanceDelay = 5 * time.Second
	// Work that waits for a dead broker is reported after firstStallReport,
	// and then every stallReportInterval.
	firstStallReport    = 10 * time.Second
	stallReportInterval = time.Minute
)

var errUnsettled = errors.New("the controller has more to do")

// term is everything that lasts from one election to the next. A new term
// starts with an empty view and a mark on every znode: taking over is no more
// than finding that everything has changed.
type term struct {
	opts  Options
	log   *zap.Logger
	store *zkstore.Store
	fence *zkstore.Fence
	marks *marks
	view  *cluster.View

	watches   map[mark]func()  // Each one's cancel.
	noted     map[string]bool  // The topics that have move notes.
	election  *zkstore.Version // Of a preferred election znode, to delete once it is carried out.
	losses    []zkstore.Loss   // The notices that stand.
	outbox    []cluster.Message
	postponed map[mark]bool     // To be marked at retryAt.
	reported  map[string]string // The last complaint about each znode.

	settled bool // The last call of settle got to the end.

	retryAt, rebalanceAt, stallReportAt time.Time
}

func newTerm(m *Machine, fence *zkstore.Fence, now time.Time) *term {
	t := &term{
		opts: m.opts, log: m.opts.Logger, store: m.store, fence: fence, marks: m.marks,
		view:    cluster.NewView(m.opts.ID, fence.Epoch(), m.opts.Logger),
		watches: map[mark]func(){}, noted: map[string]bool{}, postponed: map[mark]bool{}, reported: map[string]string{},
		rebalanceAt: now.Add(firstRebalanceDelay),
	}
	t.view.Elected = m.opts.Elected
	for _, kind := range []markKind{
		newTermZnodes, brokerZnodes, topicList, moveNotes, deleteMarkers, moveZnode, electionZnode, isrNotices, diskNotices,
	} {
		t.marks.put(mark{kind: kind})
	}
	return t
}

// settle reads what is marked and writes what is planned until neither is
// left, and only then tells the brokers.
func (t *term) settle(now time.Time) error {
	settings := t.opts.Settings()
	t.view.SetPolicy(cluster.Policy{
		UncleanElection: settings.UncleanLeaderElection,
		DeleteTopics:    settings.DeleteTopicEnable,
		Demoted:         settings.DemotedBrokers,
		Protocol:        settings.Protocol,
	})
	t.settled = false
	for range maxRounds {
		if err := t.refresh(now); err != nil {
			return err
		}
		plan := t.view.Plan()
		if plan.Empty() {
			t.outbox = append(t.outbox, t.view.Messages()...)
			t.settled = true
			t.scheduleStallReport(now)
			return t.tidy(now)
		}
		if err := t.execute(now, plan); err != nil {
			return err
		}
	}
	return errUnsettled
}

// later marks something after a pause, so that a lasting fault with one znode
// neither spins nor holds up the rest.
func (t *term) later(now time.Time, each mark) {
	t.postponed[each] = true
	t.retryAt = wakeup.Earliest(t.retryAt, now.Add(retryDelay))
}

func (t *term) runTimers(now time.Time) {
	if due(t.retryAt, now) {
		for each := range t.postponed {
			t.marks.put(each)
		}
		t.postponed, t.retryAt = map[mark]bool{}, time.Time{}
	}
	if due(t.rebalanceAt, now) {
		settings := t.opts.Settings()
		if settings.AutoLeaderRebalance {
			t.view.Rebalance(settings.LeaderImbalancePercentage)
		}
		t.rebalanceAt = now.Add(max(settings.LeaderImbalanceCheck, time.Second))
	}
	if due(t.stallReportAt, now) {
		t.view.ReportStalls()
		t.stallReportAt = now.Add(stallReportInterval)
	}
}

func (t *term) scheduleStallReport(now time.Time) {
	switch {
	case !t.view.Busy():
		t.stallReportAt = time.Time{}
	case t.stallReportAt.IsZero():
		t.stallReportAt = now.Add(firstStallReport)
	}
}

func (t *term) nextTimer() time.Time {
	return wakeup.Earliest(t.retryAt, t.rebalanceAt, t.stallReportAt)
}

// watch makes sure that changes to a znode leave a mark. It must come before
// the read, or a change between the two would be missed.
func (t *term) watch(each mark, set func(changed func()) (cancel func(), err error)) error {
	if t.watches[each] != nil {
		return nil
	}
	cancel, err := set(t.marks.watcher(each))
	if err == nil {
		t.watches[each] = cancel
	}
	return err
}

func (t *term) unwatch(each mark) {
	if cancel := t.watches[each]; cancel != nil {
		cancel()
		delete(t.watches, each)
	}
}

func (t *term) unwatchAll() {
	for each := range t.watches {
		t.unwatch(each)
	}
}

// maxReported bounds the memory of complaints. Past it they may be repeated.
const maxReported = 10_000

// report logs a lasting fault once, and not at every attempt.
func (t *term) report(subject string, err error) {
	if t.reported[subject] == err.Error() {
		return
	}
	if len(t.reported) >= maxReported {
		clear(t.reported)
	}
	t.reported[subject] = err.Error()
	t.log.Error("The controller is working around a fault in ZooKeeper's data", zap.Error(err))
}

func (t *term) reportSkipped(skipped ...*zkstore.BadNodeError) {
	for _, bad := range skipped {
		t.report(bad.Path, bad)
	}
}

// retryIfFailed follows work that nothing else waits for. It passes on only an
// error that ends the term.
func (t *term) retryIfFailed(now time.Time, kind markKind, err error) error {
	if err == nil || endsTerm(err) {
		return err
	}
	t.report(fmt.Sprint("mark ", kind), err)
	t.later(now, mark{kind: kind})
	return nil
}
