// Package broker runs a Klamm broker: it builds one from its parts, starts it,
// and stops it. The parts are under internal, and docs/architecture.md is the
// map of them.
package broker

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metrics"
	"klamm/broker/internal/network"
	"klamm/broker/internal/node"
	"klamm/broker/internal/peer"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/logging"
	"klamm/internal/security/authn"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/zkstore"
)

// Options say which broker to run.
type Options struct {
	Config *config.Broker
	// Warnings, from loading Config, are the first lines of the log.
	Warnings []config.Warning
	// Log receives the broker's own log.
	Log io.Writer
	// ZooKeeper, if set, is used in place of the ensemble that Config names.
	ZooKeeper zkstore.Connector
	// Started, if set, is called once the broker is registered and serving.
	Started func(kafka.Broker)
	// ListeningHTTP, if set, is given the URL of the console before Started is
	// called. It is not called if klamm.http.listener is off.
	ListeningHTTP func(url string)
}

// broker is a node with the loops and sockets that bring it to life.
type broker struct {
	*node.Node
	options   Options
	logging   *logging.Logs
	logger    *zap.Logger
	self      kafka.Broker
	listeners []*network.Listener
	security  *authn.Listeners // Nil until loadSecurity.
	http      *console.Server  // Nil if it is off.
	surveyor  *survey.Surveyor // Nil until the console is served.
	probes    probes
	events    metrics.Events
	// disconnected is set whenever the connection to ZooKeeper breaks.
	disconnected atomic.Bool

	// life ends when the broker stops serving, which is after the controlled
	// shutdown. Every loop runs under it and is counted in loops.
	life  context.Context
	end   context.CancelCauseFunc
	loops sync.WaitGroup
}

// errStopped is the cause of an orderly end.
var errStopped = errors.New("the broker was stopped")

// Run starts a broker and serves until ctx ends. It then hands its leaderships
// over and closes its logs. An error says why the broker could not start, or
// could not go on.
func Run(ctx context.Context, options Options) error {
	logs, err := logging.New(options.Log, options.Config.LogLevel)
	if err != nil {
		return err
	}
	logger := logs.Logger("broker")
	for _, warning := range options.Warnings {
		logger.Warn(warning.String())
	}
	for {
		b := &broker{options: options, logging: logs, logger: logger}
		if err := b.run(ctx); !errors.Is(err, errStartAgain) {
			return err
		}
		logger.Warn("The ZooKeeper session expired during the start; starting again")
	}
}

var errStartAgain = errors.New("the start outlasted its session")

// run is one attempt at a broker's whole life.
func (b *broker) run(ctx context.Context) error {
	b.life, b.end = context.WithCancelCause(context.WithoutCancel(ctx))
	defer b.end(errStopped)
	stopHTTP, err := b.listenHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	defer b.closeSecurity()
	if err := b.start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, zkstore.ErrSessionExpired) {
			return errStartAgain
		}
		return err
	}
	b.serve()
	b.logger.Info("Started", zap.Int32("brokerId", int32(b.self.ID)), zap.Stringers("endpoints", b.self.Endpoints))
	if b.options.Started != nil {
		b.options.Started(b.self)
	}

	select {
	case <-ctx.Done():
		b.probes.stage.Store(stopping)
		b.handOver()
	case <-b.life.Done():
	}
	return b.stop()
}

// serve starts every loop: one for each listener, and one around each step function.
func (b *broker) serve() {
	controlling := b.ControllerOptions()
	controlling.Elected = b.events.Elected
	candidate := controller.New(controlling, b.dialer().dialAsController)
	producerIDs := &peer.ProducerIDs{Allot: b.allotProducerIDs}
	settings := b.options.Config
	handler := b.Serve(candidate, producerIDs)
	limits := b.newConnectionLimits()
	server := network.NewServer(network.Options{
		Handler:               handler,
		Logger:                b.logging.Logger("network"),
		TLS:                   b.tlsOf,
		AuthenticationTimeout: settings.Security.AuthenticationTimeout,
		MaxRequestBytes:       int(settings.SocketRequestMaxBytes),
		MaxQueuedBytes:        settings.QueuedMaxRequestBytes,
		MaxIdle:               settings.ConnectionsMaxIdle,
		SendBuffer:            int(settings.SocketSendBufferBytes),
		ReceiveBuffer:         int(settings.SocketReceiveBufferBytes),
		ConnectionLimits:      limits.of,
		Pace:                  limits.pace,
	})
	for _, listener := range b.listeners {
		b.loops.Go(func() { server.Serve(b.life, listener) })
	}
	b.loops.Go(func() { b.Logs.Run(b.life) })
	b.drive(b.Replicas.Proposer(), b.dialController())
	b.loops.Go(func() { b.keepSession(candidate) })
	for _, part := range b.Steppers() {
		b.loops.Go(func() {
			for alarm := (wakeup.Alarm{}); b.life.Err() == nil; {
				alarm.Wait(b.life, part.Wake(), part.Step(time.Now()))
			}
		})
	}
	b.serveHTTP(handler, server)
}

// stop ends the loops before it closes the logs that they use.
func (b *broker) stop() error {
	b.probes.stage.Store(stopping)
	b.end(errStopped)
	b.loops.Wait()
	b.Admin.Wait()
	err := b.Logs.Close()
	if cause := context.Cause(b.life); !errors.Is(cause, errStopped) {
		return errors.Join(cause, err)
	}
	if err == nil {
		b.logger.Info("Stopped")
	}
	return err
}
