package reassign

import (
	"encoding/json"

	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

// anyDir leaves the choice of a log directory to the broker.
const anyDir = "any"

// plan says where partitions should end up.
type plan map[kafka.TopicPartition]target

// target is where one partition should end up. Its first replica is the preferred leader.
type target struct {
	replicas []int32
	dirs     []string       // One for each replica, or none.
	source   jsonfile.Value // The entry, if the plan came from a file.
}

func (t target) dir(slot int) string {
	if len(t.dirs) == 0 {
		return anyDir
	}
	return t.dirs[slot]
}

func (t target) allDirs() []string {
	dirs := make([]string, len(t.replicas))
	for slot := range dirs {
		dirs[slot] = t.dir(slot)
	}
	return dirs
}

// String gives the plan as one line of JSON, as Kafka prints it.
func (p plan) String() string {
	type entry struct {
		Topic     string            `json:"topic"`
		Partition kafka.PartitionID `json:"partition"`
		Replicas  []int32           `json:"replicas"`
		LogDirs   []string          `json:"log_dirs"`
	}
	file := struct {
		Version    int     `json:"version"`
		Partitions []entry `json:"partitions"`
	}{1, []entry{}}
	for _, tp := range client.InOrder(p) {
		file.Partitions = append(file.Partitions, entry{tp.Topic, tp.Partition, p[tp].replicas, p[tp].allDirs()})
	}
	text, err := json.Marshal(file)
	if err != nil {
		panic(err) // It holds only strings and numbers.
	}
	return string(text)
}

func (p plan) topics() []string {
	return client.ByTopic(client.InOrder(p), func(topic string, _ []int32) string { return topic })
}
