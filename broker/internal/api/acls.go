package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/auth"
	"klamm/internal/acl"
	"klamm/internal/wire"
	"klamm/kafka"
)

// In all three requests v1 brings prefixes, and v3 ACLs on users.

// DescribeAcls lists the ACLs in force on this broker that a filter picks.
var describeACLsAPI = api{
	key: kmsg.DescribeACLs, max: 3,
	shape: wire.MustShape("i8 str i8@1+ str str i8 i8"),
	serve: answering(describeACLs),
}

// CreateAcls writes ACLs to ZooKeeper. Any broker takes it.
var createACLsAPI = api{
	key: kmsg.CreateACLs, max: 3,
	shape: wire.MustShape("[ i8 str i8@1+ str str i8 i8 ]"),
	serve: answering(createACLs),
}

// DeleteAcls removes the ACLs that filters pick, and says which those were.
var deleteACLsAPI = api{
	key: kmsg.DeleteACLs, max: 3,
	shape: createACLsAPI.shape,
	serve: answering(deleteACLs),
}

func (c call) needOnACLs(operation kmsg.ACLOperation) error {
	if c.Gate.Authorizer == nil {
		return kafka.Errorf(kafka.SecurityDisabled, "this broker has no authorizer; set authorizer.class.name")
	}
	return c.needOnCluster(operation)
}

func checkFilter(filter acl.Filter) error {
	if err := filter.Check(); err != nil {
		return kafka.Errorf(kafka.InvalidRequest, "%w", err)
	}
	return nil
}

func describeACLs(c call, request *kmsg.DescribeACLsRequest, response *kmsg.DescribeACLsResponse) {
	filter := acl.Filter{
		Type: request.ResourceType, Kind: request.ResourcePatternType, Name: request.ResourceName,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, Permission: request.PermissionType,
	}
	if err := cmp.Or(c.needOnACLs(kmsg.ACLOperationDescribe), checkFilter(filter)); err != nil {
		response.ErrorCode, response.ErrorMessage = code(err), message(err)
		return
	}
	var pattern acl.Pattern
	for _, b := range c.Gate.Authorizer.List(filter) {
		if b.Pattern != pattern {
			pattern = b.Pattern
			response.Resources = append(response.Resources,
				kmsg.DescribeACLsResponseResource{ResourceType: b.Type, ResourceName: b.Name, ResourcePatternType: b.Kind})
		}
		last := &response.Resources[len(response.Resources)-1]
		last.ACLs = append(last.ACLs,
			kmsg.DescribeACLsResponseResourceACL{Principal: b.Principal, Host: b.Host, Operation: b.Operation, PermissionType: b.Permission})
	}
}

func createACLs(c call, request *kmsg.CreateACLsRequest, response *kmsg.CreateACLsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	var bindings []acl.Binding
	for _, asked := range request.Creations {
		bindings = append(bindings, acl.Binding{
			Pattern: acl.Pattern{Type: asked.ResourceType, Kind: asked.ResourcePatternType, Name: asked.ResourceName},
			Entry:   acl.Entry{Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType},
		})
	}
	var outcomes []error
	refusal := c.needOnACLs(kmsg.ACLOperationAlter)
	if refusal == nil {
		outcomes, refusal = c.Admin.CreateACLs(ctx, bindings)
	}
	for i := range bindings {
		err := refusal
		if err == nil {
			err = outcomes[i]
		}
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: code(err), ErrorMessage: message(err)})
	}
}

func deleteACLs(c call, request *kmsg.DeleteACLsRequest, response *kmsg.DeleteACLsResponse) {
	ctx, cancel := c.forZooKeeper()
	defer cancel()
	refusal := c.needOnACLs(kmsg.ACLOperationAlter)
	var filters []acl.Filter
	for _, asked := range request.Filters {
		filter := acl.Filter{
			Type: asked.ResourceType, Kind: asked.ResourcePatternType, Name: asked.ResourceName,
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		filters, refusal = append(filters, filter), cmp.Or(refusal, checkFilter(filter))
	}
	var deletions []auth.Deletion
	if refusal == nil {
		deletions, refusal = c.Admin.DeleteACLs(ctx, filters)
	}
	for i := range filters {
		deletion := auth.Deletion{Err: refusal}
		if refusal == nil {
			deletion = deletions[i]
		}
		result := kmsg.DeleteACLsResponseResult{ErrorCode: code(deletion.Err), ErrorMessage: message(deletion.Err)}
		for _, b := range deletion.Removed {
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: b.Type, ResourceName: b.Name, ResourcePatternType: b.Kind,
				Principal: b.Principal, Host: b.Host, Operation: b.Operation, PermissionType: b.Permission,
			})
		}
		response.Results = append(response.Results, result)
	}
}
