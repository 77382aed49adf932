package config

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"klamm/kafka"
)

// HTTP holds the settings of the listener for metrics, probes and the console.
type HTTP struct {
	// Address is where to listen. It is empty if the listener is off.
	Address string
	// AnyPortWillDo is true if the operator chose no address, so that a free
	// port may stand in for one that is taken.
	AnyPortWillDo bool
	Hosts         []string
	Profiles      bool
	// SecurityListener lends its TLS and its users. If empty, the broker chooses.
	SecurityListener kafka.ListenerName
	// MetricsLogin is whether /metrics needs a login on a secured cluster.
	MetricsLogin bool
}

const (
	defaultHTTPAddress = "127.0.0.1:9980"
	httpOff            = "off"
)

var httpSettings = section{title: "Metrics and the console", settings: []setting{
	{name: "klamm.http.listener", kind: stringKind, initial: unset, valid: rule{"host:port or " + httpOff, isHTTPListener},
		help: "Where to serve metrics, probes and the console, as host:port, or off. Unset, it is " + defaultHTTPAddress +
			", or a free port if that is taken."},
	{name: "klamm.http.hosts", kind: listKind, initial: "",
		help: "More names by which that listener may be reached, or * for any. IP addresses, localhost, this machine's name and the advertised ones need no entry."},
	{name: "klamm.http.pprof.enable", kind: booleanKind, initial: "false",
		help: "Whether it serves Go's profiles under /debug/pprof/."},
	{name: "klamm.http.security.listener", kind: stringKind, initial: "",
		help: "The one of listeners whose TLS and users it borrows. Unset, it is one with users that the console can check, and with TLS if there is such a one."},
	{name: "klamm.http.metrics.login.enable", kind: booleanKind, initial: "true",
		help: "Whether /metrics needs a login on a secured cluster. If not, whoever reaches it sees the names of all topics and groups."},
}}

func isHTTPListener(v value) bool {
	if v.text == httpOff {
		return true
	}
	_, port, err := net.SplitHostPort(v.text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil
}

func (b *Broker) readHTTP() []problem {
	get := b.values.get
	b.HTTP = HTTP{Hosts: get("klamm.http.hosts").list(), Profiles: get("klamm.http.pprof.enable").boolean()}
	switch listener := get("klamm.http.listener"); {
	case listener.null:
		b.HTTP.Address, b.HTTP.AnyPortWillDo = defaultHTTPAddress, true
	case listener.text != httpOff:
		b.HTTP.Address = listener.text
	}
	b.HTTP.MetricsLogin = get("klamm.http.metrics.login.enable").boolean()
	name := kafka.ListenerName(strings.ToUpper(get("klamm.http.security.listener").text))
	if name != "" && !slices.ContainsFunc(b.Listeners, func(e kafka.Endpoint) bool { return e.Listener == name }) {
		return []problem{problemf("klamm.http.security.listener", "listeners has none called %s", name)}
	}
	b.HTTP.SecurityListener = name
	return nil
}
