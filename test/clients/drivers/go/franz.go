package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzClient target

func (c franzClient) produce(ctx context.Context, messages []message) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer producer.Close()
	var records []*kgo.Record
	for _, m := range messages {
		records = append(records, &kgo.Record{Topic: c.topic, Partition: m.partition, Value: []byte(m.value)})
	}
	return producer.ProduceSync(ctx, records...).FirstErr()
}

func (c franzClient) consume(ctx context.Context, group, name string) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.ClientID(name), kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(c.topic), kgo.DisableAutoCommit(), kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(time.Second/2), kgo.FetchMaxWait(time.Second/2))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for err == nil {
		fetches := consumer.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { printRecord(r.Partition, r.Offset, r.Value) })
		if err = fetches.Err(); err == nil {
			err = consumer.CommitUncommittedOffsets(ctx)
		}
	}
	return unlessStopped(ctx, err)
}
