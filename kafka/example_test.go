package kafka_test

import (
	"fmt"

	"klamm/kafka"
)

// An error carries the code that a client should see, however it is wrapped.
func ExampleCodeOf() {
	err := fmt.Errorf("creating a topic: %w", kafka.CheckTopicName("no spaces"))
	fmt.Println(kafka.CodeOf(err) == kafka.InvalidTopic)
	// Output: true
}
