package logstore_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/kafka"
	"klamm/logstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// batchOf returns a record batch as a producer sends it.
func batchOf(value string) []byte {
	const lengthEnd, crcAt, crcEnd = 12, 17, 21 // Each field covers the bytes after it.
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// A follower may read a batch at once, and a consumer only below the high watermark.
func Example() {
	broker, _, err := config.FromMap(nil)
	if err != nil {
		log.Fatal(err)
	}
	dir := must(os.MkdirTemp("", "logstore"))
	defer func() { _ = os.RemoveAll(dir) }()
	store := must(must(logstore.Lock([]string{dir})).Open(context.Background(), logstore.Options{
		Identity: logstore.Identity{ClusterID: "example", BrokerID: 1},
		Settings: func(string) *config.Topic { return broker.DefaultTopic },
	}))
	defer store.Close()
	orders := must(store.Create(kafka.TopicPartition{Topic: "orders"}, kafka.TopicID{1}, true))

	const produceVersion, leaderEpoch = 11, 0
	checked := must(orders.Check(batchOf("hello"), produceVersion, time.Now()))
	appended := must(orders.Append(checked, leaderEpoch, time.Now()))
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
