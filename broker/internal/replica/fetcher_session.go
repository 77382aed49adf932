package replica

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// lastFetchByName is the newest version that can fetch a topic without an id.
const lastFetchByName = 12

// followerSession is a follower's side of a fetch session (KIP-227). It knows
// what the leader remembers, so that a request names only what has changed.
type followerSession struct {
	id    int32
	epoch int32 // newSessionEpoch makes the next request a full one.

	members    map[*Partition]*sessionPartition
	withoutIDs int
	// byName is how the session in force names topics, and byKey finds its members.
	byName bool
	byKey  map[PartitionKey]*sessionPartition

	changed   []*sessionPartition
	forgotten []PartitionKey
	// fullRequests rotates the order of full requests. A leader that declines a
	// session serves them in order, and would otherwise starve the last.
	fullRequests int
	request      kmsg.FetchRequest // Reused, since there is one for every reply.
}

// sessionPartition is a partition as the leader has been, or is about to be, told of it.
type sessionPartition struct {
	followed         *followed
	topicID          kafka.TopicID
	position         position
	changed, removed bool
}

func (s *followerSession) keyOf(m *sessionPartition) PartitionKey {
	tp := m.followed.partition.id
	if s.byName {
		return PartitionKey{Topic: tp.Topic, Partition: tp.Partition}
	}
	return PartitionKey{TopicID: m.topicID, Partition: tp.Partition}
}

// put adds a partition, or moves it to a new position.
func (s *followerSession) put(one *followed, at position) {
	m := s.members[one.partition]
	if m == nil {
		if s.members == nil {
			s.members, s.byKey = map[*Partition]*sessionPartition{}, map[PartitionKey]*sessionPartition{}
		}
		m = &sessionPartition{followed: one, topicID: one.partition.log.TopicID()}
		s.members[one.partition], s.byKey[s.keyOf(m)] = m, m
		if m.topicID.IsZero() {
			s.withoutIDs++
		}
	} else if m.followed == one && m.position == at {
		return
	}
	m.followed, m.position = one, at
	if !m.changed {
		m.changed = true
		s.changed = append(s.changed, m)
	}
}

func (s *followerSession) remove(one *followed) {
	m := s.members[one.partition]
	if m == nil || m.followed != one {
		return
	}
	m.removed = true
	delete(s.members, one.partition)
	if m.topicID.IsZero() {
		s.withoutIDs--
	}
	if key := s.keyOf(m); s.byKey[key] == m {
		delete(s.byKey, key)
		s.forgotten = append(s.forgotten, key)
	}
}

// member returns the partition that a response names, or nil.
func (s *followerSession) member(key PartitionKey) *followed {
	if m := s.byKey[key]; m != nil {
		return m.followed
	}
	return nil
}

// restart makes the next request a full one. It keeps the id, so that the
// leader can drop the old session.
func (s *followerSession) restart() { s.epoch = newSessionEpoch }

// nextRequest returns nil if there is nothing to fetch.
func (s *followerSession) nextRequest(version int16) *kmsg.FetchRequest {
	byName := s.withoutIDs > 0 || version <= lastFetchByName
	if len(s.members) == 0 || s.byName != byName {
		s.restart()
	}
	if s.epoch == newSessionEpoch {
		s.startOver(byName)
	}
	if len(s.members) == 0 {
		return nil
	}

	request := &s.request
	*request = kmsg.FetchRequest{Topics: request.Topics[:0]}
	request.Default()
	request.Version, request.SessionID, request.SessionEpoch = version, s.id, s.epoch
	if s.byName {
		request.Version = lastFetchByName
	}
	for _, m := range s.changed {
		if m.changed = false; !m.removed {
			addToFetch(request, s.keyOf(m), m.position)
		}
	}
	for _, key := range s.forgotten {
		if s.byKey[key] == nil { // Unless it has come back since.
			request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{
				Topic: key.Topic, TopicID: key.TopicID, Partitions: []int32{int32(key.Partition)},
			})
		}
	}
	clear(s.changed)
	s.changed, s.forgotten = s.changed[:0], nil
	return request
}

// startOver has the next request name every partition.
func (s *followerSession) startOver(byName bool) {
	s.byName, s.forgotten = byName, nil
	clear(s.byKey)
	all := slices.SortedFunc(maps.Values(s.members), func(a, b *sessionPartition) int {
		return cmp.Or(a.followed.partition.id.Compare(b.followed.partition.id), bytes.Compare(a.topicID[:], b.topicID[:]))
	})
	for _, m := range all {
		s.byKey[s.keyOf(m)] = m
	}
	s.fullRequests++
	first := s.fullRequests % max(len(all), 1)
	s.changed = slices.Concat(all[first:], all[:first])
}

func addToFetch(request *kmsg.FetchRequest, key PartitionKey, at position) {
	n := len(request.Topics)
	if n == 0 || request.Topics[n-1].Topic != key.Topic || request.Topics[n-1].TopicID != key.TopicID {
		request.Topics = slices.Grow(request.Topics, 1)[:n+1]
		topic := &request.Topics[n]
		topic.Topic, topic.TopicID, topic.Partitions = key.Topic, key.TopicID, topic.Partitions[:0]
	}
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition = int32(key.Partition)
	asked.CurrentLeaderEpoch, asked.LastFetchedEpoch = int32(at.leaderEpoch), int32(at.lastEpoch)
	asked.FetchOffset, asked.LogStartOffset = int64(at.offset), int64(at.logStart)
	asked.PartitionMaxBytes = at.maxBytes
	topic := &request.Topics[len(request.Topics)-1]
	topic.Partitions = append(topic.Partitions, asked)
}

// answered moves the session on. After an error it must be restarted.
func (s *followerSession) answered(response *kmsg.FetchResponse) error {
	if response.ErrorCode != 0 {
		return kafka.ErrorCode(response.ErrorCode)
	}
	if s.id = response.SessionID; s.id == 0 {
		s.restart()
	} else {
		s.epoch = nextSessionEpoch(s.epoch)
	}
	return nil
}
