package broker

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"klamm/broker/internal/console"
)

// listenHTTP starts the HTTP listener, unless it is off. It lives until stop is
// called, so probes are answered while the logs load and while they close.
func (b *broker) listenHTTP() (stop func(), err error) {
	if b.options.Config.HTTP.Address == "" {
		return func() {}, nil
	}
	if b.http, err = console.Listen(b.options.Config, b.logging.Logger("http")); err != nil {
		return nil, err
	}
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
	}, nil
}

// serveHTTP adds the routes that need the broker's parts.
func (b *broker) serveHTTP() {
	if b.http == nil {
		return
	}
}
