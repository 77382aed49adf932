package broker

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/network"
	"klamm/broker/internal/quota"
	"klamm/broker/internal/settings"
	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

const lookupTimeout = 5 * time.Second

// connectionLimits turns the settings and quotas in force into limits for one client.
type connectionLimits struct {
	settings *settings.Live
	quotas   *quota.Quotas
	logger   *zap.Logger

	mu            sync.Mutex // Guards the rest.
	counts, rates hostLimits
	door          *quota.Door
}

func (b *broker) newConnectionLimits() *connectionLimits {
	return &connectionLimits{settings: b.Settings, quotas: b.Quotas, logger: b.logger, door: quota.NewDoor(b.options.Config.Quotas)}
}

// forBrokers reports whether a listener is spared the limits on the whole broker.
// Clients must not be able to crowd out replication or the controller.
func forBrokers(broker *config.Broker, listener kafka.ListenerName) bool {
	return len(broker.Listeners) > 1 && (listener == broker.InterBrokerListener || listener == broker.ControlPlaneListener)
}

func (l *connectionLimits) of(client network.Peer) network.ConnectionLimits {
	broker := l.settings.Broker()
	onListener, _ := broker.ConnectionLimitsOf(client.Listener)
	limits := network.ConnectionLimits{Total: int(broker.MaxConnections), OnListener: int(onListener)}
	if forBrokers(broker, client.Listener) {
		limits.Total = math.MaxInt
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	limits.FromAddress = int(l.counts.of(client.Address.Addr(), broker.MaxConnectionsByHost, broker.MaxConnectionsPerIP, l.logger))
	return limits
}

func (l *connectionLimits) pace(client network.Peer) (time.Duration, error) {
	broker, byHost := l.settings.Broker(), l.quotas.ConnectionRates()
	rates := quota.ConnectionRates{Broker: broker.Quotas.ConnectionRate, Address: quota.Unlimited}
	if _, rates.Listener = broker.ConnectionLimitsOf(client.Listener); forBrokers(broker, client.Listener) {
		rates.Broker = quota.Unlimited
	}
	if rate, set := byHost[zkstore.DefaultName]; set {
		rates.Address = rate
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	rates.Address = l.rates.of(client.Address.Addr(), byHost, rates.Address, l.logger)
	delay, ok := l.door.Admit(time.Now(), client.Listener, client.Address.Addr(), rates)
	if !ok {
		return 0, fmt.Errorf("this address may open %d connections a second (%s)", rates.Address, quota.Connections)
	}
	return delay, nil
}

// hostLimits are limits by address or host name. Names are looked up when the limits change.
type hostLimits struct {
	byHost    map[string]int32
	byAddress map[netip.Addr]int32
}

func (h *hostLimits) of(address netip.Addr, byHost map[string]int32, otherwise int32, logger *zap.Logger) int32 {
	if !maps.Equal(h.byHost, byHost) {
		h.lookUp(byHost, logger)
	}
	if limit, set := h.byAddress[address]; set {
		return limit
	}
	return otherwise
}

func (h *hostLimits) lookUp(byHost map[string]int32, logger *zap.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	h.byHost, h.byAddress = byHost, map[netip.Addr]int32{}
	for host, limit := range byHost {
		if host == zkstore.DefaultName {
			continue
		}
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			logger.Warn("A host that has a limit on its connections has no address", zap.Error(err))
		}
		for _, address := range addresses {
			h.byAddress[address.Unmap()] = limit
		}
	}
}
