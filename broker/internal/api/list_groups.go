package api

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/group"
	"klamm/internal/wire"
)

// ListGroups lists the groups that this broker coordinates. v4 filters them by
// state and v5 by type.
var listGroupsAPI = api{
	key: kmsg.ListGroups, max: 5,
	shape: wire.MustShape("strs@4+ strs@5+"),
	serve: answering(listGroups),
}

// classicGroupType is the only type here. The other, of KIP-848, needs KRaft.
const classicGroupType = "classic"

func listGroups(c call, request *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse) {
	var all []group.Summary
	if filterOf(request.TypesFilter)(classicGroupType) {
		response.ErrorCode = code(c.Groups.Each(c.arrived, func(p *group.Partition) { all = append(all, p.List()...) }))
	}
	wanted, seesAll := filterOf(request.StatesFilter), c.mayOnCluster(kmsg.ACLOperationDescribe)
	for _, found := range all {
		if wanted(string(found.State)) && (seesAll || c.may(kmsg.ACLOperationDescribe, groupResource(string(found.ID)))) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: string(found.ID), ProtocolType: found.ProtocolType, GroupState: string(found.State), GroupType: classicGroupType,
			})
		}
	}
}

// filterOf matches any of names, whatever their case, or anything if there are none.
func filterOf(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
