package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
)

// DescribeGroups gives groups' states and members. One that does not exist is
// not an error: it is Dead.
var describeGroupsAPI = api{
	key: kmsg.DescribeGroups, max: 5,
	shape: wire.MustShape("strs bool@3+"),
	serve: answering(describeGroups),
}

func describeGroups(c call, request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse) {
	answered := map[string]bool{}
	for _, id := range request.Groups {
		if answered[id] {
			continue
		}
		answered[id] = true
		var found group.Description
		err := c.withGroup(kmsg.ACLOperationDescribe, id, func(p *group.Partition) { found = p.Describe(group.ID(id)) })
		answer := kmsg.NewDescribeGroupsResponseGroup()
		answer.Group, answer.ErrorCode = id, code(err)
		answer.State, answer.ProtocolType, answer.Protocol = string(found.State), found.ProtocolType, found.Protocol
		for _, m := range found.Members {
			answer.Members = append(answer.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: string(m.ID), InstanceID: m.Instance.OnWire(), ClientID: m.ClientID, ClientHost: m.ClientHost,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		if request.IncludeAuthorizedOperations && err == nil {
			answer.AuthorizedOperations = c.authorizedOperations(groupResource(id))
		}
		response.Groups = append(response.Groups, answer)
	}
}
