package api

import (
	"sync/atomic"
	"time"

	"klamm/broker/internal/quota"
	"klamm/kafka"
)

// throttle is one connection's standing with its quotas.
//
// A client that is over one is answered at once, at every version, and told for
// how long its connection will not be read (KIP-219). A newer client holds back by
// itself; an older one finds its next request waiting.
type throttle struct {
	// meter and waited are for the latest request.
	meter  *quota.Meter
	waited time.Duration // Spent in its handler, but not at work.
	own    *quota.Meter  // The client's meter, kept across requests that are exempt.
	// until is nil unless reading is paused. Replies read it as they are sent.
	until atomic.Pointer[time.Time]
}

// exempt frees the latest request from quotas: it is one broker's to another.
func (t *throttle) exempt() { t.meter = nil }

// charge books some use, and pauses the connection if that is too much.
func (s *session) charge(now time.Time, kind quota.Kind, amount float64) (over bool) {
	delay := s.meter.Charge(now, kind, amount)
	if delay == 0 {
		return false
	}
	s.Gate.Throttled[kind].Requests.Add(1)
	s.Gate.Throttled[kind].Micros.Add(delay.Microseconds())
	if until := now.Add(delay); until.After(s.PausedUntil()) {
		s.until.Store(&until)
	}
	return true
}

// chargeTime books the work that was done for a request since a moment.
func (s *session) chargeTime(since time.Time) {
	if s.meter.Limits(quota.RequestTime) {
		now := time.Now()
		s.charge(now, quota.RequestTime, max(0, now.Sub(since)-s.waited).Seconds()*100)
	}
}

// idle keeps a wait that began at a moment from counting as work.
func (t *throttle) idle(since time.Time) { t.waited += time.Since(since) }

// PausedUntil implements network.Session.
func (t *throttle) PausedUntil() time.Time {
	if until := t.until.Load(); until != nil {
		return *until
	}
	return time.Time{}
}

// throttleMillis is what a reply says of the pause.
func (t *throttle) throttleMillis(now time.Time) int32 {
	until := t.until.Load()
	if until == nil {
		return 0
	} else if !until.After(now) {
		t.until.CompareAndSwap(until, nil)
		return 0
	}
	return int32((until.Sub(now) + time.Millisecond - 1).Milliseconds())
}

// mutate makes a change that creates or deletes partitions, and charges for as
// many as it returns. From some version on, a client that is over its quota is
// refused and tries again (KIP-599); an older one can only be slowed down.
func (c call) mutate(refusableFrom int16, validateOnly bool, change func() (partitions int, err error)) error {
	if validateOnly || !c.meter.Limits(quota.Mutations) {
		_, err := change()
		return err
	}
	refusable := c.header.Version >= refusableFrom
	if refusable && c.charge(c.arrived, quota.Mutations, 0) {
		return kafka.Errorf(kafka.ThrottlingQuotaExceeded, "this client is over its controller_mutation_rate")
	}
	partitions, err := change()
	if err == nil && refusable {
		c.meter.Charge(c.arrived, quota.Mutations, float64(partitions))
	} else if err == nil {
		c.charge(c.arrived, quota.Mutations, float64(partitions))
	}
	return err
}
