package broker

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/controller"
	"klamm/internal/wakeup"
	"klamm/zkstore"
)

// reconnectDelay spaces out attempts at a new session that fail at once.
const reconnectDelay = time.Second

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
