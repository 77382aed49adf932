package config

import (
	"maps"
	"slices"
	"time"
)

// Topic holds the settings in force for one topic: its own overrides on top of
// the broker's defaults. It is never changed once built. A duration that Kafka
// gives as the largest long, or as -1 for "no limit", is Forever.
type Topic struct {
	SegmentBytes       int32
	SegmentAge         time.Duration
	SegmentJitter      time.Duration
	SegmentIndexBytes  int32
	IndexIntervalBytes int32
	Preallocate        bool
	FlushMessages      int64
	FlushInterval      time.Duration
	FileDeleteDelay    time.Duration

	Delete         bool // cleanup.policy includes "delete".
	Compact        bool // cleanup.policy includes "compact".
	Retention      time.Duration
	RetentionBytes int64 // Negative for no limit.

	Tiering TopicTiering

	MinCleanableDirtyRatio float64
	DeleteRetention        time.Duration
	MinCompactionLag       time.Duration
	MaxCompactionLag       time.Duration

	MaxMessageBytes    int32
	Compression        Compression
	GzipLevel          int32
	LZ4Level           int32
	ZstdLevel          int32
	LogAppendTime      bool
	TimestampBeforeMax time.Duration
	TimestampAfterMax  time.Duration
	DownConversion     bool

	MinInsyncReplicas     int32
	UncleanLeaderElection bool

	LeaderThrottledReplicas   ThrottledReplicas
	FollowerThrottledReplicas ThrottledReplicas
}

// Forever is a duration without limit. Compare with it; adding to it overflows.
const Forever time.Duration = 1<<63 - 1

// Compression is a value of compression.type.
type Compression string

// The values of compression.type.
const (
	CompressionProducer Compression = "producer" // Keep the codec that the producer chose.
	CompressionNone     Compression = "uncompressed"
	CompressionGzip     Compression = "gzip"
	CompressionSnappy   Compression = "snappy"
	CompressionLZ4      Compression = "lz4"
	CompressionZstd     Compression = "zstd"
)

// Topic returns the settings of a topic with these overrides. It is also the
// check before overrides are stored. Its errors carry kafka.InvalidConfig.
func (b *Broker) Topic(overrides map[string]string) (*Topic, error) {
	topic, skipped := b.StoredTopic(overrides)
	if len(skipped) > 0 {
		return nil, invalidConfig(skipped)
	}
	return topic, nil
}

// StoredTopic is Topic for overrides that are already in ZooKeeper, where any
// program may have put them. It reports those that are not valid, and skips them.
func (b *Broker) StoredTopic(overrides map[string]string) (*Topic, []Warning) {
	if len(overrides) == 0 {
		return b.DefaultTopic, nil
	}
	valid, skipped := parseTopicOverrides(overrides)
	vs := b.topicValues(valid)
	// Both lags stay in force: dropping either could compact what must be kept.
	for _, p := range append(checkCompactionLags(vs, "min.compaction.lag.ms", "max.compaction.lag.ms"), b.checkTiering(vs)...) {
		skipped = append(skipped, Warning{Setting: p.setting, Message: p.cause})
	}
	return newTopic(vs), skipped
}

func parseTopicOverrides(overrides map[string]string) (valid layer, skipped []Warning) {
	valid = layer{}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		s := topicTable[name]
		if s == nil {
			message := "unknown topic setting"
			if len(skipped) < maxListedProblems { // A suggestion costs a search of the table.
				message += suggestTopicSetting(name)
			}
			skipped = append(skipped, Warning{Setting: name, Message: message})
		} else if v, err := s.parse(overrides[name]); err != nil {
			skipped = append(skipped, Warning{Setting: name, Message: err.Error()})
		} else {
			valid[name] = v
		}
	}
	return valid, skipped
}

func suggestTopicSetting(name string) string {
	if s := brokerTable[name]; s != nil && s.standsFor != "" {
		name = s.standsFor
	}
	for _, s := range topicSettings {
		if s.brokerName == name && name != "" {
			return "; did you mean " + s.name + "?"
		}
	}
	return topicTable.suggest(name)
}

func (b *Broker) topicValues(overrides layer) values {
	vs := maps.Clone(b.topicDefaults)
	maps.Copy(vs, overrides)
	return vs
}

func (b *Broker) readTopicDefaults() (problems []problem) {
	b.topicDefaults = topicTable.defaults()
	for _, s := range topicSettings {
		if s.brokerName == "" {
			continue
		}
		v, from := b.withFallbacks(s.brokerName)
		if s.brokerName == retentionSetting {
			if v.integer == 0 {
				problems = append(problems, problemf(from, "0 would delete every record at once; use -1 for no limit"))
			}
			v = integerValue(max(v.integer, -1))
		}
		b.topicDefaults[s.name] = v
	}
	for _, name := range []string{"message.timestamp.before.max.ms", "message.timestamp.after.max.ms"} {
		b.topicDefaults[name] = timestampLimit(b.topicDefaults, name)
	}
	b.DefaultTopic = newTopic(b.topicDefaults)
	return append(problems,
		checkCompactionLags(b.values, "log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms")...)
}

// withFallbacks returns the value of a broker setting or, if it is unset, that of
// its first fallback that is set, in milliseconds. It also names the one it took.
func (b *Broker) withFallbacks(name string) (value, string) {
	if b.values.get(name).null {
		for _, s := range fallbacksOf(name) {
			if v := b.values.get(s.name); !v.null {
				return integerValue(v.integer * s.unit.Milliseconds()), s.name
			}
		}
	}
	return b.values.get(name), name
}

func timestampLimit(vs values, name string) value {
	if v := vs.get(name); v.text != maxLong {
		return v
	}
	return vs.get("message.timestamp.difference.max.ms")
}

func checkCompactionLags(vs values, least, most string) []problem {
	if vs.get(least).integer <= vs.get(most).integer {
		return nil
	}
	return []problem{problemf(least, "it cannot be above %s, which is %s", most, vs.get(most).text).with(most)}
}

func newTopic(vs values) *Topic {
	get := vs.get
	policy := get("cleanup.policy").list()
	t := &Topic{
		SegmentBytes:       get("segment.bytes").int32(),
		SegmentAge:         get("segment.ms").millis(),
		SegmentJitter:      get("segment.jitter.ms").millis(),
		SegmentIndexBytes:  get("segment.index.bytes").int32(),
		IndexIntervalBytes: get("index.interval.bytes").int32(),
		Preallocate:        get("preallocate").boolean(),
		FlushMessages:      get("flush.messages").integer,
		FlushInterval:      get("flush.ms").millis(),
		FileDeleteDelay:    get("file.delete.delay.ms").millis(),

		Delete:         slices.Contains(policy, "delete"),
		Compact:        slices.Contains(policy, "compact"),
		Retention:      get("retention.ms").millis(),
		RetentionBytes: get("retention.bytes").integer,

		MinCleanableDirtyRatio: get("min.cleanable.dirty.ratio").real,
		DeleteRetention:        get("delete.retention.ms").millis(),
		MinCompactionLag:       get("min.compaction.lag.ms").millis(),
		MaxCompactionLag:       get("max.compaction.lag.ms").millis(),

		MaxMessageBytes:    get("max.message.bytes").int32(),
		Compression:        Compression(get("compression.type").text),
		GzipLevel:          get("compression.gzip.level").int32(),
		LZ4Level:           get("compression.lz4.level").int32(),
		ZstdLevel:          get("compression.zstd.level").int32(),
		LogAppendTime:      get("message.timestamp.type").text == "LogAppendTime",
		TimestampBeforeMax: timestampLimit(vs, "message.timestamp.before.max.ms").millis(),
		TimestampAfterMax:  timestampLimit(vs, "message.timestamp.after.max.ms").millis(),
		DownConversion:     get("message.downconversion.enable").boolean(),

		MinInsyncReplicas:     get("min.insync.replicas").int32(),
		UncleanLeaderElection: get("unclean.leader.election.enable").boolean(),
	}
	if t.Tiering = newTopicTiering(vs); t.Tiering.Enabled {
		t.Compact = false // It is refused, but may come in as a new default.
	}
	t.LeaderThrottledReplicas, _ = parseThrottledReplicas(get("leader.replication.throttled.replicas"))
	t.FollowerThrottledReplicas, _ = parseThrottledReplicas(get("follower.replication.throttled.replicas"))
	return t
}
