// Package cluster makes the controller's decisions. It reads no znode, socket
// or clock.
//
// A View is the cluster as ZooKeeper last showed it. Events only record facts
// and mark the partitions that they touch. Plan then compares each marked
// partition with what it should be, and lists the znode writes that bring it
// one step closer. Once Plan finds nothing to do, Messages tells the brokers.
// No decision depends on which event led to it, so a takeover, a live change
// and the resumption of a half-done step are the same code.
//
// These invariants hold across a crash between any two writes:
//
//  1. Brokers hear only of what ZooKeeper has accepted.
//  2. The ISR is never empty, and only its leader adds to it. An unclean
//     election replaces it.
//  3. Every change that replicas must act on comes with a new leader epoch,
//     because Java brokers ignore LeaderAndIsr at an epoch that they have seen.
//  4. A replica leaves the ISR, then the assignment, and only then is its log
//     deleted.
//  5. A member of the ISR that may have lost records leads only if no other
//     replica has more of them. That is the one other way to replace the ISR.
package cluster

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"klamm/internal/interbroker"
	"klamm/kafka"
)

// Policy is the part of the broker's settings that steers decisions.
type Policy struct {
	UncleanElection bool // For topics that do not say.
	DeleteTopics    bool
	Demoted         []kafka.BrokerID // These lead only where no other replica can.
	Protocol        interbroker.Protocol
}

// View is one controller's picture of the cluster, for one term. It is not
// safe for concurrent use.
type View struct {
	// Elected, if set, hears of each change of leader that has been stored.
	Elected func(unclean bool)

	self   kafka.BrokerID
	epoch  kafka.ControllerEpoch
	log    *zap.Logger
	policy Policy

	brokers map[kafka.BrokerID]*broker // Those that are registered.
	topics  map[string]*topic
	byID    map[kafka.TopicID]*topic
	// hosted leads from a broker, dead or alive, to the partitions that name it.
	hosted map[kafka.BrokerID]set[*partition]
	// moving holds the partitions with a reassignment under way.
	moving  set[*partition]
	markers set[string] // The children of /admin/delete_topics.
	moves   moveZnode
	// losses has the brokers whose logs may hold less than they did.
	losses    map[kafka.BrokerID]kafka.BrokerEpoch
	inquiries set[*partition]

	// What Plan has yet to look at.
	dirty        set[*partition]
	dirtyTopics  set[*topic]
	dirtyMarkers set[string]
	// unclean holds the topics' own unclean.leader.election.enable. It is
	// forgotten after each round of messages, so it is never stale.
	unclean map[*topic]bool

	// What Messages has yet to tell.
	news           set[*partition]
	brokersChanged bool
	brokerArrived  bool
}

// NewView returns the empty view of a controller that has just won epoch.
func NewView(self kafka.BrokerID, epoch kafka.ControllerEpoch, log *zap.Logger) *View {
	return &View{
		self: self, epoch: epoch, log: log,
		brokers:      map[kafka.BrokerID]*broker{},
		topics:       map[string]*topic{},
		byID:         map[kafka.TopicID]*topic{},
		hosted:       map[kafka.BrokerID]set[*partition]{},
		moving:       set[*partition]{},
		inquiries:    set[*partition]{},
		markers:      set[string]{},
		dirty:        set[*partition]{},
		dirtyTopics:  set[*topic]{},
		dirtyMarkers: set[string]{},
		unclean:      map[*topic]bool{},
		news:         set[*partition]{},
	}
}

// SetPolicy applies the current settings.
func (v *View) SetPolicy(policy Policy) {
	old := v.policy
	v.policy = policy
	if policy.UncleanElection != old.UncleanElection || !slices.Equal(policy.Demoted, old.Demoted) {
		for name := range v.topics {
			v.Reconsider(name)
		}
	}
	if policy.DeleteTopics != old.DeleteTopics {
		for name := range v.markers {
			v.markerChanged(name)
		}
	}
}

// Reconsider makes Plan look at a topic again, as when its settings change.
func (v *View) Reconsider(name string) {
	if t := v.topics[name]; t != nil {
		delete(v.unclean, t)
		for _, p := range t.partitions {
			v.dirty.add(p)
		}
	}
}

// SetUnclean answers Plan.Settings: whether the topic allows unclean elections.
func (v *View) SetUnclean(name string, allowed bool) {
	if t := v.topics[name]; t != nil {
		v.unclean[t] = allowed
	}
}

func (v *View) partition(tp kafka.TopicPartition) *partition {
	if t := v.topics[tp.Topic]; t != nil {
		return t.partitions[tp.Partition]
	}
	return nil
}

func (v *View) allPartitions() []*partition {
	var all []*partition
	for _, name := range v.Topics() {
		all = append(all, v.topics[name].sorted()...)
	}
	return all
}

// Topics lists the known topics, in order.
func (v *View) Topics() []string { return slices.Sorted(maps.Keys(v.topics)) }

// HasTopic reports whether a topic is known.
func (v *View) HasTopic(name string) bool { return v.topics[name] != nil }

// HasPartition reports whether a partition is known.
func (v *View) HasPartition(tp kafka.TopicPartition) bool { return v.partition(tp) != nil }
