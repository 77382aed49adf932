package broker

import (
	"fmt"

	"klamm/broker/internal/console/login"
	"klamm/broker/internal/console/page"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/peer"
	"klamm/kafka"
)

// serveConsole mounts the web page, which does nothing until it is opened.
func (b *broker) serveConsole(guard *login.Guard, clusterID string) {
	b.surveyor = survey.New(b.Cluster, b.dialForConsole)
	b.http.Handle("/", page.New(page.Options{
		Self: b.self.ID, ClusterID: clusterID, Cluster: b.Cluster, Settings: b.Settings, Store: b.Member.Store, Surveyor: b.surveyor,
		Guard: guard,
	}))
}

func (b *broker) dialForConsole(to kafka.BrokerID) survey.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-console-%d", b.self.ID),
		Timeout:  b.options.Config.RequestTimeout,
		Security: b.securityOf(b.options.Config.InterBrokerListener),
		Address: func() (kafka.Endpoint, error) {
			return b.Cluster.Current().Endpoint(to, b.options.Config.InterBrokerListener)
		},
	})
}
