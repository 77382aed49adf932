package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/auth"
	"klamm/internal/wire"
	"klamm/kafka"
)

// DescribeCluster is Metadata without the topics. From v1 a client may ask for
// KRaft's controllers, which a ZooKeeper cluster does not have.
var describeClusterAPI = api{
	key: kmsg.DescribeCluster, max: 1,
	shape: wire.MustShape("bool i8@1+"),
	serve: answering(describeCluster),
}

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func describeCluster(c call, request *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse) {
	if request.EndpointType != brokerEndpoints {
		failure := kafka.UnsupportedEndpointType
		if request.EndpointType == controllerEndpoints {
			failure = kafka.MismatchedEndpointType
		}
		response.ErrorCode, response.ErrorMessage = code(failure), new("this is a broker, and it describes only brokers")
		return
	}
	cluster := c.knownCluster()
	response.ClusterID = c.ClusterID
	if cluster.IsLive(cluster.Controller) {
		response.ControllerID = int32(cluster.Controller)
	}
	for _, broker := range cluster.Brokers {
		if endpoint, listens := broker.Endpoint(c.client.Listener); listens {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: int32(broker.ID), Host: endpoint.Host, Port: endpoint.Port, Rack: wire.Nullable(broker.Rack),
			})
		}
	}
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = c.authorizedOperations(auth.Cluster)
	}
}
