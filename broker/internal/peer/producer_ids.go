package peer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
)

// ProducerIDs hands out producer ids from blocks that the controller allots. A
// block is recorded in ZooKeeper before it is given out, so the rest of one is
// simply lost when the broker stops.
type ProducerIDs struct {
	Self        kafka.BrokerID
	BrokerEpoch func() kafka.BrokerEpoch
	Controller  *Conn

	mu        sync.Mutex // Guards the rest. It is never held while waiting.
	next, end kafka.ProducerID
	refill    *refill // Nil unless a block is being asked for.
}

// refill lets everyone who found the block empty share one request's outcome.
type refill struct {
	done chan struct{}
	err  error
}

// Next returns an id that no other producer in the cluster has had.
func (p *ProducerIDs) Next(ctx context.Context) (kafka.ProducerID, error) {
	for {
		p.mu.Lock()
		if id := p.next; id < p.end {
			p.next++
			p.mu.Unlock()
			return id, nil
		}
		pending, first := p.refill, p.refill == nil
		if first {
			pending = &refill{done: make(chan struct{})}
			p.refill = pending
		}
		p.mu.Unlock()

		if first {
			p.allocate(ctx, pending)
		}
		if <-pending.done; pending.err != nil {
			return kafka.NoProducerID, pending.err
		}
	}
}

func (p *ProducerIDs) allocate(ctx context.Context, pending *refill) {
	defer close(pending.done)
	request := kmsg.NewPtrAllocateProducerIDsRequest()
	request.BrokerID, request.BrokerEpoch = int32(p.Self), int64(p.BrokerEpoch())
	response, err := p.Controller.Do(ctx, request)
	_ = p.Controller.Close() // The next block may be days away.

	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill = nil
	switch block, _ := response.(*kmsg.AllocateProducerIDsResponse); {
	case err != nil:
		pending.err = err
	case block.ErrorCode != 0:
		pending.err = kafka.ErrorCode(block.ErrorCode)
	default:
		p.next = kafka.ProducerID(block.ProducerIDStart)
		p.end = p.next + kafka.ProducerID(block.ProducerIDLen)
	}
}
