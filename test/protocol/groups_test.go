package protocol_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// awaitCoordinator returns once every group can be served.
func (r recording) awaitCoordinator() {
	harness.Eventually(r.t, "the coordinator loads", func() error {
		found := r.do(3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "any"}).(*kmsg.FindCoordinatorResponse)
		// One of these names hashes to each of the three partitions.
		described := r.do(5, &kmsg.DescribeGroupsRequest{Groups: []string{"a", "b", "c"}}).(*kmsg.DescribeGroupsResponse)
		return kerr.ErrorForCode(max(found.ErrorCode, described.Groups[0].ErrorCode, described.Groups[1].ErrorCode, described.Groups[2].ErrorCode))
	})
}

// member is a member of a group, which remembers what it was last told.
type member struct {
	group, id  string
	instance   *string
	generation int32
	topic      string
}

func (m *member) join() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}}
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 120_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

func (m *member) joined(response kmsg.Response) {
	m.id, m.generation = response.(*kmsg.JoinGroupResponse).MemberID, response.(*kmsg.JoinGroupResponse).Generation
}

func (m *member) sync(assignTo ...*member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for _, to := range assignTo {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: to.id, MemberAssignment: []byte(to.topic)})
	}
	return request
}

func (m member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m member) leave() *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func (m member) commit(topic string, offset int64, metadata string) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Offset: offset, Timestamp: -1, LeaderEpoch: 3, Metadata: &metadata},
		}}},
	}
}

func committed(response kmsg.Response) (errorCode int16) {
	return response.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

func (m member) describe() kmsg.Request {
	return &kmsg.DescribeGroupsRequest{Groups: []string{m.group}, IncludeAuthorizedOperations: true}
}

func groupRequests(r recording) {
	r.awaitCoordinator()
	r.newTopic("one", 1)
	r.askAll("a group", 0, 6, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g", CoordinatorKeys: []string{"g"}})
	for version := range int16(10) {
		m := &member{group: fmt.Sprint("alone-", version), topic: "one"}
		if m.joined(r.ask("first", version, m.join())); version >= 4 {
			m.joined(r.ask("with its id", version, m.join()))
		}
		r.ask("its own", min(version, 5), m.sync(m))
		r.ask("stable", min(version, 4), m.heartbeat())
		r.ask("stable", min(version, 5), m.describe())
		r.ask("the last member", min(version, 5), m.leave())
		r.ask("empty", min(version, 5), m.describe())
		r.ask("empty", min(version, 2), &kmsg.DeleteGroupsRequest{Groups: []string{m.group}})
		r.ask("gone", min(version, 5), m.describe())
	}
	twoMembers(r)

	for _, version := range []int16{0, 9} {
		r.ask("no group id", version, (&member{}).join())
		r.ask("unknown member", version, (&member{group: "absent", id: "stranger"}).join())
		brief := (&member{group: "brief"}).join()
		brief.SessionTimeoutMillis = 1
		r.ask("short session", version, brief)
	}
	stranger := &member{group: "absent", id: "stranger", generation: 1}
	r.askAll("unknown group", 0, 5, stranger.sync())
	r.askAll("unknown group", 0, 4, stranger.heartbeat())
	r.askAll("unknown group", 0, 5, stranger.leave())
	r.ask("unknown group", 2, &kmsg.DeleteGroupsRequest{Groups: []string{"absent"}})
}

func twoMembers(r recording) {
	first, second, other := &member{group: "pair", topic: "one"}, &member{group: "pair", topic: "two"}, r.another()
	first.joined(r.do(3, first.join()))
	r.ask("before the assignment", 4, first.heartbeat())
	r.ask("before the assignment", 9, first.commit("one", 1, ""))
	r.ask("before the assignment", 5, first.describe())
	r.do(5, first.sync(first))
	r.askAll("stable", 4, 5, &kmsg.ListGroupsRequest{StatesFilter: []string{"stable"}})
	r.ask("in use", 2, &kmsg.DeleteGroupsRequest{Groups: []string{"pair"}})
	alien := second.join()
	alien.Protocols[0].Name = "other"
	r.ask("no common protocol", 9, alien)

	joining := second.join()
	other.send(3, joining)
	harness.Eventually(r.t, "the rebalance starts", func() error {
		if r.do(4, first.heartbeat()).(*kmsg.HeartbeatResponse).ErrorCode != kerr.RebalanceInProgress.Code {
			return errors.New("the heartbeat does not say so")
		}
		return nil
	})
	r.ask("while rebalancing", 9, first.commit("one", 2, ""))
	r.ask("while rebalancing", 5, first.sync())
	old := *first
	first.joined(r.ask("the leader", 9, first.join()))
	second.joined(other.note("a follower", other.receive(joining)))
	syncing := second.sync()
	other.send(5, syncing)
	r.ask("the leader", 5, first.sync(first, second))
	other.note("a follower", other.receive(syncing))
	r.ask("a follower again", 9, second.join())
	r.ask("old generation", 4, old.heartbeat())
	r.ask("old generation", 9, old.commit("one", 3, ""))
	r.ask("an outsider", 9, member{group: "pair", generation: -1}.commit("one", 3, ""))
	r.ask("subscribed", 0, deleteOffset("pair", "one"))
}

func staticMemberRequests(r recording) {
	r.awaitCoordinator()
	for _, version := range []int16{5, 9} {
		m := &member{group: fmt.Sprint("static-", version), instance: new("instance"), topic: "one"}
		m.joined(r.ask("first", version, m.join()))
		r.ask("first", 5, m.sync(m))
		former := *m
		m.id = ""
		m.joined(r.ask("restarted", version, m.join()))
		r.ask("keeps its assignment", 5, m.sync())
		r.ask("fenced", 4, former.heartbeat())
		r.ask("fenced", version, former.join())
		r.ask("fenced", 5, former.leave())
		r.ask("stable", 5, m.describe())
		r.ask("by instance id", 5, member{group: m.group, instance: m.instance}.leave())
		r.ask("empty", 5, m.describe())
	}
}

func deleteOffset(group, topic string) kmsg.Request {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
	}}
}

func fetchOffset(group, topic string) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if topic != "" {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, Partitions: []int32{0}}}
	}
	return request
}

func commitRequests(r recording) {
	r.awaitCoordinator()
	topic, outsider := r.newTopic("committed", 1).name, member{group: "standalone", generation: -1}
	r.askAll("nothing yet", 0, 9, fetchOffset(outsider.group, topic))
	for version := range int16(10) {
		r.ask("an outsider", version, outsider.commit(topic, int64(version)+10, "note"))
		r.ask("read back", version, fetchOffset(outsider.group, topic))
	}
	r.askAll("every topic", 2, 9, fetchOffset(outsider.group, ""))
	r.ask("only offsets", 5, outsider.describe())
	r.askAll("unknown topic", 0, 9, outsider.commit("absent", 1, ""))
	r.ask("long metadata", 9, outsider.commit(topic, 1, strings.Repeat("x", 5000)))
	r.askAll("unknown group", 8, 9, member{group: "absent", id: "stranger", generation: 1}.commit(topic, 1, ""))
	r.ask("internal topic", 11, produce("__consumer_offsets", 0, batch(nil, "a")))

	r.ask("unknown group", 0, deleteOffset("absent", topic))
	r.ask("unknown topic", 0, deleteOffset(outsider.group, "absent"))
	r.ask("unused", 0, deleteOffset(outsider.group, topic))
	r.ask("deleted", 9, fetchOffset(outsider.group, topic))
}
