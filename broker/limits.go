package broker

import (
	"context"
	"maps"
	"math"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/zap"

	"klamm/broker/internal/network"
	"klamm/broker/internal/settings"
)

const lookupTimeout = 5 * time.Second

// connectionLimits turns the settings in force into limits for one client.
type connectionLimits struct {
	settings *settings.Live
	logger   *zap.Logger

	mu        sync.Mutex // Guards the rest.
	byHost    map[string]int32
	byAddress map[netip.Addr]int32 // byHost, with its names looked up.
}

func (l *connectionLimits) of(client network.Peer) (total, fromAddress int) {
	broker := l.settings.Broker()
	total, fromAddress = int(broker.MaxConnections), int(broker.MaxConnectionsPerIP)
	// Clients must not be able to crowd out replication or the controller.
	if len(broker.Listeners) > 1 && (client.Listener == broker.InterBrokerListener || client.Listener == broker.ControlPlaneListener) {
		total = math.MaxInt
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !maps.Equal(l.byHost, broker.MaxConnectionsByHost) {
		l.lookUp(broker.MaxConnectionsByHost)
	}
	if limit, overridden := l.byAddress[client.Address.Addr()]; overridden {
		fromAddress = int(limit)
	}
	return total, fromAddress
}

func (l *connectionLimits) lookUp(byHost map[string]int32) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	l.byHost, l.byAddress = byHost, map[netip.Addr]int32{}
	for host, limit := range byHost {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			l.logger.Warn("A host in max.connections.per.ip.overrides has no address", zap.Error(err))
		}
		for _, address := range addresses {
			l.byAddress[address.Unmap()] = limit
		}
	}
}
