package config

import (
	"regexp"

	"klamm/internal/interbroker"
)

var protocolVersion = readableBy("a release of Kafka from 2.8 to 3.9; with an older one, "+interbroker.UpgradeStep,
	func(v value) (interbroker.Protocol, bool) { return interbroker.Parse(v.text) })

// legacyFormat matches the values of message.format.version from before record batches.
var legacyFormat = regexp.MustCompile(`^0\.(8|9|10)\b`)

// WritesLegacyMessages reports whether a Java broker with these settings would
// store a topic's records in a format from before Kafka 0.11. Klamm reads those
// formats, but never writes them.
func (b *Broker) WritesLegacyMessages(overrides map[string]string) bool {
	format, overridden := overrides["message.format.version"]
	if !overridden {
		format = b.values.get("log.message.format.version").text
	}
	return !b.Protocol.Has(interbroker.OneMessageFormat) && legacyFormat.MatchString(format)
}

func (b *Broker) readProtocol() []problem {
	b.Protocol, _ = interbroker.Parse(b.values.get("inter.broker.protocol.version").text)
	if b.WritesLegacyMessages(nil) {
		return []problem{problemf("log.message.format.version",
			"Klamm does not write the formats from before 0.11; roll the Java brokers without this setting first").with("inter.broker.protocol.version")}
	}
	return nil
}
