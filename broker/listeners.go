package broker

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"klamm/broker/internal/network"
)

// listen binds every listener, and works out the addresses to advertise.
func (b *broker) listen() error {
	for _, endpoint := range b.options.Config.Listeners {
		listener, err := network.Listen(endpoint)
		if err != nil {
			return err
		}
		b.listeners = append(b.listeners, listener)
	}
	b.self.Endpoints = slices.Clone(b.options.Config.AdvertisedListeners)
	for i := range b.self.Endpoints {
		advertised := &b.self.Endpoints[i]
		for _, bound := range b.listeners {
			if bound.Endpoint.Listener == advertised.Listener {
				advertised.Port = cmp.Or(advertised.Port, bound.Endpoint.Port)
			}
		}
		if advertised.Host == "" {
			var err error
			if advertised.Host, err = os.Hostname(); err != nil {
				return fmt.Errorf("finding the host name to advertise: %w; set advertised.listeners", err)
			}
		}
	}
	return nil
}

func (b *broker) closeListeners() {
	for _, listener := range b.listeners {
		listener.Close()
	}
	b.listeners = nil
}
