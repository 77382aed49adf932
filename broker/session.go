package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/metrics"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/wakeup"
	"klamm/zkstore"
)

// reconnectDelay spaces out attempts at a new session that fail at once.
const reconnectDelay = time.Second

func ensembleOptions(settings *config.Broker, logger *zap.Logger) zkstore.EnsembleOptions {
	return zkstore.EnsembleOptions{
		SessionTimeout:    settings.ZooKeeperSessionTimeout,
		ConnectionTimeout: settings.ZooKeeperConnectionTimeout,
		Security:          settings.ZooKeeperSecurity,
		Logger:            logger,
	}
}

// sessionObserver tells the broker of a broken connection, and the metrics of everything.
type sessionObserver struct {
	*metrics.Events
	disconnected *atomic.Bool
}

func (o sessionObserver) Disconnected() {
	o.disconnected.Store(true)
	o.Events.Disconnected()
}

// firstSession tries only once, since its failure is most likely a wrong setting.
func firstSession(ctx context.Context, zooKeeper zkstore.Connector) (*zkstore.Store, error) {
	store, err := zooKeeper.Connect(ctx)
	if err != nil && !errors.Is(err, zkstore.ErrLoginRefused) {
		return nil, fmt.Errorf("%w; check that ZooKeeper runs, and that zookeeper.connect names it", err)
	}
	return store, err
}

// keepSession holds a ZooKeeper session for as long as the broker lives.
func (b *broker) keepSession(candidate *controller.Controller) {
	logger := b.logging.Logger("zookeeper")
	for {
		b.useSession(b.Member.Store(), candidate)
		if b.life.Err() != nil {
			return
		}
		b.events.Expired()
		logger.Warn("The ZooKeeper session has expired; registering again")
		store, err := b.options.ZooKeeper.Connect(b.life)
		for ; err != nil; store, err = b.options.ZooKeeper.Connect(b.life) {
			if b.life.Err() != nil {
				return
			}
			logger.Warn("Cannot open a ZooKeeper session; still trying", zap.Error(err))
			wakeup.Wait(b.life, nil, time.Now().Add(reconnectDelay))
		}
		b.Member.Attach(store)
	}
}

// useSession steps the node, and stands for controller once it is registered,
// until the session or the broker ends.
func (b *broker) useSession(store *zkstore.Store, candidate *controller.Controller) {
	ctx, cancel := context.WithCancel(b.life)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() {
		select {
		case <-store.Expired():
			cancel()
		case <-ctx.Done():
		}
		store.Close() // This also ends every call that is waiting for ZooKeeper.
	})

	for standing := false; ctx.Err() == nil; {
		again, err := b.Step(time.Now())
		if err != nil {
			b.end(err)
			return
		}
		if !standing && b.Member.Registered() {
			standing = true
			helpers.Go(func() { candidate.Run(ctx, store) })
		}
		wakeup.Wait(ctx, b.Member.Wake(), again)
	}
}
