package controller

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/controller/internal/cluster"
	"klamm/internal/wire"
)

const (
	// requestTimeout is long because a Java broker answers LeaderAndIsr only
	// when it has created every log.
	requestTimeout = 2 * time.Minute
	minResendDelay = 20 * time.Millisecond
	maxResendDelay = time.Second
	// optionalAttempts is how often a request that a broker need not serve is
	// sent, before it gives way to those behind it.
	optionalAttempts = 3
	// maxWaitingReplies lets senders go on while the loop waits for ZooKeeper.
	maxWaitingReplies = 1024
)

// Conn is a connection to one broker. It dials again by itself after a failure.
type Conn interface {
	// Do sends a request at the version that is set in it.
	Do(ctx context.Context, req kmsg.Request) (kmsg.Response, error)
	Close() error
}

// link delivers the messages for one registration of a broker, in one term: in
// order, one at a time, and again and again until each is answered.
type link struct {
	first  Message     // Stands for them all in Machine.Wants.
	queue  chan parcel // Never full, as the machine holds back first.
	cancel context.CancelFunc
}

// parcel is a message with its request in the form that is sent.
type parcel struct {
	Message
	outgoing kmsg.Request
}

// broadcasts finds the large requests that say the same, by the slices that they share.
type broadcasts map[*kmsg.UpdateMetadataRequestTopicState]*wire.Broadcast

func (b broadcasts) of(request kmsg.Request) kmsg.Request {
	const manyPartitions = 1000
	update, ok := request.(*kmsg.UpdateMetadataRequest)
	if !ok {
		return request
	}
	partitions := 0
	for _, topic := range update.TopicStates {
		partitions += len(topic.PartitionStates)
	}
	if partitions < manyPartitions {
		return request
	}
	key := &update.TopicStates[0]
	if b[key] == nil {
		b[key] = new(wire.Broadcast)
	}
	return b[key].To(update)
}

type reply struct {
	message  Message
	response kmsg.Response
}

func (l *loop) openLink(ctx context.Context, first Message) *link {
	ctx, cancel := context.WithCancel(ctx)
	opened := &link{first: first, queue: make(chan parcel, cluster.MaxUnanswered), cancel: cancel}
	l.senders.Go(func() {
		conn := l.dial(first.To, first.Endpoint)
		defer func() { _ = conn.Close() }() // Nothing is waiting to be written.
		for {
			select {
			case <-ctx.Done():
				return
			case next := <-opened.queue:
				select {
				case l.replies <- reply{next.Message, l.deliver(ctx, conn, next)}:
				case <-ctx.Done():
					return
				}
			}
		}
	})
	return opened
}

// deliver returns nil if it gave up.
func (l *loop) deliver(ctx context.Context, conn Conn, message parcel) kmsg.Response {
	_, optional := message.Request.(*kmsg.AlterReplicaLogDirsRequest)
	for attempt, delay := 1, minResendDelay; ; attempt, delay = attempt+1, min(2*delay, maxResendDelay) {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		response, err := conn.Do(bounded, message.outgoing)
		cancel()
		if err == nil {
			return response
		}
		if attempt == optionalAttempts && ctx.Err() == nil {
			l.opts.Logger.Warn("The controller cannot reach a broker", zap.Int32("broker", int32(message.To)),
				zap.Stringer("endpoint", message.Endpoint), zap.String("request", kmsg.NameForKey(message.Request.Key())), zap.Error(err))
			if optional {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
	}
}
