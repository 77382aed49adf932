package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// partitions is how many a topic has. Each gets a connection of its own.
const partitions = 6

// topic is a topic whose partition i is led by broker i modulo their number.
type topic struct {
	*side
	name string
}

func (s *side) nextTopicName() string {
	s.topics++
	return fmt.Sprint("bench-", s.topics)
}

func (s *side) newTopic(b *testing.B, count int, settings map[string]string) topic {
	t := topic{s, s.nextTopicName()}
	assignment := make([][]int32, count)
	for partition := range assignment {
		for replica := range s.Brokers {
			assignment[partition] = append(assignment[partition], int32((partition+replica)%len(s.Brokers)))
		}
	}
	s.CreateTopic(b, t.name, settings, assignment...)
	return t
}

func (t topic) leader(partition int32) *harness.Broker {
	return t.Brokers[int(partition)%len(t.Brokers)]
}

// remove returns once the files are gone, so that the next round does not pay for them.
func (t topic) remove(b *testing.B) {
	_, err := t.Admin(b).DeleteTopic(harness.Context(b), t.name)
	require.NoError(b, err)
	t.awaitGoneFrom(b, t.Brokers...)
}

func (t topic) awaitGoneFrom(b *testing.B, brokers ...*harness.Broker) {
	harness.Eventually(b, "the topic's files go", func() error {
		for _, broker := range brokers {
			if left, _ := filepath.Glob(filepath.Join(broker.Dir, t.name+"-*")); len(left) > 0 {
				return fmt.Errorf("%s is left", left[0])
			}
		}
		return nil
	})
}

// primePages writes and deletes a file. On a virtual machine a page's first use
// costs several times what its reuse does, which would be charged to the broker.
func primePages(b *testing.B, size int64) {
	file, err := os.Create(filepath.Join(b.TempDir(), "primer"))
	require.NoError(b, err)
	block := slices.Repeat([]byte{1}, 1<<20)
	for written := int64(0); written < size; written += int64(len(block)) {
		_, err := file.Write(block)
		require.NoError(b, err)
	}
	require.NoError(b, os.Remove(file.Name()))
	require.NoError(b, file.Close())
}
