package reassign

import (
	"encoding/json"
	"math"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/client"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

// The headings in the output of --generate.
const (
	currentHeading  = "Current partition replica assignment"
	proposedHeading = "Proposed partition reassignment configuration"
)

const anyDir = "any"

// plan says where partitions should end up.
type plan map[kafka.TopicPartition]target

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

// readPlan allows an entry to be repeated, but not contradicted.
func readPlan(cmd *cobra.Command, file string) (plan, error) {
	root, isReport, err := jsonfile.ReadReport(file, currentHeading, proposedHeading)
	if err != nil {
		return nil, err
	}
	if isReport {
		cli.Warn(cmd, "%s is the whole output of --generate; using the proposed plan in it", file)
	}
	entries, err := root.VersionedList("partitions")
	if err != nil {
		return nil, err
	}
	p := plan{}
	for _, entry := range entries {
		tp, next, err := readTarget(entry)
		if err != nil {
			return nil, err
		}
		switch earlier, repeated := p[tp]; {
		case !repeated:
			p[tp] = next
		case !slices.Equal(earlier.replicas, next.replicas):
			return nil, entry.Errorf("%s is also on line %d, with different replicas", tp, earlier.source.Line())
		case !slices.Equal(earlier.allDirs(), next.allDirs()):
			return nil, entry.Errorf("%s is also on line %d, with different log_dirs", tp, earlier.source.Line())
		}
	}
	return p, nil
}

func readTarget(entry jsonfile.Value) (kafka.TopicPartition, target, error) {
	t := target{source: entry}
	tp, fields, err := entry.Partition([]string{"replicas"}, "log_dirs")
	if err != nil {
		return tp, t, err
	}
	if t.replicas, err = readReplicas(tp, fields["replicas"]); err != nil {
		return tp, t, err
	}
	if dirs, given := fields["log_dirs"]; given {
		if t.dirs, err = readDirs(dirs); err == nil && len(t.dirs) != len(t.replicas) {
			err = dirs.Errorf("%s has %d replicas but %d log_dirs", tp, len(t.replicas), len(t.dirs))
		}
	}
	return tp, t, err
}

// maxReplicas is far above any replication factor, and keeps the search for repeats cheap.
const maxReplicas = 1000

func readReplicas(tp kafka.TopicPartition, list jsonfile.Value) ([]int32, error) {
	items, err := list.List()
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || len(items) > maxReplicas {
		return nil, list.Errorf("%s has %d replicas, and needs from 1 to %d", tp, len(items), maxReplicas)
	}
	var replicas []int32
	for _, item := range items {
		id, err := item.Int(0, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		if slices.Contains(replicas, int32(id)) {
			return nil, item.Errorf("%s has broker %d twice", tp, id)
		}
		replicas = append(replicas, int32(id))
	}
	return replicas, nil
}

func readDirs(list jsonfile.Value) ([]string, error) {
	items, err := list.List()
	if err != nil {
		return nil, err
	}
	dirs := make([]string, len(items))
	for i, item := range items {
		dir, err := item.Text()
		if err != nil {
			return nil, err
		}
		if dir != anyDir && !path.IsAbs(dir) {
			return nil, item.Errorf("a log directory is an absolute path or %q, not %.100q", anyDir, dir)
		}
		dirs[i] = path.Clean(dir)
	}
	return dirs, nil
}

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
	topic, exists := layout.Topic(name)
	if !exists {
		return entry.Errorf("topic %q does not exist", name)
	}
	for _, p := range topic.Partitions {
		selected[client.Named(name, p.Partition)] = true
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
