package authn

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"klamm/config"
	"klamm/internal/security"
	"klamm/internal/security/login"
	"klamm/kafka"
)

func loadListener(b *config.Broker, endpoint kafka.Endpoint) (l *Listener, err error) {
	l = &Listener{}
	name, s := endpoint.Listener, security.Settings(b.ListenerSettings(endpoint.Listener, ""))
	if endpoint.Protocol.UsesTLS() {
		if err := l.loadTLS(s); err != nil {
			return nil, err
		}
	}
	if endpoint.Protocol.UsesSASL() {
		if err := l.loadSASL(b, name, s); err != nil {
			return nil, err
		}
	}
	if !joinsBrokers(b, name) {
		return l, nil
	}
	if endpoint.Protocol.UsesSASL() && !slices.Contains(l.Mechanisms, b.Security.InterBrokerMechanism) {
		return nil, fmt.Errorf("sasl.mechanism.inter.broker.protocol is %s, which sasl.enabled.mechanisms lacks", b.Security.InterBrokerMechanism)
	}
	s = b.ListenerSettings(name, b.Security.InterBrokerMechanism)
	s["sasl.mechanism"] = b.Security.InterBrokerMechanism
	if l.Peer, err = login.New(endpoint.Protocol, s, jaasSections(name)...); err != nil {
		return nil, fmt.Errorf("logging in to other brokers: %w", err)
	}
	return l, nil
}

// joinsBrokers reports whether brokers connect to each other on a listener.
func joinsBrokers(b *config.Broker, name kafka.ListenerName) bool {
	return name == b.InterBrokerListener || name == b.ControlPlaneListener
}

// jaasSections are where a JAAS file may have a listener's login modules, its own section first.
func jaasSections(name kafka.ListenerName) []string {
	return []string{strings.ToLower(string(name)) + ".KafkaServer", "KafkaServer"}
}

func (l *Listener) loadTLS(s security.Settings) (err error) {
	if l.subjectRules, err = parseSubjectRules(s.Get("ssl.principal.mapping.rules")); err != nil {
		return fmt.Errorf("ssl.principal.mapping.rules: %w", err)
	}
	if l.Stores, err = security.LoadTLS(s); err != nil {
		return err
	}
	l.TLS, err = l.Stores.Server()
	return err
}

func (l *Listener) loadSASL(b *config.Broker, listener kafka.ListenerName, s security.Settings) error {
	l.MaxLoginBytes = int(number(s, "sasl.server.max.receive.size"))
	l.mechanisms, l.maxSessions = map[security.Mechanism]mechanism{}, map[security.Mechanism]time.Duration{}
	if l.Mechanisms = enabledMechanisms(s); len(l.Mechanisms) == 0 {
		return errors.New("sasl.enabled.mechanisms is empty")
	}
	for _, text := range l.Mechanisms {
		name, own := security.Mechanism(text), security.Settings(b.ListenerSettings(listener, text))
		module, found, err := name.LoginModule(own, jaasSections(listener)...)
		switch {
		case err != nil:
		case scramHashes[name] != nil:
			l.mechanisms[name] = scramMechanism(name)
		case name == security.OAuthBearer:
			l.mechanisms[name], err = newBearerMechanism(own, module)
		case !found:
			err = name.MissingModule("KafkaServer")
		case name == security.Plain:
			l.mechanisms[name] = newPlainMechanism(module)
		default:
			l.mechanisms[name], err = newKerberosMechanism(own, module)
		}
		if err != nil {
			return err
		}
		l.maxSessions[name] = millis(own, "connections.max.reauth.ms")
	}
	return nil
}

func enabledMechanisms(s security.Settings) (names []string) {
	for _, name := range s.List("sasl.enabled.mechanisms") {
		names = append(names, strings.ToUpper(name))
	}
	return names
}

// number reads a setting whose type package config has checked.
func number(s security.Settings, name string) int64 {
	n, _ := strconv.ParseInt(s[name], 10, 64)
	return n
}

func millis(s security.Settings, name string) time.Duration {
	return time.Duration(min(max(number(s, name), 0), config.Forever.Milliseconds())) * time.Millisecond
}
