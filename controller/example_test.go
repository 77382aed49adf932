package controller_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"klamm/controller"
	"klamm/kafka"
	"klamm/zkstore"
)

// A Machine does nothing between steps, so an election can be watched at leisure.
func ExampleMachine() {
	now := time.Now()
	store, err := zkstore.NewMemory(time.Now).Connect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if err := store.CreateBasePaths(); err != nil {
		log.Fatal(err)
	}
	only := kafka.Broker{ID: 1, Endpoints: []kafka.Endpoint{{Listener: "PLAINTEXT", Host: "one", Port: 9092}}}
	if _, err := store.Register(only, now); err != nil {
		log.Fatal(err)
	}
	admin := controller.Admin{Store: store, Brokers: []kafka.Broker{only}, Random: rand.Reader}
	if _, _, err := admin.CreateTopic(controller.NewTopic{Name: "orders", Partitions: 1, ReplicationFactor: 1}); err != nil {
		log.Fatal(err)
	}

	machine := controller.NewMachine(controller.Options{
		ID: only.ID, Logger: zap.NewNop(), Random: rand.Reader,
		Settings: func() controller.Settings { return controller.Settings{Listener: "PLAINTEXT"} },
	}, store, func() {})
	defer machine.Close()
	machine.Step(now)
	for _, message := range machine.Outbox() {
		if roles, ok := message.Request.(*kmsg.LeaderAndISRRequest); ok {
			fmt.Println("the leader of", roles.TopicStates[0].Topic, "is broker", roles.TopicStates[0].PartitionStates[0].Leader)
		}
	}
	// Output: the leader of orders is broker 1
}
