//go:build full

package swap

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"klamm/internal/record/recordtest"
	"klamm/test/harness"
)

// These helpers read compacted logs from the files. Each replica compacts at its
// own time, so their bytes cannot be compared.

func readFolder(folder string) ([]recordtest.Record, error) {
	var log []byte
	segments, _ := filepath.Glob(filepath.Join(folder, "*.log"))
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		if err != nil {
			return nil, err
		}
		log = append(log, data...)
	}
	records, _, err := recordtest.Decode(log, 0)
	return records, err
}

// awaitEquivalentReplicas waits until the replicas agree on every offset that they
// share, and on the latest record of each key.
func awaitEquivalentReplicas(t *testing.T, c *harness.Cluster, topic string) {
	t.Helper()
	for _, p := range c.AwaitInSync(t, topic) {
		name := fmt.Sprint(topic, "-", p.Partition)
		harness.Eventually(t, "equivalent replicas of "+name, func() error {
			byOffset := map[int64]recordtest.Record{}
			var first map[string]recordtest.Record
			for i, id := range p.Replicas {
				records, err := readFolder(filepath.Join(c.Brokers[id].Dir, name))
				latest := map[string]recordtest.Record{}
				for _, record := range records {
					if other, shared := byOffset[record.Offset]; shared && other != record {
						return fmt.Errorf("broker %d has another record at offset %d", id, record.Offset)
					}
					byOffset[record.Offset], latest[record.Key] = record, record
				}
				if i == 0 {
					first = latest
				}
				if err != nil || !maps.Equal(first, latest) {
					return errors.Join(err, fmt.Errorf("brokers %d and %d differ in the latest record of a key", id, p.Replicas[0]))
				}
			}
			return nil
		})
	}
}

// awaitCompacted checks a log in which record i had the key i%keys and the value
// i. It must have shrunk, and kept the latest record of each key.
func awaitCompacted(t *testing.T, folder string, keys, written int) {
	t.Helper()
	harness.Eventually(t, folder+" to be compacted", func() error {
		records, err := readFolder(folder)
		if err != nil || len(records) < keys || len(records) >= written {
			return errors.Join(err, fmt.Errorf("it has %d of %d records", len(records), written))
		}
		for i, record := range records {
			offset, fromEnd := int(record.Offset), len(records)-i
			if record.Key != strconv.Itoa(offset%keys) || strings.TrimSpace(record.Value) != strconv.Itoa(offset) || fromEnd <= keys && offset != written-fromEnd {
				return fmt.Errorf("record %d of %d is %+v, with %d written", i, len(records), record, written)
			}
		}
		return nil
	})
}
