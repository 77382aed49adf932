package reassign

import (
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

// readSelection reads a file that lists topics, or single partitions.
func readSelection(file string, layout client.Layout) (map[kafka.TopicPartition]bool, error) {
	root, err := jsonfile.Read(file)
	if err != nil {
		return nil, err
	}
	fields, err := root.Object(nil, "topics", "partitions", "version")
	if err != nil {
		return nil, err
	}
	key, read := "topics", selectTopic
	if _, byPartition := fields["partitions"]; byPartition {
		key, read = "partitions", selectPartition
	}
	entries, err := root.VersionedList(key)
	if err != nil {
		return nil, err
	}
	selected := map[kafka.TopicPartition]bool{}
	for _, entry := range entries {
		if err := read(entry, layout, selected); err != nil {
			return nil, err
		}
	}
	return selected, nil
}

func selectTopic(entry jsonfile.Value, layout client.Layout, selected map[kafka.TopicPartition]bool) error {
	fields, err := entry.Object([]string{"topic"})
	if err != nil {
		return err
	}
	name, err := fields["topic"].Text()
	if err != nil {
		return err
	}
	partitions, err := layout.PartitionsOf(name)
	if err != nil {
		return entry.Errorf("%v", err)
	}
	for _, tp := range partitions {
		selected[tp] = true
	}
	return nil
}

func selectPartition(entry jsonfile.Value, layout client.Layout, selected map[kafka.TopicPartition]bool) error {
	tp, _, err := entry.Partition(nil)
	if err != nil {
		return err
	}
	if _, err := layout.Partition(tp); err != nil {
		return entry.Errorf("%v", err)
	}
	selected[tp] = true
	return nil
}
