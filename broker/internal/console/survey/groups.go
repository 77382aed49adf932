package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// Group is a group as its coordinator describes it.
type Group struct {
	Name        string
	State       string
	Kind        string // "consumer", "connect", or empty if it only commits offsets.
	Assignor    string
	Coordinator kafka.BrokerID
	Members     []Member
	Committed   map[kafka.TopicPartition]kafka.Offset
}

// Member is one client in a group.
type Member struct {
	ID, ClientID, Host string
	Assigned           []kafka.TopicPartition
}

// listGroups describes the groups that one broker coordinates.
func listGroups(ctx context.Context, conn Conn, coordinator kafka.BrokerID) ([]*Group, error) {
	listed, err := ask[*kmsg.ListGroupsResponse](ctx, conn, &kmsg.ListGroupsRequest{Version: 2})
	if err != nil {
		return nil, err
	}
	refusal := errorOf(listed.ErrorCode) // A coordinator that is loading still lists what it has.
	request := &kmsg.DescribeGroupsRequest{Version: 2}
	for _, group := range listed.Groups {
		request.Groups = append(request.Groups, group.Group)
	}
	described, err := ask[*kmsg.DescribeGroupsResponse](ctx, conn, request)
	if err != nil {
		return nil, err
	}
	var groups []*Group
	for _, group := range described.Groups {
		if refusal = cmp.Or(refusal, errorOf(group.ErrorCode)); group.ErrorCode == 0 {
			groups = append(groups, groupOf(group, coordinator))
		}
	}
	for _, group := range groups {
		refusal = cmp.Or(refusal, group.readCommitted(ctx, conn))
	}
	if refusal != nil {
		return groups, fmt.Errorf("describing groups: %w", refusal)
	}
	return groups, nil
}

func groupOf(described kmsg.DescribeGroupsResponseGroup, coordinator kafka.BrokerID) *Group {
	group := &Group{
		Name: described.Group, State: described.State, Kind: described.ProtocolType, Assignor: described.Protocol,
		Coordinator: coordinator, Committed: map[kafka.TopicPartition]kafka.Offset{},
	}
	for _, m := range described.Members {
		member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}
		// An assignment is opaque to brokers, and only consumers' has a known form.
		var assignment kmsg.ConsumerMemberAssignment
		if group.Kind == "consumer" && assignment.ReadFrom(m.MemberAssignment) == nil {
			for _, topic := range assignment.Topics {
				member.Assigned = kafka.AppendPartitions(member.Assigned, topic.Topic, topic.Partitions)
			}
		}
		group.Members = append(group.Members, member)
	}
	slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return group
}

func (g *Group) readCommitted(ctx context.Context, conn Conn) error {
	response, err := ask[*kmsg.OffsetFetchResponse](ctx, conn, &kmsg.OffsetFetchRequest{Version: 5, Group: g.Name})
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 && partition.Offset >= 0 {
				g.Committed[partitionOf(topic.Topic, partition.Partition)] = kafka.Offset(partition.Offset)
			}
		}
	}
	return errorOf(response.ErrorCode)
}
