package cluster

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// MaxUnanswered bounds the queue to a broker that is registered but does not
// answer. It is sent nothing more until it has caught up, and then everything.
const MaxUnanswered = 1000

// maxPerRound is the most requests that one broker gets from one call of Messages.
const maxPerRound = 7

// Message is a request for one registration of a broker. Requests to different
// brokers share their slices, which must not be changed.
type Message struct {
	To       kafka.BrokerID
	Epoch    kafka.BrokerEpoch
	Endpoint kafka.Endpoint
	Request  kmsg.Request
}

// news says who has yet to hear of a change to a partition.
type news uint8

const (
	tellRoles    news = 1 << iota // Its replicas, by LeaderAndIsr.
	tellMetadata                  // Every broker, by UpdateMetadata.
)

// tell marks a partition for the next Messages. Whatever the news, that also
// looks for replicas of it to stop or delete.
func (v *View) tell(p *partition, what news) {
	p.news |= what
	v.news.add(p)
}

// Messages returns what brokers have yet to be told, with at most one request
// of a kind for each. Call it only when Plan is empty.
func (v *View) Messages() []Message {
	changed := inOrder(v.news)
	round := round{View: v, concerning: map[kafka.BrokerID][]*partition{}}
	var described []*partition
	for _, p := range changed {
		for _, id := range p.indexed {
			round.concerning[id] = append(round.concerning[id], p)
		}
		if p.news&tellMetadata != 0 {
			described = append(described, p)
		}
	}
	round.changes = v.describe(described)

	var messages []Message
	for _, b := range v.sortedBrokers() {
		if b.unanswered+maxPerRound > MaxUnanswered || b.uninformed && b.unanswered > 0 {
			b.uninformed = true
			continue
		}
		for _, request := range round.requests(b) {
			b.unanswered++
			messages = append(messages, Message{To: b.ID, Epoch: b.Epoch, Endpoint: b.Contact, Request: request})
		}
	}

	for _, p := range changed {
		p.news, p.epochUnsent, p.isNew = 0, false, false
	}
	v.news, v.unclean = set[*partition]{}, map[*topic]bool{}
	v.brokersChanged, v.brokerArrived = false, false
	return messages
}

// round holds what the requests of one call of Messages have in common.
type round struct {
	*View
	concerning map[kafka.BrokerID][]*partition
	changes    []kmsg.UpdateMetadataRequestTopicState
	everything []kmsg.UpdateMetadataRequestTopicState // Built on first use.
	live       []kmsg.UpdateMetadataRequestLiveBroker // Likewise.
}

func (r *round) requests(b *broker) []kmsg.Request {
	// Farewells go first and alone: a new topic may have taken the name.
	requests := r.farewells(b)

	partitions, askAll := r.concerning[b.ID], b.uninformed || b.suspect
	if askAll {
		partitions = inOrder(r.hosted[b.ID])
	}
	var metadata []kmsg.Request
	switch {
	case b.uninformed:
		if r.everything == nil {
			r.everything = r.describe(r.allPartitions())
		}
		metadata = append(metadata, r.updateMetadata(b, r.everything))
	case r.brokersChanged || len(r.changes) > 0:
		metadata = append(metadata, r.updateMetadata(b, r.changes))
	}
	// A Java follower silently ignores a leader that is not in its list of
	// brokers, so a longer list must get there before the roles.
	if b.uninformed || r.brokerArrived {
		requests, metadata = append(requests, metadata...), nil
	}
	requests = append(requests, r.logDirs(b)...)
	requests = append(requests, r.leaderAndISR(b, partitions, askAll)...)
	requests = append(requests, metadata...)
	requests = append(requests, r.stopReplica(b, partitions)...)
	requests = append(requests, r.questions(b, partitions)...)
	b.uninformed, b.suspect, b.gone = false, false, nil
	return requests
}

// Wants reports whether the registration that a message is for still stands.
func (v *View) Wants(m Message) bool {
	b := v.brokers[m.To]
	return b != nil && b.Epoch == m.Epoch && b.Contact == m.Endpoint
}
