package broker

import (
	"context"
	"fmt"
	"time"

	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/interbroker"
	"klamm/internal/security/authn"
	"klamm/internal/security/login"
	"klamm/kafka"
	"klamm/zkstore"
)

// dialer makes connections to other brokers. None is opened before its first request.
type dialer struct {
	self     kafka.BrokerID
	settings *config.Broker
	security *authn.Listeners
}

// dial names the connection for its purpose, which shows in the other broker's logs.
func (d dialer) dial(purpose string, timeout time.Duration, listener kafka.ListenerName, address func() (kafka.Endpoint, error)) *peer.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-%s-%d", purpose, d.self),
		Timeout:  timeout,
		Security: func() login.Client { return d.security.Of(listener).Peer },
		Address:  address,
	})
}

// dialAsController goes by a broker's registration in ZooKeeper. The metadata
// cannot serve, since it is the controller that sends it.
func (d dialer) dialAsController(_ kafka.BrokerID, endpoint kafka.Endpoint) controller.Conn {
	return d.dial("controller", d.settings.ControllerSocketTimeout, endpoint.Listener, func() (kafka.Endpoint, error) { return endpoint, nil })
}

func (b *broker) dialer() dialer {
	return dialer{self: b.self.ID, settings: b.options.Config, security: b.security}
}

// dialController returns a connection to whichever broker is the controller.
func (b *broker) dialController() *peer.Conn {
	listener := peer.ControlListener(b.options.Config)
	return b.dialer().dial("broker", b.options.Config.ControllerSocketTimeout, listener, func() (kafka.Endpoint, error) {
		cluster := b.Cluster.Current()
		return cluster.Endpoint(cluster.Controller, listener)
	})
}

// dialBroker returns a connection that follows a broker if its address changes.
func (b *broker) dialBroker(to kafka.BrokerID, purpose string, timeout time.Duration) *peer.Conn {
	listener := b.options.Config.InterBrokerListener
	return b.dialer().dial(purpose, timeout, listener, func() (kafka.Endpoint, error) { return b.Cluster.Current().Endpoint(to, listener) })
}

// drive carries a step function's requests for as long as the broker lives.
func (b *broker) drive(caller peer.Caller, conn *peer.Conn) {
	b.loops.Go(func() { peer.Drive(b.life, caller, conn) })
}

func (b *broker) driveFetcher(leader kafka.BrokerID, fetcher *replica.Fetcher) {
	b.drive(fetcher, b.dialBroker(leader, "follower", b.options.Config.ReplicaSocketTimeout))
}

func (b *broker) driveCourier(to kafka.BrokerID, courier peer.Caller) {
	b.drive(courier, b.dialBroker(to, "transactions", b.options.Config.RequestTimeout))
}

// allotProducerIDs gets the next block: from the controller or, in a cluster at
// an older protocol version, straight from ZooKeeper.
func (b *broker) allotProducerIDs(ctx context.Context) (zkstore.ProducerIDBlock, error) {
	if b.options.Config.Protocol.Has(interbroker.ControllerAllotsProducerIDs) {
		return peer.AskForProducerIDs(ctx, b.dialController(), b.self.ID, b.Member.Epoch())
	}
	return b.Member.Store().AllocateProducerIDs(b.self.ID)
}
