package logstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A follower may read a batch at once, and a consumer only below the high watermark.
func Example() {
	broker, _, err := config.FromMap(nil)
	if err != nil {
		log.Fatal(err)
	}
	store := must(must(logstore.Lock(vfs.NewMem(), []string{"/data"})).Open(context.Background(), logstore.Options{
		Identity: logstore.Identity{ClusterID: "example", BrokerID: 1}, Logger: zap.NewNop(), Now: time.Now,
		Settings: func(string) *config.Topic { return broker.DefaultTopic },
	}))
	defer store.Close()
	orders := must(store.Create(kafka.TopicPartition{Topic: "orders"}, kafka.TopicID{1}, true))

	sent := recordtest.Batch{Records: []recordtest.Record{{Value: "hello"}}}.Bytes()
	appended := must(orders.Append(must(orders.Check(sent, 11, time.Now())), 0, time.Now()))
	sees := func(upTo logstore.Limit) bool {
		batches := must(orders.Read(appended.First, upTo, 1<<20, true))
		defer batches.Release()
		return batches.Len() > 0
	}
	fmt.Println(sees(logstore.ToEnd), sees(logstore.ToHighWatermark))
	orders.SetHighWatermark(appended.Last + 1)
	fmt.Println(sees(logstore.ToEnd), sees(logstore.ToHighWatermark))
	// Output:
	// true false
	// true true
}
