package zkstore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

// Registration is a live broker's ephemeral znode.
type Registration struct {
	kafka.Broker
	Epoch kafka.BrokerEpoch
}

// IDTakenError says that another session holds a broker id. That is another
// process, or this broker's own session from before a crash.
type IDTakenError struct {
	Holder Registration
}

func (e *IDTakenError) Error() string {
	return fmt.Sprintf("broker id %d is registered in ZooKeeper by another session, with endpoints %v",
		e.Holder.ID, e.Holder.Endpoints)
}

// Register announces the broker for as long as the session lasts. It does not
// wait for an id that is taken: it returns an *IDTakenError.
func (s *Store) Register(broker kafka.Broker, now time.Time) (kafka.BrokerEpoch, error) {
	path, data := brokerPath(broker.ID), encode(brokerToJSON(broker, now))
	epoch := kafka.NoBrokerEpoch
	err := untilNoRace(func() error {
		// A create returns no Stat, so the set is there to learn the epoch.
		txn := tree.Txn{tree.Create(path, data, tree.Ephemeral), tree.Set(path, data, 0)}
		if _, err := s.get(lossPath(broker.ID)); err == nil {
			txn = append(txn, tree.Set(lossesPath, nil, AnyVersion)) // See Fence.Roster.
		} else if !errors.Is(err, ErrNoNode) {
			return err
		}
		results, err := s.commit(txn...)
		switch {
		case err == nil:
			epoch = kafka.BrokerEpoch(results[1].Stat.Czxid)
		case errors.Is(err, ErrExists):
			epoch, err = s.ownEpoch(broker.ID)
		}
		return err
	})
	return epoch, err
}

// ownEpoch returns the epoch of an existing registration, if it is this session's.
func (s *Store) ownEpoch(id kafka.BrokerID) (kafka.BrokerEpoch, error) {
	var owner tree.SessionID
	holder, err := readOne(s, brokerPath(id), func(node tree.Node) (Registration, error) {
		owner = node.Stat.EphemeralOwner
		return parseRegistration(id, node)
	})
	switch {
	case errors.Is(err, ErrNoNode):
		return kafka.NoBrokerEpoch, atPath(brokerPath(id), ErrConflict)
	case err != nil:
		return kafka.NoBrokerEpoch, err
	case owner != s.session.ID():
		return kafka.NoBrokerEpoch, &IDTakenError{holder}
	}
	return holder.Epoch, nil
}

// Brokers returns the live brokers in order of id.
func (s *Store) Brokers() (live []Registration, skipped []*BadNodeError, err error) {
	names, err := s.list(brokersPath)
	if err != nil {
		return nil, nil, err
	}
	pathOf := func(name string) string { return tree.Join(brokersPath, name) }
	skipped, err = readEach(s, names, pathOf, func(name string, node tree.Node) error {
		id, err := parseBrokerName(name)
		if err != nil {
			return err
		}
		registration, err := parseRegistration(id, node)
		if err == nil {
			live = append(live, registration)
		}
		return err
	})
	slices.SortFunc(live, func(a, b Registration) int { return cmp.Compare(a.ID, b.ID) })
	return live, skipped, err
}

func parseBrokerName(name string) (kafka.BrokerID, error) {
	id, err := strconv.ParseUint(name, 10, 31)
	if err != nil {
		return kafka.NoBroker, errors.New("its name is not a broker id")
	}
	return kafka.BrokerID(id), nil
}

// WatchBrokers reports brokers that come or go.
func (s *Store) WatchBrokers(changed func()) (cancel func(), err error) {
	return s.watch(brokersPath, tree.WatchChildren, changed)
}

// WatchBroker reports one broker's coming, going or change of endpoints.
func (s *Store) WatchBroker(id kafka.BrokerID, changed func()) (cancel func(), err error) {
	return s.watch(brokerPath(id), tree.WatchData, changed)
}

type brokerJSON struct {
	Version   int                           `json:"version"`
	Host      *string                       `json:"host"`
	Port      int32                         `json:"port"`
	Endpoints []string                      `json:"endpoints"`
	Protocols map[kafka.ListenerName]string `json:"listener_security_protocol_map"`
	Rack      string                        `json:"rack,omitempty"`
	JMXPort   int                           `json:"jmx_port"`
	Timestamp json.RawMessage               `json:"timestamp"`
	Features  map[string]struct{}           `json:"features"`
}

func quotedMillis(t time.Time) json.RawMessage { return fmt.Appendf(nil, `"%d"`, t.UnixMilli()) }

func brokerToJSON(broker kafka.Broker, now time.Time) brokerJSON {
	shape := brokerJSON{
		Version: 5, Port: -1, JMXPort: -1, Rack: broker.Rack, Timestamp: quotedMillis(now),
		Endpoints: mapSlice(broker.Endpoints, kafka.Endpoint.String),
		Protocols: map[kafka.ListenerName]string{},
		Features:  map[string]struct{}{},
	}
	for _, endpoint := range broker.Endpoints {
		shape.Protocols[endpoint.Listener] = endpoint.Protocol.String()
		// Operators' scripts still read the address from where version 1 had it.
		if shape.Host == nil && endpoint.Protocol == kafka.Plaintext {
			shape.Host, shape.Port = &endpoint.Host, endpoint.Port
		}
	}
	return shape
}

func parseRegistration(id kafka.BrokerID, node tree.Node) (Registration, error) {
	shape, err := decode[brokerJSON](node)
	if err != nil {
		return Registration{}, err
	}
	broker := kafka.Broker{ID: id, Rack: shape.Rack}
	if shape.Version == 1 && shape.Host != nil {
		broker.Endpoints = []kafka.Endpoint{{Listener: "PLAINTEXT", Host: *shape.Host, Port: shape.Port}}
	}
	for _, text := range shape.Endpoints {
		endpoint, err := parseEndpoint(text, shape.Protocols)
		if err != nil {
			return Registration{}, fmt.Errorf("endpoint %q: %w", text, err)
		}
		broker.Endpoints = append(broker.Endpoints, endpoint)
	}
	if len(broker.Endpoints) == 0 {
		return Registration{}, errors.New("it has no endpoints")
	}
	return Registration{Broker: broker, Epoch: kafka.BrokerEpoch(node.Stat.Czxid)}, nil
}

func parseEndpoint(text string, protocols map[kafka.ListenerName]string) (kafka.Endpoint, error) {
	name, address, _ := strings.Cut(text, "://")
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return kafka.Endpoint{}, errors.New("want LISTENER://host:port")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return kafka.Endpoint{}, fmt.Errorf("%q is not a port", portText)
	}
	// Before version 4 there is no map, and a listener is named after its protocol.
	listener := kafka.ListenerName(strings.ToUpper(name))
	protocol, ok := kafka.ParseSecurityProtocol(cmp.Or(protocols[listener], string(listener)))
	if !ok {
		return kafka.Endpoint{}, errors.New("its listener has no known security protocol")
	}
	return kafka.Endpoint{Listener: listener, Protocol: protocol, Host: host, Port: int32(port)}, nil
}
