package txn

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/peer"
	"klamm/internal/wakeup"
	"klamm/kafka"
)

// maxErrandsPerRequest keeps a request small. The rest go in the next.
const maxErrandsPerRequest = 1000

// service is one kind of errand that brokers run for each other.
type service[Key comparable, Errand any] interface {
	// KeyOf is what the response knows an errand by, so a request holds each once.
	KeyOf(Errand) Key
	Request(errands []Errand) kmsg.Request
	// Answered takes the response, or the reason why there is none.
	Answered(now time.Time, errands []Errand, response kmsg.Response, err error)
}

// couriers has a courier for each broker that errands have been sent to.
type couriers[Key comparable, Errand any] struct {
	service service[Key, Errand]
	drive   func(kafka.BrokerID, peer.Caller)

	mu       sync.Mutex
	byBroker map[kafka.BrokerID]*courier[Key, Errand]
}

// send never blocks. Each errand ends in one call of the service's Answered.
func (cs *couriers[Key, Errand]) send(to kafka.BrokerID, errand Errand) {
	c := cs.courierTo(to)
	c.mu.Lock()
	c.waiting = append(c.waiting, errand)
	c.mu.Unlock()
	wakeup.Signal(c.wake)
}

func (cs *couriers[Key, Errand]) courierTo(to kafka.BrokerID) *courier[Key, Errand] {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byBroker == nil {
		cs.byBroker = map[kafka.BrokerID]*courier[Key, Errand]{}
	}
	if cs.byBroker[to] == nil {
		cs.byBroker[to] = &courier[Key, Errand]{service: cs.service, wake: make(chan struct{}, 1)}
		cs.drive(to, cs.byBroker[to])
	}
	return cs.byBroker[to]
}

// courier is a peer.Caller that takes errands to one broker. Those that come
// while a request is out share the next. There is at most one for each ending
// transaction, or for each connection that awaits a verification.
type courier[Key comparable, Errand any] struct {
	service service[Key, Errand]
	wake    chan struct{}
	out     []Errand // In the request that is unanswered.

	mu      sync.Mutex
	waiting []Errand
}

// Wake implements peer.Caller.
func (c *courier[Key, Errand]) Wake() <-chan struct{} { return c.wake }

// Next implements peer.Caller.
func (c *courier[Key, Errand]) Next(time.Time) (kmsg.Request, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		return nil, time.Time{}
	}
	taken := map[Key]bool{}
	c.waiting = slices.DeleteFunc(c.waiting, func(errand Errand) bool {
		key := c.service.KeyOf(errand)
		if taken[key] || len(c.out) == maxErrandsPerRequest {
			return false
		}
		taken[key], c.out = true, append(c.out, errand)
		return true
	})
	return c.service.Request(c.out), time.Time{}
}

// Done implements peer.Caller. If the broker cannot be reached, the errands that
// were waiting fail too: by now they may belong with another broker.
func (c *courier[Key, Errand]) Done(now time.Time, response kmsg.Response, err error) {
	errands := c.out
	c.out = nil
	if err != nil {
		c.mu.Lock()
		errands, c.waiting = append(errands, c.waiting...), nil
		c.mu.Unlock()
	}
	c.service.Answered(now, errands, response, err)
}

// outcomes holds what a response says of each partition of each errand.
type outcomes[Key comparable] map[outcomeKey[Key]]kafka.ErrorCode

type outcomeKey[Key comparable] struct {
	errand    Key
	partition kafka.TopicPartition
}

func (o outcomes[Key]) set(errand Key, topic string, partition int32, code int16) {
	o[outcomeKey[Key]{errand, kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(partition)}}] = kafka.ErrorCode(code)
}

// get never takes silence for success.
func (o outcomes[Key]) get(errand Key, tp kafka.TopicPartition) error {
	switch code, answered := o[outcomeKey[Key]{errand, tp}]; {
	case !answered:
		return kafka.Errorf(kafka.UnknownServerError, "the response leaves out %s", tp)
	case code != kafka.NoError:
		return code
	default:
		return nil
	}
}
