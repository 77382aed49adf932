package broker

import (
	"fmt"
	"net/http"

	"klamm/broker/internal/api"
	"klamm/broker/internal/console/page"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/peer"
	"klamm/kafka"
)

// serveConsole mounts the web page, which does nothing until it is opened.
func (b *broker) serveConsole(handler *api.Server) {
	surveyor := survey.New(b.Cluster, b.dialForConsole)
	b.loops.Go(func() {
		<-b.life.Done()
		surveyor.Forget()
	})
	b.http.Handle("/", page.New(page.Options{
		Self: b.self.ID, ClusterID: handler.ClusterID, Cluster: b.Cluster, Settings: b.Settings, Store: b.Member.Store, Surveyor: surveyor,
		Viewer: func(*http.Request) (page.Viewer, bool) { return page.Anyone{}, true },
	}))
}

func (b *broker) dialForConsole(to kafka.BrokerID) survey.Conn {
	return peer.NewConn(peer.Options{
		ClientID: fmt.Sprintf("klamm-console-%d", b.self.ID),
		Timeout:  b.options.Config.RequestTimeout,
		Security: b.securityOf(b.options.Config.InterBrokerListener),
		Address:  func() (string, error) { return b.addressOf(to, b.options.Config.InterBrokerListener) },
	})
}
