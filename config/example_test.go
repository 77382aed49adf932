package config_test

import (
	"fmt"
	"log"

	"klamm/config"
)

// A topic's settings are the broker's defaults, under the topic's own.
func ExampleBroker_Topic() {
	broker, _, err := config.FromMap(map[string]string{"log.retention.hours": "48"})
	if err != nil {
		log.Fatal(err)
	}
	topic, err := broker.Topic(map[string]string{"min.insync.replicas": "2"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(topic.Retention, topic.MinInsyncReplicas)
	// Output: 48h0m0s 2
}
