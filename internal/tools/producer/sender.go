package producer

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/client"
)

// sender delivers records in order.
//
// To kgo the batch size is also the limit on a record, while Java sends a
// larger record in a batch of its own. So a second client carries those, after
// the first has been flushed.
type sender struct {
	batched        client.Cluster
	single         *kgo.Client
	topic          string
	sync           bool
	batchBytes     int32
	maxRecordBytes int32
	topicPatience  time.Duration

	topicSeen bool
	errOut    io.Writer
	failures  atomic.Int64
}

const (
	minBatchBytes = 512 // kgo takes no less.
	// Upper bounds on what the format adds to the bytes themselves.
	batchOverhead  = 128
	headerOverhead = 10
)

func (t *tool) connect(cmd *cobra.Command) (*sender, error) {
	p, err := t.connection.Properties()
	if err != nil {
		return nil, err
	}
	keyOfFlag := map[string]string{}
	for _, each := range propertyFlags {
		keyOfFlag[each.flag] = each.property
	}
	p.SetFromFlags(cmd, keyOfFlag)

	s := &sender{topic: t.topic, sync: t.sync, errOut: cmd.ErrOrStderr()}
	s.maxRecordBytes = max(p.Int("max.request.size", 1<<20), minBatchBytes)
	s.batchBytes = min(max(p.Int("batch.size", 16<<10), minBatchBytes), s.maxRecordBytes)
	s.topicPatience = p.Millis("max.block.ms", time.Minute)
	options := append(producerOptions(p), kgo.DefaultProduceTopic(t.topic), kgo.ProducerBatchMaxBytes(s.batchBytes))
	if s.batched, err = t.connection.ConnectWith(cmd.Context(), p, options...); err != nil {
		return nil, err
	}
	if s.single, err = kgo.NewClient(append(s.batched.Opts(), kgo.ProducerBatchMaxBytes(s.maxRecordBytes))...); err != nil {
		s.batched.Close()
		return nil, fmt.Errorf("max.request.size cannot be used: %w", err)
	}
	return s, nil
}

func producerOptions(p *client.Properties) []kgo.Opt {
	acks := client.Choice(p, "acks", "all", map[string]kgo.Acks{
		"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck(),
	})
	options := []kgo.Opt{
		kgo.RequiredAcks(acks),
		kgo.ProducerBatchCompression(client.Choice(p, "compression.type", "none", map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		})),
		kgo.ProducerLinger(p.Millis("linger.ms", 10*time.Millisecond)),
		kgo.MaxBufferedBytes(int(p.Int("buffer.memory", 32<<20))),
		kgo.RecordDeliveryTimeout(p.Millis("delivery.timeout.ms", 2*time.Minute)),
		kgo.RecordRetries(int(p.Int("retries", math.MaxInt32))),
		kgo.UnknownTopicRetries(-1),
		// The tool ends after a failure, so it can give up on a record whose fate is unknown.
		kgo.AllowIdempotentProduceCancellation(),
	}
	switch all, idempotent := acks == kgo.AllISRAcks(), p.Bool("enable.idempotence", acks == kgo.AllISRAcks()); {
	case idempotent && !all:
		p.Refuse("enable.idempotence=true needs acks=all")
	case !idempotent:
		options = append(options, kgo.DisableIdempotentWrite())
	}
	for _, key := range []string{"transactional.id", "partitioner.class", "interceptor.classes"} {
		if p.Word(key, "") != "" {
			p.Refuse("%s cannot be honoured by Klamm's console producer", key)
		}
	}
	return options
}

func (s *sender) send(ctx context.Context, record *kgo.Record, line int) error {
	if err := s.awaitTopic(ctx); err != nil {
		return err
	}
	if s.failures.Load() > 0 {
		return fmt.Errorf("stopped before line %d", line)
	}
	settled := func(_ *kgo.Record, err error) {
		// Records behind a failed one fail with it, and one line says enough.
		if err != nil && s.failures.Add(1) == 1 {
			fmt.Fprintf(s.errOut, "Line %d was not written to %s: %v\n", line, s.topic, err)
		}
	}
	if sizeOf(record) > int(s.batchBytes) {
		if err := s.batched.Flush(ctx); err != nil {
			return err
		}
		settled(s.single.ProduceSync(ctx, record).First())
		return nil
	}
	s.batched.Produce(ctx, record, settled)
	if s.sync {
		return s.batched.Flush(ctx)
	}
	return nil
}

func sizeOf(record *kgo.Record) int {
	size := batchOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// awaitTopic has the cluster create the topic, if it does that, at the first record.
func (s *sender) awaitTopic(ctx context.Context) error {
	if s.topicSeen {
		return nil
	}
	err := client.Retry(ctx, s.topicPatience, func(ctx context.Context) error {
		_, err := s.batched.CountPartitions(ctx, s.topic, true)
		return err
	})
	if err != nil {
		return fmt.Errorf("Topic %s not present in metadata after %d ms: %w", s.topic, s.topicPatience.Milliseconds(), err)
	}
	s.topicSeen = true
	return nil
}

// finish waits for every record's fate.
func (s *sender) finish(ctx context.Context) error {
	for _, each := range []*kgo.Client{s.batched.Client, s.single} {
		if err := each.Flush(ctx); err != nil {
			return err
		}
	}
	if failures := s.failures.Load(); failures > 0 {
		return fmt.Errorf("records that were not acknowledged: %d", failures)
	}
	return nil
}

func (s *sender) close() {
	s.batched.Close()
	s.single.Close()
}
