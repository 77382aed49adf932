package produce

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/props"
)

// minBatchBytes is the least that kgo takes.
const minBatchBytes = 512

// Settings are a producer's properties, which a tool may adjust before it connects.
type Settings struct {
	Options        []kgo.Opt
	Acks           kgo.Acks
	BatchBytes     int32
	MaxRecordBytes int32
	// OwnTimestamps must be set if records come with a timestamp: kgo counts the
	// delivery timeout from it, and would fail an old record at once.
	OwnTimestamps   bool
	TransactionalID string

	topicPatience   time.Duration
	deliveryTimeout time.Duration
}

// TakeSettings takes the properties that all producers have.
func TakeSettings(p *props.Set) Settings {
	s := Settings{
		Acks: props.Choice(p, "acks", "all", map[string]kgo.Acks{
			"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck(),
		}),
		MaxRecordBytes:  max(p.Int("max.request.size", 1<<20), minBatchBytes),
		topicPatience:   p.Millis("max.block.ms", time.Minute),
		deliveryTimeout: p.Millis("delivery.timeout.ms", 2*time.Minute),
	}
	s.BatchBytes = min(max(p.Int("batch.size", 16<<10), minBatchBytes), s.MaxRecordBytes)
	s.Options = []kgo.Opt{
		kgo.ProducerBatchCompression(props.Choice(p, "compression.type", "none", map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		})),
		kgo.ProducerLinger(p.Millis("linger.ms", 10*time.Millisecond)),
		kgo.MaxBufferedBytes(int(p.Int("buffer.memory", 32<<20))),
		kgo.RecordRetries(int(p.Int("retries", math.MaxInt32))),
		kgo.UnknownTopicRetries(-1),
	}
	switch all, idempotent := s.Acks == kgo.AllISRAcks(), p.Bool("enable.idempotence", s.Acks == kgo.AllISRAcks()); {
	case idempotent && !all:
		p.Refuse("enable.idempotence=true needs acks=all")
	case !idempotent:
		inFlight := p.Int("max.in.flight.requests.per.connection", 1)
		s.Options = append(s.Options, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(int(inFlight)))
	}
	for _, key := range []string{"transactional.id", "partitioner.class", "interceptor.classes"} {
		if p.Word(key, "") != "" {
			p.Refuse("%s cannot be honoured by this tool", key)
		}
	}
	return s
}
