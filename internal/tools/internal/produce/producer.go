// Package produce is what the tools that write records share: Java's producer
// properties, and a Producer that keeps records in order and reports the fate of each.
package produce

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/props"
)

const (

	// Upper bounds on what the format adds to the bytes themselves.
	batchOverhead  = 128
	headerOverhead = 10
)

// Producer delivers records in order. One goroutine sends.
//
// To kgo the batch size is also the limit on a record, while Java sends a
// larger record in a batch of its own. So a second client carries those, after
// the first has been flushed.
type Producer struct {
	client.Cluster
	Settings Settings
	single   *kgo.Client
	topics   map[string]bool // Known to exist.
}

// Connect is Flags.ConnectWith for a tool that writes records.
func Connect(ctx context.Context, f *connect.Flags, p *props.Set, s Settings) (*Producer, error) {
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
	err := client.Retry(ctx, p.Settings.topicPatience, func(ctx context.Context) error {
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
