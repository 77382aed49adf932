package deleterecords

import (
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
	tp, fields, err := entry.Partition([]string{"offset"})
	if err != nil {
		return cut{}, err
	}
	offset, err := fields["offset"].Int(highWatermark, math.MaxInt64)
	return cut{tp, kafka.Offset(offset), entry}, err
}

// checkPlan refuses a plan that names a partition which the cluster lacks.
func checkPlan(plan []cut, layout client.Layout) error {
	for _, c := range plan {
		if _, err := layout.Partition(c.partition); err != nil {
			return c.source.Errorf("%v", err)
		}
	}
	return nil
}
