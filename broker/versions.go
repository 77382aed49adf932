package broker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/peer"
	"klamm/internal/interbroker"
	"klamm/zkstore"
)

// versionsTimeout is all that a broker that does not answer adds to a start.
const versionsTimeout = 2 * time.Second

// checkPeerVersions refuses to join brokers that would not understand this one.
// As their controller it could tell them nothing. Those that do not answer are
// passed over, since a broker must be able to start while others fail.
func (b *broker) checkPeerVersions(ctx context.Context, store *zkstore.Store) error {
	live, _, err := store.Brokers()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, versionsTimeout)
	defer cancel()
	settings := b.options.Config
	listener := cmp.Or(settings.ControlPlaneListener, settings.InterBrokerListener)
	refusals := make([]error, len(live))
	var asking sync.WaitGroup
	for i, other := range live {
		endpoint, listens := other.Endpoint(listener)
		if !listens || other.ID == b.self.ID {
			continue
		}
		asking.Go(func() {
			conn := b.dialAsController(other.ID, endpoint)
			defer func() { _ = conn.Close() }()
			response, err := conn.Do(ctx, kmsg.NewPtrApiVersionsRequest())
			if err != nil {
				return
			}
			if err := interbroker.Served(response.(*kmsg.ApiVersionsResponse).ApiKeys).Check(settings.Protocol); err != nil {
				refusals[i] = fmt.Errorf("cannot join broker %d: %w", other.ID, err)
			}
		})
	}
	asking.Wait()
	return cmp.Or(refusals...)
}

func (b *broker) allotProducerIDs(ctx context.Context) (zkstore.ProducerIDBlock, error) {
	if b.options.Config.Protocol.Has(interbroker.ControllerAllotsProducerIDs) {
		return peer.AskForProducerIDs(ctx, b.dialController(), b.self.ID, b.Member.Epoch())
	}
	return b.Member.Store().AllocateProducerIDs(b.self.ID)
}
