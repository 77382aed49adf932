package main

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"
)

type saramaClient target

func saramaConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V3_9_0_0
	return config
}

func (c saramaClient) produce(_ context.Context, messages []message) error {
	config := saramaConfig()
	config.Producer.Return.Successes = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	producer, err := sarama.NewSyncProducer(c.brokers, config)
	if err != nil {
		return err
	}
	var records []*sarama.ProducerMessage
	for _, m := range messages {
		records = append(records, &sarama.ProducerMessage{Topic: c.topic, Partition: m.partition, Value: sarama.StringEncoder(m.value)})
	}
	return errors.Join(producer.SendMessages(records), producer.Close())
}

func (c saramaClient) consume(ctx context.Context, group, name string) error {
	config := saramaConfig()
	config.ClientID = name
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Session.Timeout = sessionTimeout
	config.Consumer.Group.Heartbeat.Interval = time.Second / 2
	consumer, err := sarama.NewConsumerGroup(c.brokers, group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = consumer.Consume(ctx, []string{c.topic}, saramaHandler{}) // Returns at each rebalance.
	}
	return errors.Join(unlessStopped(ctx, err), consumer.Close())
}

type saramaHandler struct{}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		printRecord(m.Partition, m.Offset, m.Value)
		session.MarkMessage(m, "")
		session.Commit()
	}
	return nil
}
