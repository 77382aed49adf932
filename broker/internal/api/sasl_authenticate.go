package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/internal/wire"
	"klamm/kafka"
)

// SaslAuthenticate carries the tokens of a login. From v1 its last response says
// how long the login holds.
var saslAuthenticateAPI = api{
	key: kmsg.SASLAuthenticate, max: 2,
	shape: wire.MustShape("bytes"),
	serve: decoding(saslAuthenticate),
}

func saslAuthenticate(c call, request *kmsg.SASLAuthenticateRequest) (network.Reply, error) {
	response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
	err := kafka.Errorf(kafka.IllegalSASLState, "no login is under way on this connection")
	if c.login.stage == sendingTokens {
		response.SASLAuthBytes, err = c.stepLogin(c.arrived, request.SASLAuthBytes)
	}
	response.ErrorCode, response.ErrorMessage = code(err), message(err)
	if err == nil && c.login.stage == loggedIn && !c.login.ends.IsZero() {
		// A token can be past its time and within the clock skew, and 0 means for good.
		response.SessionLifetimeMillis = max(c.login.ends.Sub(c.arrived).Milliseconds(), 1)
	}
	return c.orFarewell(c.arrived, readyReply{c, response}), nil
}

// serveBareToken is SaslAuthenticate as it was before Kafka 1.0, and still is for
// kafka-python. Closing the connection is its only way to refuse.
func (s *session) serveBareToken(now time.Time, token []byte) network.Reply {
	challenge, _ := s.stepLogin(now, token)
	return s.orFarewell(now, bareToken(challenge))
}

// bareToken is a frame without a header, or nothing at all if it is nil.
type bareToken []byte

func (t bareToken) Poll(_ time.Time, out *network.Output) (time.Time, error) {
	if t != nil {
		out.Bytes = kbin.AppendBytes(out.Bytes, t)
	}
	return time.Time{}, nil
}

func (bareToken) Abandon() {}
