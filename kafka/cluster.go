package kafka

import (
	"net"
	"strconv"
)

// SecurityProtocol is how a listener protects its connections. The values are
// those that UpdateMetadata carries.
type SecurityProtocol int16

// Kafka's security protocols.
const (
	Plaintext SecurityProtocol = iota
	SSL
	SASLPlaintext
	SASLSSL
)

var securityProtocolNames = [...]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}

// ParseSecurityProtocol reads the form that String writes.
func ParseSecurityProtocol(name string) (SecurityProtocol, bool) {
	for protocol, known := range securityProtocolNames {
		if name == known {
			return SecurityProtocol(protocol), true
		}
	}
	return 0, false
}

// String gives the protocol's name in settings and znodes.
func (p SecurityProtocol) String() string {
	if p < 0 || int(p) >= len(securityProtocolNames) {
		return "protocol " + strconv.Itoa(int(p))
	}
	return securityProtocolNames[p]
}

// UsesTLS reports whether the protocol's connections are encrypted.
func (p SecurityProtocol) UsesTLS() bool { return p == SSL || p == SASLSSL }

// UsesSASL reports whether the protocol's clients log in.
func (p SecurityProtocol) UsesSASL() bool { return p == SASLPlaintext || p == SASLSSL }

// ListenerName names a listener, in upper case. Clients that arrive on one are
// told every broker's endpoint of the same name.
type ListenerName string

// Endpoint is the address of one listener.
type Endpoint struct {
	Listener ListenerName
	Protocol SecurityProtocol
	Host     string
	Port     int32
}

// Address gives "host:port", ready to dial.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// String gives "LISTENER://host:port", as settings and znodes have it.
func (e Endpoint) String() string { return string(e.Listener) + "://" + e.Address() }

// Broker is what a broker advertises about itself.
type Broker struct {
	ID        BrokerID
	Rack      string // Empty if it has none.
	Endpoints []Endpoint
}

// Endpoint returns the broker's address on a listener, if it has that listener.
func (b Broker) Endpoint(listener ListenerName) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}

// PartitionState says who leads a partition and who is in sync with the
// leader. The controller decides it and stores it in the state znode.
type PartitionState struct {
	Leader          BrokerID // NoBroker while the partition is offline.
	LeaderEpoch     LeaderEpoch
	ISR             []BrokerID // Never empty: the last member stays, even if dead.
	Recovering      bool       // The leader was elected from outside the ISR (KIP-704).
	PartitionEpoch  PartitionEpoch
	ControllerEpoch ControllerEpoch // Of the controller that last wrote the state.
}
