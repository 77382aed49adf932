package brokertest_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/broker/brokertest"
)

// In a test, brokertest.New(t, options) stands for Start, the check and Close.
func Example() {
	ctx := context.Background()
	cluster, err := brokertest.Start(ctx, brokertest.Options{Brokers: 3})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("orders"))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("two apples")}).FirstErr(); err != nil {
		panic(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Printf("%s at offset %d\n", record.Value, record.Offset)
	}
	// Output: two apples at offset 0
}
