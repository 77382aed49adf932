package broker

import (
	"cmp"
	"fmt"
	"time"

	"klamm/broker/internal/metrics"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/controller"
	"klamm/kafka"
)

// dialController returns a connection to whichever broker is the controller.
func (b *broker) dialController() *peer.Conn {
	settings := b.options.Config
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-broker-%d", b.self.ID),
		Timeout:  settings.ControllerSocketTimeout,
		Security: b.securityOf(cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener)),
		Address: func() (kafka.Endpoint, error) {
			return b.Cluster.Current().Endpoint(b.Cluster.Current().Controller, cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener))
		},
	})
}

// dialAsController returns the controller's connection to one broker.
func (b *broker) dialAsController(_ kafka.BrokerID, endpoint kafka.Endpoint) controller.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-controller-%d", b.self.ID),
		Timeout:  b.options.Config.ControllerSocketTimeout,
		Security: b.securityOf(endpoint.Listener),
		Address:  func() (kafka.Endpoint, error) { return endpoint, nil },
	})
}

func (b *broker) driveFetcher(leader kafka.BrokerID, fetcher *replica.Fetcher) {
	settings := b.options.Config
	conn := peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-follower-%d", b.self.ID),
		Timeout:  settings.ReplicaSocketTimeout,
		Security: b.securityOf(settings.InterBrokerListener),
		Address: func() (kafka.Endpoint, error) {
			return b.Cluster.Current().Endpoint(leader, settings.InterBrokerListener)
		},
	})
	b.loops.Go(func() { peer.Drive(b.life, fetcher, conn) })
}

// lagTimeout is short, since a leader that hangs holds up the lag of all groups.
const lagTimeout = 3 * time.Second

func (b *broker) dialForLag(leader kafka.BrokerID) metrics.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-lag-%d", b.self.ID),
		Timeout:  lagTimeout,
		Security: b.securityOf(b.options.Config.InterBrokerListener),
		Address: func() (kafka.Endpoint, error) {
			return b.Cluster.Current().Endpoint(leader, b.options.Config.InterBrokerListener)
		},
	})
}

func (b *broker) driveCourier(to kafka.BrokerID, courier peer.Caller) {
	settings := b.options.Config
	conn := peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-transactions-%d", b.self.ID),
		Timeout:  settings.RequestTimeout,
		Security: b.securityOf(settings.InterBrokerListener),
		Address:  func() (kafka.Endpoint, error) { return b.Cluster.Current().Endpoint(to, settings.InterBrokerListener) },
	})
	b.loops.Go(func() { peer.Drive(b.life, courier, conn) })
}
