package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
)

// DeleteGroups removes groups that have no members, with their offsets.
var deleteGroupsAPI = api{
	key: kmsg.DeleteGroups, max: 2,
	shape: wire.MustShape("strs"),
	serve: deferring(deleteGroups),
}

func deleteGroups(c call, request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse, finish func()) {
	slices.Sort(request.Groups)
	ids := slices.Compact(request.Groups)
	response.Groups = make([]kmsg.DeleteGroupsResponseGroup, len(ids))
	oneDone := afterAll(len(ids), finish)
	for i, id := range ids {
		answer := func(err error) {
			response.Groups[i] = kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: code(err)}
			oneDone()
		}
		if err := c.withGroup(kmsg.ACLOperationDelete, id, func(p *group.Partition) { p.Delete(c.arrived, group.ID(id), answer) }); err != nil {
			answer(err)
		}
	}
}
