package zkstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"klamm/kafka"
	"klamm/zkstore"
)

// A typed value goes in, and Kafka's znode comes out. For a real cluster, connect
// with NewEnsemble instead.
func Example() {
	store, err := zkstore.NewMemory(time.Now).Connect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if err := store.CreateBasePaths(); err != nil {
		log.Fatal(err)
	}
	orders := zkstore.Topic{Name: "orders", Partitions: map[kafka.PartitionID]zkstore.Assignment{0: {Replicas: []kafka.BrokerID{2, 1}}}}
	if err := store.CreateTopic(orders, map[string]string{"retention.ms": "60000"}); err != nil {
		log.Fatal(err)
	}
	node, err := store.Raw().Get("/config/topics/orders")
	fmt.Println(string(node.Data), err)
	// Output: {"version":1,"config":{"retention.ms":"60000"}} <nil>
}
