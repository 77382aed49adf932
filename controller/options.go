// Package controller is the role that one broker of a cluster holds at a time:
// it chooses each partition's leader, keeps the ISRs, moves replicas, deletes
// topics, and tells the brokers. It does all that through Kafka 3.9's znodes
// and requests, so Java brokers can serve under it and succeed it.
//
// There are three layers. The decisions are pure, in internal/cluster.
// [Machine] feeds them from ZooKeeper and carries out their writes, with no
// goroutine or clock of its own. [Controller] is the loop that gives a Machine
// time and connections. [Admin] stands apart: any broker creates a topic by
// writing its znode, and the controller's watch does the rest.
//
// Every write of the controller is fenced by the epoch that it won. Whatever
// goes wrong with a write, the remedy is to read again and decide again.
package controller

import (
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/internal/interbroker"
	"klamm/kafka"
)

// Options is what a controller needs from its broker.
type Options struct {
	ID     kafka.BrokerID
	Logger *zap.Logger
	Random io.Reader // For topic ids.
	// Settings is called at each use, so changes apply at once.
	Settings func() Settings
	// KnownTopicID returns the id under which this broker knows a topic, or
	// zero. It repairs a znode that an outside tool rewrote without its id, for
	// the replicas would refuse a new one. It may be nil.
	KnownTopicID func(topic string) kafka.TopicID
	// Elected, if set, is called when a partition has changed its leader. It must not block.
	Elected func(unclean bool)
}

// Settings are the broker's settings that the controller follows.
type Settings struct {
	Listener              kafka.ListenerName // The control plane's, or else the inter-broker one.
	UncleanLeaderElection bool               // For topics that do not say.
	DeleteTopicEnable     bool
	Protocol              interbroker.Protocol

	AutoLeaderRebalance       bool
	LeaderImbalanceCheck      time.Duration
	LeaderImbalancePercentage int

	// DemotedBrokers lead a partition only if no other replica can.
	DemotedBrokers []kafka.BrokerID
}

// Message is a request for one registration of a broker.
type Message struct {
	To       kafka.BrokerID
	Endpoint kafka.Endpoint
	Epoch    kafka.BrokerEpoch
	// Request has its version set. It shares slices with the requests to other
	// brokers, so they must not be changed.
	Request kmsg.Request

	term kafka.ControllerEpoch
}
