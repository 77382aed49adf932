package peer

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"klamm/kafka"
)

// logIn authenticates a new socket.
func (c *Conn) logIn(ctx context.Context, mechanism sasl.Mechanism) error {
	if err := c.exchangeTokens(ctx, mechanism); err != nil {
		return fmt.Errorf("logging in by %s: %w", mechanism.Name(), err)
	}
	return nil
}

func (c *Conn) exchangeTokens(ctx context.Context, mechanism sasl.Mechanism) error {
	c.staleAt = time.Time{}
	response, err := c.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if offer := response.(*kmsg.SASLHandshakeResponse); offer.ErrorCode != 0 {
		return fmt.Errorf("%w; the broker has %q", kafka.ErrorCode(offer.ErrorCode), offer.SupportedMechanisms)
	}
	session, message, err := mechanism.Authenticate(ctx, c.address.Address())
	// A mechanism that is done may still have a last message.
	for done := false; err == nil && (!done || len(message) > 0); {
		var challenge []byte
		if challenge, err = c.authenticate(message); err != nil || done {
			break
		}
		done, message, err = session.Challenge(challenge)
	}
	return err
}

func (c *Conn) authenticate(message []byte) (challenge []byte, err error) {
	sent := time.Now()
	response, err := c.roundTrip(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message})
	if err != nil {
		return nil, err
	}
	answer := response.(*kmsg.SASLAuthenticateResponse)
	if answer.ErrorCode != 0 {
		return nil, kafka.ErrorCode(answer.ErrorCode)
	}
	if lifetime := min(answer.SessionLifetimeMillis, maxLoginMillis); lifetime > 0 {
		c.staleAt = sent.Add(time.Duration(lifetime) * time.Millisecond * 17 / 20)
	}
	return answer.SASLAuthBytes, nil
}

// maxLoginMillis keeps a lifetime within what a Duration holds.
const maxLoginMillis = 365 * 24 * 3600 * 1000

// isStale reports that the login is about to end. With one request at a time,
// dialling again is as good as repeating it.
func (c *Conn) isStale() bool { return !c.staleAt.IsZero() && time.Now().After(c.staleAt) }
