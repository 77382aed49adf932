package controller

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"klamm/controller/internal/cluster"
	"klamm/kafka"
	"klamm/zkstore"
)

// refresh reads whatever is marked into the view. A mark is used up only by a
// read that succeeds.
func (t *term) refresh(now time.Time) error {
	for kind := newTermZnodes; kind < markKinds; kind++ {
		taken := t.marks.take(kind)
		if len(taken) == 0 {
			continue
		}
		err := t.read(now, kind, taken)
		if !essential(kind) {
			err = t.retryIfFailed(now, kind, err)
		}
		if err != nil {
			t.marks.put(taken...)
			return err
		}
	}
	return nil
}

// essential reports whether no decision is sound while a kind of znode is unread.
func essential(kind markKind) bool {
	return slices.Contains([]markKind{brokerZnodes, topicList, topicZnode, deleteMarkers, stateZnode}, kind)
}

func (t *term) read(now time.Time, kind markKind, taken []mark) error {
	switch kind {
	case newTermZnodes:
		return t.fence.EnsureFeatures(t.opts.Settings().Protocol.FeatureZnode)
	case brokerZnodes:
		return t.readBrokers()
	case topicList:
		return t.readTopicList()
	case topicZnode:
		return t.readTopics(convert(taken, func(m mark) string { return m.topic }))
	case moveNotes:
		return t.readMoveNotes()
	case deleteMarkers:
		return t.readMarkers()
	case moveZnode:
		return t.readMoves()
	case electionZnode:
		return t.readElection()
	case isrNotices:
		return t.readISRNotices()
	case stateZnode:
		return t.readStates(now, convert(taken, func(m mark) kafka.TopicPartition {
			return kafka.TopicPartition{Topic: m.topic, Partition: m.partition}
		}))
	case diskNotices:
		return t.readDiskNotices()
	case topicSettings:
		for _, m := range taken {
			t.view.Reconsider(m.topic)
		}
	case refusals:
		for _, m := range taken {
			t.view.Retry(m.broker)
		}
	default:
		panic(fmt.Sprintf("controller: a term cannot read mark %d", kind))
	}
	return nil
}

func (t *term) readBrokers() error {
	if err := t.watch(mark{kind: brokerZnodes, broker: kafka.NoBroker}, t.store.WatchBrokers); err != nil {
		return err
	}
	roster, err := t.fence.Roster()
	if err != nil {
		return err
	}
	t.reportSkipped(roster.Skipped...)
	listener := t.opts.Settings().Listener
	var reachable []cluster.Registration
	unwatched := false
	for _, b := range roster.Live {
		each := mark{kind: brokerZnodes, broker: b.ID}
		unwatched = unwatched || t.watches[each] == nil
		if err := t.watch(each, func(changed func()) (func(), error) { return t.store.WatchBroker(b.ID, changed) }); err != nil {
			return err
		}
		if contact, ok := b.Endpoint(listener); ok {
			reachable = append(reachable, cluster.Registration{Broker: b.Broker, Epoch: b.Epoch, Contact: contact})
		} else {
			t.report(fmt.Sprint("broker ", b.ID), fmt.Errorf("broker %d counts as down, as it has no listener named %s", b.ID, listener))
		}
	}
	if unwatched {
		return t.readBrokers() // Its listeners may have changed before the watch was set.
	}
	t.view.SetBrokers(reachable)
	t.setLosses(roster.Losses)
	return nil
}

func (t *term) setLosses(losses []zkstore.Loss) {
	declared := map[kafka.BrokerID]kafka.BrokerEpoch{}
	for _, loss := range losses {
		declared[loss.Broker] = kafka.BrokerEpoch(loss.Declared)
	}
	t.losses = losses
	t.view.SetLosses(declared)
}

func (t *term) readTopicList() error {
	if err := t.watch(mark{kind: topicList}, t.store.WatchTopics); err != nil {
		return err
	}
	names, err := t.store.TopicNames()
	for _, name := range names {
		// Topics that go are noticed by their own watches.
		if each := (mark{kind: topicZnode, topic: name}); t.watches[each] == nil {
			t.marks.put(each)
		}
	}
	return err
}

func (t *term) readTopics(names []string) error {
	for _, name := range names {
		watchTopic := func(changed func()) (func(), error) { return t.store.WatchTopic(name, changed) }
		if err := t.watch(mark{kind: topicZnode, topic: name}, watchTopic); err != nil {
			return err
		}
	}
	found, skipped, err := t.store.Topics(names)
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, bad := range skipped {
		// A known topic serves on as it was, until its znode is repaired.
		t.reportSkipped(bad)
		exists[path.Base(bad.Path)] = true
		t.view.HoldTopic(path.Base(bad.Path))
	}
	for _, topic := range found {
		exists[topic.Name] = true
		if err := t.setTopic(topic); err != nil {
			return err
		}
	}
	for _, name := range names {
		if !exists[name] {
			t.view.TopicVanished(name)
			t.unwatch(mark{kind: topicZnode, topic: name})
			t.marks.put(mark{kind: topicList}) // It may be back already.
			t.marks.wake()
		}
	}
	return nil
}

func (t *term) setTopic(topic zkstore.Topic) (err error) {
	for number, assignment := range topic.Partitions {
		if err := cluster.CheckReplicas(assignment.Replicas); err != nil {
			t.report(topic.Name, fmt.Errorf("the znode of topic %s is ignored: partition %d: %w", topic.Name, number, err))
			t.view.HoldTopic(topic.Name)
			return nil
		}
	}
	id := t.view.TopicID(topic)
	// A znode that was never rewritten cannot have lost its id.
	if id.IsZero() && topic.Version > 0 && t.opts.KnownTopicID != nil {
		id = t.opts.KnownTopicID(topic.Name)
	}
	if id.IsZero() {
		if id, err = kafka.NewTopicID(t.opts.Random); err != nil {
			return err
		}
	}
	if topic.ID.IsZero() {
		t.log.Info("A topic's znode has no id; writing one", zap.String("topic", topic.Name), zap.Stringer("id", id))
	}
	t.marks.put(convert(t.view.SetTopic(topic, id), stateMark)...)
	return nil
}

// learnTopics reads those topics that a request refers to and the view lacks,
// in case their own watches have yet to fire.
func (t *term) learnTopics(partitions []kafka.TopicPartition) error {
	var names []string
	for _, tp := range partitions {
		if !t.view.HasPartition(tp) && kafka.CheckTopicName(tp.Topic) == nil {
			names = append(names, tp.Topic)
		}
	}
	slices.Sort(names)
	return t.readTopics(slices.Compact(names))
}

func (t *term) readStates(now time.Time, partitions []kafka.TopicPartition) error {
	found, skipped, err := t.store.PartitionStates(partitions)
	if err != nil {
		return err
	}
	for _, tp := range partitions {
		if state, ok := found[tp]; ok {
			t.view.SetState(tp, state.PartitionState, kafka.BrokerEpoch(state.Written))
		} else if bad := skipped[tp]; bad != nil {
			// Nobody watches state znodes, so a repair has to be polled for.
			t.reportSkipped(bad)
			t.view.Hold(tp)
			t.later(now, stateMark(tp))
		} else {
			t.view.SetNoState(tp)
		}
	}
	return nil
}

const uncleanElectionSetting = "unclean.leader.election.enable"

func (t *term) readSettings(now time.Time, topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	configs, skipped, err := t.store.ConfigsOf(zkstore.EntityTopics, topics)
	if endsTerm(err) {
		return err
	}
	t.reportSkipped(skipped...)
	byDefault := t.opts.Settings().UncleanLeaderElection
	for _, name := range topics {
		allowed := byDefault
		if value, set := configs[name][uncleanElectionSetting]; set {
			allowed = strings.EqualFold(strings.TrimSpace(value), "true")
		}
		// In doubt, a partition stays offline: that can be undone.
		if err != nil || slices.ContainsFunc(skipped, func(bad *zkstore.BadNodeError) bool { return strings.HasSuffix(bad.Path, "/"+name) }) {
			allowed = false
			t.later(now, mark{kind: topicSettings, topic: name})
		}
		t.view.SetUnclean(name, allowed)
	}
	return nil
}

func (t *term) readMoveNotes() error {
	found, skipped, err := t.store.MoveNotes()
	t.reportSkipped(skipped...)
	for _, notes := range found {
		t.noted[notes.Topic] = true
		t.view.SetNotes(notes)
	}
	return err
}

// A notice can be deleted as soon as it is read: if this term ends before it
// has acted, the next one reads every state and asks every broker anyway.

func (t *term) readISRNotices() error {
	if err := t.watch(mark{kind: isrNotices}, t.store.WatchISRChanges); err != nil {
		return err
	}
	notices, err := t.store.ISRChanges()
	if err != nil || notices.Last == zkstore.NoSequence {
		return err
	}
	t.reportSkipped(notices.Skipped...)
	for _, tp := range notices.Items {
		if t.view.HasPartition(tp) {
			t.marks.put(stateMark(tp))
		}
	}
	return t.fence.DeleteISRChanges(notices.Last)
}

func (t *term) readDiskNotices() error {
	if err := t.watch(mark{kind: diskNotices}, t.store.WatchLogDirFailures); err != nil {
		return err
	}
	notices, err := t.store.LogDirFailures()
	if err != nil || notices.Last == zkstore.NoSequence {
		return err
	}
	t.reportSkipped(notices.Skipped...)
	for _, id := range notices.Items {
		t.view.DiskChanged(id)
	}
	return t.fence.DeleteLogDirFailures(notices.Last)
}

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = each(item)
	}
	return to
}
