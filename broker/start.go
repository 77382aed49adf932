package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/member"
	"klamm/broker/internal/node"
	"klamm/broker/internal/tier/objects"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

// start takes the broker as far as its registration. The checks that can refuse
// come before anything is written to the disks. Nothing listens until the logs
// are loaded, so that clients are refused at once and go to another broker.
func (b *broker) start(ctx context.Context) (err error) {
	objectStore, err := objects.Open(&b.options.Config.Tiering)
	if err != nil {
		return err
	}
	dirs, err := logstore.Lock(b.options.Config.LogDirs)
	if err != nil {
		return err
	}
	store, identity, err := b.introduce(ctx, dirs.Identity())
	if err != nil {
		return errors.Join(err, dirs.Unlock())
	}
	// Closing the session is what ends a ZooKeeper call that is waiting.
	spareSession := context.AfterFunc(ctx, store.Close)
	defer func() {
		if spareSession(); err != nil {
			store.Close()
		}
	}()

	b.Node, err = node.Open(ctx, node.Options{
		Config: b.options.Config, Logging: b.logging,
		Dirs: dirs, Identity: identity, Store: store, Listeners: b.security,
		Now: time.Now, Random: rand.Reader,
		RecoveryThreads: max(runtime.GOMAXPROCS(0), int(b.options.Config.RecoveryThreadsPerDir)*len(b.options.Config.LogDirs)),
		DriveFetcher:    b.driveFetcher,
		Objects:         objectStore,
		Spawn:           func(work func(context.Context)) { b.loops.Go(func() { work(b.life) }) },
		DriveCourier:    b.driveCourier,
	})
	if err != nil {
		return err
	}
	if err := b.register(ctx); err != nil {
		b.closeListeners()
		return errors.Join(err, b.Logs.Close())
	}
	return nil
}

// introduce opens the first session and settles who this broker is.
func (b *broker) introduce(ctx context.Context, disks logstore.Identity) (*zkstore.Store, logstore.Identity, error) {
	// Binding for a moment finds a port that is taken, and the addresses to advertise.
	err := b.listen()
	if b.closeListeners(); err != nil {
		return nil, disks, err
	}
	settings := b.options.Config
	if b.options.ZooKeeper == nil {
		options := ensembleOptions(settings, b.logging.Logger("zookeeper"))
		options.Observer = sessionObserver{&b.events, &b.disconnected}
		if b.options.ZooKeeper, err = zkstore.NewEnsemble(settings.ZooKeeperConnect, options); err != nil {
			return nil, disks, err
		}
	}
	store, err := firstSession(ctx, b.options.ZooKeeper)
	if err != nil {
		return nil, disks, err
	}
	defer context.AfterFunc(ctx, store.Close)()
	identity, err := member.Identify(store, settings, disks, rand.Reader)
	if err == nil {
		b.self.ID, b.self.Rack = identity.BrokerID, settings.Rack
		_, err = member.FindPredecessor(store, b.self, disks.BrokerID != kafka.NoBroker)
	}
	if err == nil {
		err = errors.Join(b.resealPasswords(store), b.loadSecurity(store))
	}
	if err == nil {
		err = b.checkPeerVersions(ctx, store)
	}
	if err != nil {
		store.Close()
	}
	return store, identity, err
}

// register opens the listeners, and then has ZooKeeper tell the controller of this broker.
func (b *broker) register(ctx context.Context) error {
	if err := b.outwaitPredecessor(ctx); err != nil {
		return err
	}
	if b.Authorizer != nil { // A right may have been taken away while the logs were loading.
		if err := b.Authorizer.Load(b.Member.Store()); err != nil {
			return fmt.Errorf("reading the ACLs: %w", err)
		}
	}
	if err := b.listen(); err != nil {
		return err
	}
	err := b.Register(time.Now(), b.self)
	if taken, ok := errors.AsType[*zkstore.IDTakenError](err); ok {
		return member.IDTaken(taken.Holder)
	}
	return err
}

// outwaitPredecessor waits for ZooKeeper to expire the session that this broker
// held before a crash. A session that outlasts the wait belongs to a live
// broker, and Register then says so.
func (b *broker) outwaitPredecessor(ctx context.Context) error {
	store, timeout := b.Member.Store(), b.options.Config.ZooKeeperSessionTimeout
	changed := make(chan struct{}, 1)
	cancel, err := store.WatchBroker(b.self.ID, func() { wakeup.Signal(changed) })
	if err != nil {
		return err
	}
	defer cancel()
	// The servers round a timeout up to their ticks, which are seconds long.
	patience := 2*timeout + 10*time.Second
	giveUp := time.Now().Add(patience)
	b.disconnected.Store(false)
	for said := false; ; said = true {
		if lingers, err := member.FindPredecessor(store, b.self, true); !lingers {
			return err
		}
		// No session expires during an outage, and each has its full time again after one.
		if b.disconnected.Swap(false) {
			giveUp = time.Now().Add(patience)
		} else if time.Now().After(giveUp) {
			return nil
		}
		if !said {
			b.logger.Warn("Waiting for ZooKeeper to expire this broker's old session, as is needed after a crash",
				zap.Int32("brokerId", int32(b.self.ID)), zap.Duration("sessionTimeout", timeout))
		}
		wakeup.Wait(ctx, changed, giveUp)
	}
}
