package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"klamm/internal/properties"
	"klamm/kafka"
)

const (
	protocolMapSetting  = "listener.security.protocol.map"
	interBrokerSetting  = "inter.broker.listener.name"
	controlPlaneSetting = "control.plane.listener.name"
)

// readListeners goes in stages, since a mistake in one makes nonsense of the next.
func (b *Broker) readListeners() []problem {
	get := b.values.get
	protocols, problems := parseProtocolMap(get(protocolMapSetting))
	if problems != nil {
		return problems
	}
	b.Listeners, problems = parseEndpoints("listeners", get("listeners"), protocols)
	b.AdvertisedListeners = b.Listeners
	if advertised := get("advertised.listeners"); !advertised.null {
		var more []problem
		b.AdvertisedListeners, more = parseEndpoints("advertised.listeners", advertised, protocols)
		problems = append(problems, more...)
	}
	if problems != nil {
		return problems
	}
	b.InterBrokerListener = listenerName(get(interBrokerSetting).text)
	if b.InterBrokerListener == "" {
		b.InterBrokerListener = listenerName(get("security.inter.broker.protocol").text)
	}
	b.ControlPlaneListener = listenerName(get(controlPlaneSetting).text)
	return slices.Concat(b.checkPorts(), b.checkAdvertised(), b.checkListenerRoles())
}

func listenerName(text string) kafka.ListenerName {
	return kafka.ListenerName(strings.ToUpper(strings.TrimSpace(text)))
}

func hasListener(endpoints []kafka.Endpoint, name kafka.ListenerName) bool {
	_, found := kafka.Broker{Endpoints: endpoints}.Endpoint(name)
	return found
}

type protocolMap map[kafka.ListenerName]kafka.SecurityProtocol

func parseProtocolMap(v value) (protocols protocolMap, problems []problem) {
	protocols = protocolMap{}
	for _, item := range v.list() {
		name, protocolName, _ := strings.Cut(item, ":")
		protocol, known := kafka.ParseSecurityProtocol(strings.ToUpper(strings.TrimSpace(protocolName)))
		if !known {
			problems = append(problems, problemf(protocolMapSetting,
				"%s is not of the form NAME:PROTOCOL, as in INTERNAL:PLAINTEXT", properties.Quote(item)))
		}
		protocols[listenerName(name)] = protocol
	}
	return protocols, problems
}

func parseEndpoints(setting string, v value, protocols protocolMap) (endpoints []kafka.Endpoint, problems []problem) {
	if len(v.list()) == 0 {
		return nil, []problem{problemf(setting, "it must name at least one listener")}
	}
	for _, item := range v.list() {
		endpoint, err := parseEndpoint(item, protocols)
		switch {
		case err != nil:
			problems = append(problems, problemf(setting, "%s: %v", properties.Quote(item), err))
		case hasListener(endpoints, endpoint.Listener):
			problems = append(problems, problemf(setting, "two listeners are named %s", properties.Quote(string(endpoint.Listener))))
		default:
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, problems
}

func parseEndpoint(text string, protocols protocolMap) (kafka.Endpoint, error) {
	if advice := adviseOnSyntax(text); advice != "" {
		return kafka.Endpoint{}, errors.New(advice)
	}
	name, address, _ := strings.Cut(text, "://")
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || strings.ContainsFunc(host, illegalInHost) {
		return kafka.Endpoint{}, errors.New("a listener has the form NAME://host:port, as in PLAINTEXT://:9092")
	}
	protocol, mapped := protocols[listenerName(name)]
	if !mapped {
		return kafka.Endpoint{}, fmt.Errorf("add its name to %s, as in NAME:PLAINTEXT", protocolMapSetting)
	}
	return kafka.Endpoint{Listener: listenerName(name), Protocol: protocol, Host: host, Port: int32(port)}, nil
}

// illegalInHost is true of what Java brokers could not read back from the registration.
func illegalInHost(r rune) bool {
	return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-%._:", r))
}

// checkPorts lets two listeners share a port only as an IPv4 and an IPv6 address.
func (b *Broker) checkPorts() (problems []problem) {
	for i, one := range b.Listeners {
		for _, other := range b.Listeners[:i] {
			oneIP, otherIP := net.ParseIP(one.Host), net.ParseIP(other.Host)
			dualStack := oneIP != nil && otherIP != nil && (oneIP.To4() == nil) != (otherIP.To4() == nil)
			if one.Port == other.Port && one.Port != 0 && !dualStack {
				problems = append(problems, problemf("listeners", "two listeners have port %d", one.Port))
			}
		}
	}
	return problems
}

func (b *Broker) checkAdvertised() (problems []problem) {
	for _, endpoint := range b.AdvertisedListeners {
		if !hasListener(b.Listeners, endpoint.Listener) {
			problems = append(problems, problemf("advertised.listeners", "%s is not among the listeners", properties.Quote(string(endpoint.Listener))))
		}
		if endpoint.Host == "0.0.0.0" {
			problems = append(problems, problemf("advertised.listeners",
				"clients cannot connect to 0.0.0.0; give the name or address by which they reach this broker"))
		}
	}
	return problems
}

func (b *Broker) checkListenerRoles() (problems []problem) {
	_, byName := b.layers.static[interBrokerSetting]
	if _, byProtocol := b.layers.static["security.inter.broker.protocol"]; byName && byProtocol {
		problems = append(problems, problemf(interBrokerSetting, "set it or security.inter.broker.protocol, not both"))
	}
	if !hasListener(b.AdvertisedListeners, b.InterBrokerListener) {
		problems = append(problems, problemf(interBrokerSetting, "it must name an advertised listener, and %s is none",
			properties.Quote(string(b.InterBrokerListener))).with("security.inter.broker.protocol"))
	}
	if name := b.ControlPlaneListener; name != "" && (name == b.InterBrokerListener || !hasListener(b.AdvertisedListeners, name)) {
		problems = append(problems, problemf(controlPlaneSetting, "it must name an advertised listener other than the inter-broker one"))
	}
	return problems
}
