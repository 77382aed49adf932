package main

import (
	"context"
	"errors"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGoClient target

func (c kafkaGoClient) produce(ctx context.Context, messages []message) error {
	writer := &kafka.Writer{
		Addr: kafka.TCP(c.brokers...), Topic: c.topic, RequiredAcks: kafka.RequireAll, BatchTimeout: 10 * time.Millisecond,
		Balancer: kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.Partition }),
	}
	var records []kafka.Message
	for _, m := range messages {
		records = append(records, kafka.Message{Partition: int(m.partition), Value: []byte(m.value)})
	}
	return errors.Join(writer.WriteMessages(ctx, records...), writer.Close())
}

func (c kafkaGoClient) consume(ctx context.Context, group, name string) (err error) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: c.brokers, Topic: c.topic, GroupID: group, Dialer: &kafka.Dialer{ClientID: name},
		SessionTimeout: sessionTimeout, HeartbeatInterval: time.Second / 2, MaxWait: time.Second,
	})
	for err == nil {
		var m kafka.Message
		if m, err = reader.FetchMessage(ctx); err == nil {
			printRecord(int32(m.Partition), m.Offset, m.Value)
			err = reader.CommitMessages(ctx, m)
		}
	}
	return errors.Join(unlessStopped(ctx, err), reader.Close())
}
