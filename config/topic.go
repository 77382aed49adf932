package config

import "time"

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
