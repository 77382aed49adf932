package peer

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/kafka"
	"klamm/zkstore"
)

// ProducerIDs hands out producer ids from blocks. A block is recorded in
// ZooKeeper before it is used, so the rest of one is simply lost when the broker stops.
type ProducerIDs struct {
	// Allot gets the next block. One call runs at a time.
	Allot func(context.Context) (zkstore.ProducerIDBlock, error)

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
	block, err := p.Allot(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill, pending.err = nil, err
	if err == nil {
		p.next, p.end = block.First, block.First+kafka.ProducerID(block.Count)
	}
}

// AskForProducerIDs has the controller allot a block.
func AskForProducerIDs(ctx context.Context, controller *Conn, self kafka.BrokerID, epoch kafka.BrokerEpoch) (zkstore.ProducerIDBlock, error) {
	defer func() { _ = controller.Close() }() // The next block may be days away.
	request := kmsg.NewPtrAllocateProducerIDsRequest()
	request.BrokerID, request.BrokerEpoch = int32(self), int64(epoch)
	response, err := controller.Do(ctx, request)
	if err != nil {
		return zkstore.ProducerIDBlock{}, err
	}
	block := response.(*kmsg.AllocateProducerIDsResponse)
	if block.ErrorCode != 0 {
		return zkstore.ProducerIDBlock{}, kafka.ErrorCode(block.ErrorCode)
	}
	return zkstore.ProducerIDBlock{First: kafka.ProducerID(block.ProducerIDStart), Count: block.ProducerIDLen}, nil
}
