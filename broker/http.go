package broker

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/broker/internal/api"
	"klamm/broker/internal/auth"
	"klamm/broker/internal/console"
	"klamm/broker/internal/console/login"
	"klamm/broker/internal/console/page"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/group"
	"klamm/broker/internal/metrics"
	"klamm/broker/internal/network"
	"klamm/kafka"
)

// lagTimeout is short, since a leader that hangs holds up the lag of all groups.
const lagTimeout = 3 * time.Second

// listenHTTP starts the HTTP listener, unless it is off. It lives until stop is
// called, so probes are answered while the logs load and while they close.
func (b *broker) listenHTTP() (stop func(), err error) {
	if b.options.Config.HTTP.Address == "" {
		return func() {}, nil
	}
	if b.http, err = console.Listen(b.options.Config, b.logging.Logger("http")); err != nil {
		return nil, err
	}
	b.probes.broker = b
	b.http.Handle("GET /livez", probe(func() error { return nil }))
	b.http.Handle("GET /readyz", probe(b.probes.ready))
	b.http.Handle("GET /safe-to-stop", probe(b.probes.safeToStop))
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { b.http.Serve(ctx) })
	b.logger.Info("Serving metrics and the console", zap.String("url", b.http.URL()))
	if b.options.ListeningHTTP != nil {
		b.options.ListeningHTTP(b.http.URL())
	}
	return func() {
		cancel()
		serving.Wait()
		if b.surveyor != nil {
			b.surveyor.Forget()
		}
	}, nil
}

// serveHTTP adds the routes that need the broker's parts.
func (b *broker) serveHTTP(handler *api.Server, server *network.Server) {
	if b.http == nil {
		return
	}
	b.probes.stage.Store(catchingUp)
	lag := metrics.NewLag(b.Cluster, b.groupPositions, func(leader kafka.BrokerID) survey.Conn { return b.dialBroker(leader, "lag", lagTimeout) })
	b.loops.Go(func() { lag.Run(b.life) })
	guard := &login.Guard{
		Config: b.options.Config, Listener: b.security.Of, Credentials: b.Credentials, Authorizer: b.Authorizer, Logger: b.logging.Logger("http"),
	}
	b.http.OfferTLS(guard.TLS)
	b.serveMetrics(guard, metrics.Sources{
		Node: b.Node, Self: b.self.ID, API: handler, Events: &b.events, Lag: lag, Connections: server.Connections,
		FailedHandshakes: server.FailedHandshakes,
	})
	b.serveProfiles(guard)
	b.serveConsole(guard, handler.ClusterID)
}

func (b *broker) serveMetrics(guard *login.Guard, sources metrics.Sources) {
	scrape := metrics.Handler(sources, b.logging.Logger("http"))
	handler := guard.Require("Describe on the cluster",
		func(who auth.Subject) bool { return b.Authorizer.Allows(who, kmsg.ACLOperationDescribe, auth.Cluster) },
		func(w http.ResponseWriter, r *http.Request, who auth.Subject) {
			scrape(w, r, metrics.Rights{Authorizer: b.Authorizer, Scraper: who})
		})
	if !b.options.Config.HTTP.MetricsLogin {
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scrape(w, r, metrics.Rights{}) })
	}
	b.http.Handle("GET /metrics", handler)
}

func (b *broker) serveProfiles(guard *login.Guard) {
	if !b.options.Config.HTTP.Profiles {
		return
	}
	profiles := console.Profiles()
	b.http.Handle("GET /debug/pprof/", guard.Require("a super user",
		func(who auth.Subject) bool { return b.Authorizer.Unrestricted(who.Principal) },
		func(w http.ResponseWriter, r *http.Request, _ auth.Subject) { profiles.ServeHTTP(w, r) }))
}

// groupPositions leaves out the groups that are still being loaded.
func (b *broker) groupPositions() (all []group.Position) {
	_ = b.Groups.Each(time.Now(), func(p *group.Partition) { all = p.AppendPositions(all) })
	return all
}

// serveConsole mounts the web page, which does nothing until it is opened.
func (b *broker) serveConsole(guard *login.Guard, clusterID string) {
	b.surveyor = survey.New(b.Cluster, func(to kafka.BrokerID) survey.Conn {
		return b.dialBroker(to, "console", b.options.Config.RequestTimeout)
	})
	b.http.Handle("/", page.New(page.Options{
		Self: b.self.ID, ClusterID: clusterID, Cluster: b.Cluster, Settings: b.Settings, Store: b.Member.Store, Surveyor: b.surveyor,
		Guard: guard,
	}))
}
