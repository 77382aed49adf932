package client

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	minBatchBytes = 512 // kgo takes no less.
	// Upper bounds on what the format adds to the bytes themselves.
	batchOverhead  = 128
	headerOverhead = 10
)

// ProducerSettings are a producer's properties, which a tool may adjust before it connects.
type ProducerSettings struct {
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

// ProducerSettings takes the properties that all producers have.
func (p *Properties) ProducerSettings() ProducerSettings {
	s := ProducerSettings{
		Acks: Choice(p, "acks", "all", map[string]kgo.Acks{
			"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck(),
		}),
		MaxRecordBytes:  max(p.Int("max.request.size", 1<<20), minBatchBytes),
		topicPatience:   p.Millis("max.block.ms", time.Minute),
		deliveryTimeout: p.Millis("delivery.timeout.ms", 2*time.Minute),
	}
	s.BatchBytes = min(max(p.Int("batch.size", 16<<10), minBatchBytes), s.MaxRecordBytes)
	s.Options = []kgo.Opt{
		kgo.ProducerBatchCompression(Choice(p, "compression.type", "none", map[string]kgo.CompressionCodec{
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

// Producer delivers records in order. One goroutine sends.
//
// To kgo the batch size is also the limit on a record, while Java sends a
// larger record in a batch of its own. So a second client carries those, after
// the first has been flushed.
type Producer struct {
	Cluster
	Settings ProducerSettings
	single   *kgo.Client
	topics   map[string]bool // Known to exist.
}

// ConnectProducer is ConnectWith for a tool that writes records.
func (f *Flags) ConnectProducer(ctx context.Context, p *Properties, s ProducerSettings) (*Producer, error) {
	options := append([]kgo.Opt{kgo.RequiredAcks(s.Acks), kgo.ProducerBatchMaxBytes(s.BatchBytes)}, s.Options...)
	if !s.OwnTimestamps {
		options = append(options, kgo.RecordDeliveryTimeout(s.deliveryTimeout))
	}
	if s.TransactionalID != "" {
		options = append(options, kgo.TransactionalID(s.TransactionalID))
	} else {
		// No tool sends a failed record again, so it can give up on one whose fate is unknown.
		options = append(options, kgo.AllowIdempotentProduceCancellation())
	}
	cluster, err := f.ConnectWith(ctx, p, options...)
	if err != nil {
		return nil, err
	}
	single, err := kgo.NewClient(append(cluster.Opts(), kgo.ProducerBatchMaxBytes(s.MaxRecordBytes))...)
	if err != nil {
		cluster.Close()
		return nil, fmt.Errorf("max.request.size cannot be used: %w", err)
	}
	return &Producer{cluster, s, single, map[string]bool{}}, nil
}

// Send calls settled, perhaps later, with the record's fate, unless it returns an error.
func (p *Producer) Send(ctx context.Context, record *kgo.Record, settled func(*kgo.Record, error)) error {
	if err := p.AwaitTopic(ctx, record.Topic); err != nil {
		return err
	}
	carrier := p.Client
	if BatchBytesFor(record) > int(p.Settings.BatchBytes) {
		if err := p.Flush(ctx); err != nil {
			return err
		}
		carrier = p.single
	}
	if p.Settings.OwnTimestamps {
		var cancel context.CancelFunc
		record.Context, cancel = context.WithTimeout(ctx, p.Settings.deliveryTimeout)
		report := settled
		settled = func(record *kgo.Record, err error) {
			cancel()
			report(record, err)
		}
	}
	carrier.Produce(ctx, record, settled)
	if carrier == p.single {
		_ = carrier.Flush(ctx) // It fails only when ctx has ended, which the caller's Flush reports.
	}
	return nil
}

// BatchBytesFor is the size of a batch that is sure to hold the record.
func BatchBytesFor(record *kgo.Record) int {
	size := batchOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// AwaitTopic waits for the topic to exist, and has the cluster create it if it does that.
func (p *Producer) AwaitTopic(ctx context.Context, topic string) error {
	if p.topics[topic] {
		return nil
	}
	err := Retry(ctx, p.Settings.topicPatience, func(ctx context.Context) error {
		_, err := p.CountPartitions(ctx, topic, true)
		return err
	})
	if err != nil {
		return fmt.Errorf("Topic %s not present in metadata after %d ms: %w", topic, p.Settings.topicPatience.Milliseconds(), err)
	}
	p.topics[topic] = true
	return nil
}

// Flush waits for every record's fate.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.Client.Flush(ctx); err != nil {
		return err
	}
	return p.single.Flush(ctx)
}

// Close fails the records that are still on their way.
func (p *Producer) Close() {
	p.Client.Close()
	p.single.Close()
}
