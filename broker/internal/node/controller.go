package node

import (
	"klamm/broker/internal/api"
	"klamm/broker/internal/peer"
	"klamm/controller"
	"klamm/kafka"
)

// Controller is what a node needs of its candidate for controller.
type Controller interface {
	api.Controller
	TopicConfigChanged(topic string)
}

// ControllerOptions are those for this broker's candidate for controller.
func (n *Node) ControllerOptions() controller.Options {
	return controller.Options{
		ID:     n.options.Identity.BrokerID,
		Logger: n.options.Logging.Logger("controller"),
		Random: n.options.Random,
		Settings: func() controller.Settings {
			broker := n.Settings.Broker()
			return controller.Settings{
				Listener:                  peer.ControlListener(broker),
				UncleanLeaderElection:     broker.DefaultTopic.UncleanLeaderElection,
				DeleteTopicEnable:         broker.DeleteTopicEnable,
				AutoLeaderRebalance:       broker.AutoLeaderRebalance,
				LeaderImbalanceCheck:      broker.LeaderImbalanceCheckInterval,
				LeaderImbalancePercentage: int(broker.LeaderImbalancePercentage),
				DemotedBrokers:            broker.DemotedBrokers,
				Protocol:                  broker.Protocol,
			}
		},
		KnownTopicID: n.knownTopicID,
	}
}

// knownTopicID is the id that this broker has heard of or has on its disks, or else zero.
func (n *Node) knownTopicID(name string) kafka.TopicID {
	if topic := n.Cluster.Current().Topic(name); topic != nil && !topic.ID.IsZero() {
		return topic.ID
	}
	for _, log := range n.Logs.Logs() {
		if log.Partition().Topic == name && !log.TopicID().IsZero() {
			return log.TopicID()
		}
	}
	return kafka.TopicID{}
}
