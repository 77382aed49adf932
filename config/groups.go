package config

import (
	"time"
)

// Groups holds the settings of the group coordinator.
type Groups struct {
	MinSessionTimeout, MaxSessionTimeout time.Duration
	InitialRebalanceDelay                time.Duration
	MaxSize                              int32 // In members.
	MaxOffsetMetadataBytes               int32
	CommitTimeout                        time.Duration
	OffsetRetention                      time.Duration
	OffsetRetentionCheckInterval         time.Duration
	Codec                                int8          // As a batch's attributes have it.
	Topic                                InternalTopic // __consumer_offsets.
}

// InternalTopic says how a coordinator's topic is created.
type InternalTopic struct {
	Partitions        int32
	ReplicationFactor int16
	Overrides         map[string]string
}

var groupSettings = section{title: "Consumer groups", settings: []setting{
	{name: "group.min.session.timeout.ms", kind: intKind, initial: "6000",
		help: "The shortest session timeout that a member may ask for."},
	{name: "group.max.session.timeout.ms", kind: intKind, initial: "1800000",
		help: "The longest."},
	{name: "group.initial.rebalance.delay.ms", kind: intKind, initial: "3000",
		help: "How long an empty group waits for more members before its first assignment."},
	{name: "group.max.size", kind: intKind, initial: maxInt, valid: atLeast(1),
		help: "The most members of one group."},
	{name: "offset.metadata.max.bytes", kind: intKind, initial: "4096",
		help: "The longest text that may be committed with an offset."},
	{name: "offsets.commit.timeout.ms", kind: intKind, initial: "5000", valid: atLeast(1),
		help: "How long a commit waits for the replicas."},
	{name: "offsets.retention.minutes", kind: intKind, initial: "10080", valid: atLeast(1),
		help: "How long offsets are kept once nobody uses them."},
	{name: "offsets.retention.check.interval.ms", kind: longKind, initial: "600000", valid: atLeast(1),
		help: "How often the coordinator looks for such offsets."},
	{name: "offsets.topic.num.partitions", kind: intKind, initial: "50", valid: atLeast(1),
		help: "The partitions that __consumer_offsets is created with."},
	{name: "offsets.topic.replication.factor", kind: shortKind, initial: "3", valid: atLeast(1),
		help: "Its replicas. Groups cannot be used until this many brokers are live."},
	{name: "offsets.topic.segment.bytes", kind: intKind, initial: "104857600", valid: atLeast(14),
		help: "Its segment.bytes."},
	{name: "offsets.topic.compression.codec", kind: intKind, initial: "0", valid: between(0, 4),
		help: "The codec of its batches: 0 none, 1 gzip, 2 snappy, 3 lz4, 4 zstd."},
}}

func (b *Broker) readGroups() (problems []problem) {
	get := b.values.get
	b.Groups = Groups{
		MinSessionTimeout:            get("group.min.session.timeout.ms").millis(),
		MaxSessionTimeout:            get("group.max.session.timeout.ms").millis(),
		InitialRebalanceDelay:        get("group.initial.rebalance.delay.ms").millis(),
		MaxSize:                      get("group.max.size").int32(),
		MaxOffsetMetadataBytes:       get("offset.metadata.max.bytes").int32(),
		CommitTimeout:                get("offsets.commit.timeout.ms").millis(),
		OffsetRetention:              get("offsets.retention.minutes").duration(time.Minute),
		OffsetRetentionCheckInterval: get("offsets.retention.check.interval.ms").millis(),
		Codec:                        int8(get("offsets.topic.compression.codec").integer),
		Topic: InternalTopic{
			Partitions:        get("offsets.topic.num.partitions").int32(),
			ReplicationFactor: int16(get("offsets.topic.replication.factor").integer),
			Overrides: map[string]string{
				"cleanup.policy":   "compact",
				"compression.type": string(CompressionProducer),
				"segment.bytes":    get("offsets.topic.segment.bytes").text,
			},
		},
	}
	if b.Groups.MinSessionTimeout > b.Groups.MaxSessionTimeout {
		problems = append(problems, problemf("group.min.session.timeout.ms",
			"it is above group.max.session.timeout.ms, so no member could join").with("group.max.session.timeout.ms"))
	}
	return problems
}
