package api

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/credential"
	"klamm/internal/wire"
	"klamm/kafka"
)

// DescribeUserScramCredentials lists the mechanisms and iterations of some users,
// or of all, and none of their keys (KIP-554).
var describeUserSCRAMCredentialsAPI = api{
	key: kmsg.DescribeUserSCRAMCredentials, max: 0,
	shape: wire.MustShape("[ str ]"),
	serve: answering(describeUserSCRAMCredentials),
}

func describeUserSCRAMCredentials(c call, request *kmsg.DescribeUserSCRAMCredentialsRequest, response *kmsg.DescribeUserSCRAMCredentialsResponse) {
	ctx, cancel := c.withinRequestTimeout()
	defer cancel()
	failure := c.needOnCluster(kmsg.ACLOperationDescribe)
	if failure == nil {
		failure = c.Admin.RefreshUsers(ctx)
	}
	response.ErrorCode, response.ErrorMessage = code(failure), message(failure)
	twice := repeated(request.Users, func(user kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return user.Name })
	names := slices.Sorted(maps.Keys(twice))
	if len(names) == 0 && failure == nil {
		names = c.Credentials.Names()
	}
	for _, name := range names {
		result, err := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}, failure
		switch set := c.Credentials.Of(name); {
		case err != nil:
		case twice[name]:
			err = kafka.Errorf(kafka.DuplicateResource, "the request names the user twice")
		case len(set) == 0:
			err = kafka.Errorf(kafka.ResourceNotFound, "the user has no SCRAM credential")
		default:
			result.CredentialInfos = credentialInfos(set)
		}
		result.ErrorCode, result.ErrorMessage = code(err), message(err)
		response.Results = append(response.Results, result)
	}
}

func credentialInfos(set credential.Set) (infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo) {
	for _, number := range slices.Sorted(maps.Keys(credential.Mechanisms)) {
		if stored, has := set[credential.Mechanisms[number]]; has {
			infos = append(infos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: number, Iterations: stored.Iterations})
		}
	}
	return infos
}
