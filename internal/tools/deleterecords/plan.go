package deleterecords

import (
	"cmp"
	"math"

	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

// highWatermark, as an offset, deletes everything that is committed.
const highWatermark = -1

// cut asks for a partition's records before an offset to be deleted.
type cut struct {
	partition kafka.TopicPartition
	offset    kafka.Offset
	source    jsonfile.Value
}

// readPlan returns the cuts in the file's order. An entry may be repeated, but not contradicted.
func readPlan(path string) ([]cut, error) {
	root, err := jsonfile.Read(path)
	if err != nil {
		return nil, err
	}
	entries, err := root.VersionedList("partitions")
	if err != nil {
		return nil, err
	}
	var plan []cut
	seen := map[kafka.TopicPartition]cut{}
	for _, entry := range entries {
		next, err := readCut(entry)
		if err != nil {
			return nil, err
		}
		if earlier, repeated := seen[next.partition]; !repeated {
			plan, seen[next.partition] = append(plan, next), next
		} else if earlier.offset != next.offset {
			return nil, entry.Errorf("%s is also on line %d, with another offset", next.partition, earlier.source.Line())
		}
	}
	return plan, nil
}

func readCut(entry jsonfile.Value) (cut, error) {
	fields, err := entry.Object([]string{"topic", "partition", "offset"})
	if err != nil {
		return cut{}, err
	}
	topic, topicErr := fields["topic"].Text()
	partition, partitionErr := fields["partition"].Int(0, math.MaxInt32)
	offset, offsetErr := fields["offset"].Int(highWatermark, math.MaxInt64)
	tp := kafka.TopicPartition{Topic: topic, Partition: kafka.PartitionID(partition)}
	return cut{tp, kafka.Offset(offset), entry}, cmp.Or(topicErr, partitionErr, offsetErr)
}

// checkPlan refuses a plan that names a partition which the cluster lacks.
func checkPlan(plan []cut, layout client.Layout) error {
	for _, c := range plan {
		topic, exists := layout.Topic(c.partition.Topic)
		if !exists {
			return c.source.Errorf("topic %q does not exist", c.partition.Topic)
		}
		if int(c.partition.Partition) >= len(topic.Partitions) {
			return c.source.Errorf("%s does not exist: the topic has %d partitions", c.partition, len(topic.Partitions))
		}
	}
	return nil
}
