package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/peer"
	"klamm/internal/interbroker"
)

// probeLifetime is how long it takes to notice that a broker has been upgraded.
const probeLifetime = time.Minute

// errCannotVerify is the outcome of a question for a broker older than Kafka 3.6.
// The write then goes ahead unverified, as it does on that broker itself.
var errCannotVerify = errors.New("the coordinator cannot verify transactions")

// probing is a courier of questions in a cluster that may have such brokers. They
// would hang up on a question, so it asks for their ApiVersions first.
type probing struct {
	peer.Caller
	capable    bool
	knownUntil time.Time
	held       kmsg.Request // The courier's, while the probe is out.
}

// Next implements peer.Caller.
func (p *probing) Next(now time.Time) (kmsg.Request, time.Time) {
	for {
		request, again := p.held, time.Time{}
		if p.held = nil; request == nil {
			request, again = p.Caller.Next(now)
		}
		switch {
		case request == nil:
			return nil, again
		case !now.Before(p.knownUntil):
			p.held = request
			return kmsg.NewPtrApiVersionsRequest(), time.Time{}
		case p.capable:
			return request, again
		}
		p.Caller.Done(now, nil, errCannotVerify)
	}
}

// Done implements peer.Caller.
func (p *probing) Done(now time.Time, response kmsg.Response, err error) {
	if versions, probed := response.(*kmsg.ApiVersionsResponse); probed && err == nil {
		p.capable = interbroker.Served(versions.ApiKeys).Has(kmsg.AddPartitionsToTxn, interbroker.VerifyPartitions)
		p.knownUntil = now.Add(probeLifetime)
		return
	}
	if err != nil { // Another release may come up in its place.
		p.held, p.knownUntil = nil, time.Time{}
	}
	p.Caller.Done(now, response, err)
}
