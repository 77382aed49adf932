package tier_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
	"klamm/test/harness"
)

// stalePointer brings back a pointer from before the first upload, as a restored
// backup of ZooKeeper would, and then takes the manual's steps to repair it.
func (s shared) stalePointer(t *testing.T) {
	p, only, znodes := newTopic(t, s.Cluster, "stale", smallSegments, 2), s.Brokers[2], s.Znodes(t)
	metadata, err := only.Metadata(p.name)
	require.NoError(t, err)
	pointerPath := fmt.Sprintf("/klamm/tiering/topics/%v/0", kafka.TopicID(metadata.Topics[0].TopicID))
	restartWith := func(pointer string) {
		only.Shutdown(t)
		_, err := znodes.Set(znodes.Chroot+pointerPath, []byte(pointer), -1)
		require.NoError(t, err)
		only.Start(t, harness.Klamm)
	}
	var backup json.RawMessage
	znodes.Await(t, pointerPath, &backup)
	p.write(12)
	p.tierAll()
	manifests, segments := s.objects(p, ".manifest")(), s.objects(p, ".log")()

	restartWith(string(backup))
	require.Positive(t, p.offsetAt(earliest))
	only.AwaitOutput(t, "The log does not go on from its tiered part")
	restartWith(pointerTo(t, manifests[len(manifests)-1]))
	require.Equal(t, segments, s.objects(p, ".log")())
	p.write(2)
	p.requireWhole()
}

// pointerTo is the pointer that docs/tiering.md has an operator write.
func pointerTo(t *testing.T, manifestPath string) string {
	content, err := os.ReadFile(manifestPath)
	require.NoError(t, err)
	var manifest struct{ Segments []struct{ Base, End int64 } }
	require.NoError(t, json.Unmarshal(content, &manifest))
	name := filepath.Base(manifestPath)
	return fmt.Sprintf(`{"version":1,"folder":%q,"start":%d,"end":%d,"last_epoch":-1,"writer_epoch":%s,"manifest":{"name":%q,"size":%d,"crc32c":%d}}`,
		filepath.Base(filepath.Dir(manifestPath)), manifest.Segments[0].Base, manifest.Segments[len(manifest.Segments)-1].End,
		strings.Split(name, "-")[1], name, len(content), crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}
