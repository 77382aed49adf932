package reassign

import (
	"math"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/jsonfile"
	"klamm/kafka"
)

// The headings in the output of --generate.
const (
	currentHeading  = "Current partition replica assignment"
	proposedHeading = "Proposed partition reassignment configuration"
)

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
