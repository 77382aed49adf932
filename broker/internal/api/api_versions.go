package api

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/internal/wire"
	"klamm/kafka"
)

// ApiVersions is the first request of most connections. From v3 the client
// names its software (KIP-511).
var apiVersionsAPI = api{
	key: kmsg.ApiVersions, max: 4,
	shape: wire.MustShape("str@3+ str@3+"),
	serve: answering(apiVersions),
}

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func apiVersions(c call, request *kmsg.ApiVersionsRequest, response *kmsg.ApiVersionsResponse) {
	if request.Version >= 3 &&
		(!softwareName.MatchString(request.ClientSoftwareName) || !softwareName.MatchString(request.ClientSoftwareVersion)) {
		response.ErrorCode = code(kafka.InvalidRequest)
		return
	}
	response.ApiKeys = c.advertised
	response.FinalizedFeaturesEpoch = c.FeaturesEpoch()
}

// refuseAPIVersions answers a client that is newer than this broker, in the one
// form that every client can read. The client then asks again, at a version
// within the range that it is given.
func refuseAPIVersions(c call, a *api) network.Reply {
	response := kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = code(kafka.UnsupportedVersion)
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(a.key), MinVersion: a.min, MaxVersion: a.max}}
	return readyReply{c, response}
}
