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

// addressOf finds a broker by the metadata that the controller last sent.
func (b *broker) addressOf(id kafka.BrokerID, listener kafka.ListenerName) (string, error) {
	endpoint, err := b.Cluster.Current().Endpoint(id, listener)
	return endpoint.Address(), err
}

// dialController returns a connection to whichever broker is the controller.
func (b *broker) dialController() *peer.Conn {
	settings := b.options.Config
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-broker-%d", b.self.ID),
		Timeout:  settings.ControllerSocketTimeout,
		Security: b.securityOf(cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener)),
		Address: func() (string, error) {
			return b.addressOf(b.Cluster.Current().Controller, cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener))
		},
	})
}

// dialAsController returns the controller's connection to one broker.
func (b *broker) dialAsController(_ kafka.BrokerID, endpoint kafka.Endpoint) controller.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-controller-%d", b.self.ID),
		Timeout:  b.options.Config.ControllerSocketTimeout,
		Security: b.securityOf(endpoint.Listener),
		Address:  func() (string, error) { return endpoint.Address(), nil },
	})
}

func (b *broker) driveFetcher(leader kafka.BrokerID, fetcher *replica.Fetcher) {
	settings := b.options.Config
	conn := peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-follower-%d", b.self.ID),
		Timeout:  settings.ReplicaSocketTimeout,
		Security: b.securityOf(settings.InterBrokerListener),
		Address:  func() (string, error) { return b.addressOf(leader, settings.InterBrokerListener) },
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
		Address:  func() (string, error) { return b.addressOf(leader, b.options.Config.InterBrokerListener) },
	})
}

func (b *broker) driveCourier(to kafka.BrokerID, courier peer.Caller) {
	settings := b.options.Config
	conn := peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-transactions-%d", b.self.ID),
		Timeout:  settings.RequestTimeout,
		Security: b.securityOf(settings.InterBrokerListener),
		Address:  func() (string, error) { return b.addressOf(to, settings.InterBrokerListener) },
	})
	b.loops.Go(func() { peer.Drive(b.life, courier, conn) })
}
