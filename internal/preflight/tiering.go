package preflight

import (
	"maps"
	"slices"
	"strings"

	"klamm/internal/words"
)

// kafkasTierTopic is where Kafka's own tiered storage keeps its record.
const kafkasTierTopic = "__remote_log_metadata"

// tiering finds records that one kind of broker has tiered, and the other cannot read.
func (f Facts) tiering() (findings []Finding) {
	var byKafka, byKlamm []string
	for _, topic := range slices.Sorted(maps.Keys(f.Topics)) {
		settings, _ := f.Settings.StoredTopic(f.Topics[topic])
		_, kafkaTiers := f.Topics[kafkasTierTopic]
		switch {
		case !settings.Tiering.Enabled:
		case slices.Contains(f.TieredByKlamm, topic), f.Settings.Tiering.Store != nil && len(f.WithoutTiering) == 0 && !kafkaTiers:
			byKlamm = append(byKlamm, topic)
		default:
			byKafka = append(byKafka, topic)
		}
	}
	if len(byKafka) > 0 {
		findings = append(findings, Errorf(TieredByKafka,
			"Klamm cannot read what Kafka's plug-in has tiered of %s. Turn tiering off for them on Kafka first; see docs/migrating.md", words.Some(byKafka)))
	}
	switch {
	case len(byKlamm) == 0:
	case f.Settings.Tiering.Store == nil:
		findings = append(findings, Errorf(TieredByKlamm,
			"Klamm has tiered %s, which a broker can serve only with remote.log.storage.system.enable and klamm.remote.storage.url", words.Some(byKlamm)))
	default:
		findings = append(findings, Errorf(TieredByKlamm,
			"Klamm has tiered %s, which a Java broker cannot read. To go back to Kafka, restore them first; see docs/tiering.md. "+
				"To start Klamm here, pass --accept %s.", words.Some(byKlamm), TieredByKlamm))
	}
	if len(byKlamm) > 0 && len(f.WithoutTiering) > 0 {
		findings = append(findings, Warningf(TieredByKlamm,
			"uploads are paused while these brokers run Java, or have tiered storage off: %s", strings.Join(f.WithoutTiering, ", ")))
	}
	return findings
}
