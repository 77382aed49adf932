package api

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/internal/security"
	"klamm/internal/wire"
	"klamm/kafka"
)

// SaslHandshake chooses a mechanism. Its version says how the tokens will travel:
// bare after v0, and in SaslAuthenticate after v1. A client whose login will end
// sends v1 again to repeat its login (KIP-368).
var saslHandshakeAPI = api{
	key: kmsg.SASLHandshake, max: 1,
	shape: wire.MustShape("str"),
	serve: decoding(saslHandshake),
}

func saslHandshake(c call, request *kmsg.SASLHandshakeRequest) (network.Reply, error) {
	response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
	l, asked := &c.login, security.Mechanism(request.Mechanism)
	if l.listener == nil || l.proved != nil && (request.Version == 0 || l.ends.IsZero()) {
		response.ErrorCode = code(kafka.IllegalSASLState)
		return readyReply{c, response}, nil
	}
	l.listener = c.Listeners.Of(c.client.Listener)
	l.exchange = l.listener.Begin(asked, c.Credentials, c.client.Address.Addr())
	response.SupportedMechanisms = l.listener.Mechanisms
	switch {
	case l.exchange == nil:
		response.ErrorCode = code(kafka.UnsupportedSASLMechanism)
		c.turnAway(fmt.Errorf("the client asked for the mechanism %.40q, which is not among sasl.enabled.mechanisms", asked))
	case l.proved != nil && asked != l.mechanism:
		response.ErrorCode = code(kafka.IllegalSASLState)
		c.turnAway(fmt.Errorf("a connection cannot change its mechanism from %s to %s", l.mechanism, asked))
	case request.Version == 0:
		l.stage, l.mechanism = sendingBareTokens, asked
	default:
		l.stage, l.mechanism = sendingTokens, asked
	}
	return c.orFarewell(c.arrived, readyReply{c, response}), nil
}
