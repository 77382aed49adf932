//go:build full

package clients_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/test/harness"
)

// librdkafka silently sends plain batches if the broker's versions look wrong to it.
func TestFullClientsCompressWithLibrdkafka(t *testing.T) {
	c := startCluster(t, nil)
	for i, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		attribute := int16(i + 1)
		t.Run(codec, func(t *testing.T) {
			g := newGroup(t, c, librdkafka(t).with("compression.codec="+codec))
			g.round(shares{"reader": {0, 1, 2, 3}}, map[string]*member{"reader": g.join("reader")})
			requireCodec(t, c, g.name, attribute)
		})
		t.Run("kcat-"+codec, func(t *testing.T) {
			g := newGroup(t, c, nil)
			send := harness.Program("kcat", "-P", "-b", c.Bootstrap(), "-t", g.name, "-p", "0", "-z", codec)
			for offset := range int64(roundSize) {
				send.Stdin += valueAt(0, offset) + "\n"
			}
			send.Run(t)
			requireCodec(t, c, g.name, attribute)
			require.Equal(t, send.Stdin, harness.Program("kcat", "-C", "-b", c.Bootstrap(), "-t", g.name, "-p", "0", "-e").Run(t))
		})
	}
}

// requireCodec checks every batch of partition 0, as it lies on disk.
func requireCodec(t *testing.T, c *harness.Cluster, topic string, attribute int16) {
	t.Helper()
	const codecBits, bytesBeforeLengthCounts = 7, 12
	c.AwaitIdenticalReplicas(t, topic)
	segment, err := os.ReadFile(filepath.Join(c.Brokers[0].Dir, topic+"-0", "00000000000000000000.log"))
	require.NoError(t, err)
	var records int32
	for len(segment) > 0 {
		var batch kmsg.RecordBatch
		require.NoError(t, batch.ReadFrom(segment))
		require.Equal(t, attribute, batch.Attributes&codecBits, "the codec at offset %d", batch.FirstOffset)
		records += batch.NumRecords
		segment = segment[bytesBeforeLengthCounts+batch.Length:]
	}
	require.EqualValues(t, roundSize, records)
}

func TestFullClientsLoseOffsetsOnlyOnceTheirGroupIsIdle(t *testing.T) {
	c := startCluster(t, map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "500"})
	commitRound := func(name string) (*group, *member) {
		g := newNamedGroup(t, c, librdkafka(t), name)
		reader := g.join("reader")
		g.round(g.await("reader"), map[string]*member{"reader": reader})
		return g, reader
	}
	live, _ := commitRound("live") // Its commits are the older ones.
	idle, reader := commitRound("idle")
	idle.stop(reader)
	idle.awaitState("Empty")
	idle.awaitCommits()

	idle.awaitState("Dead")
	offsets, err := idle.admin.FetchOffsets(harness.Context(t), idle.name)
	require.NoError(t, err)
	require.Empty(t, offsets)
	live.awaitCommits()
	idle.checkRound(shares{"late": {0, 1, 2, 3}}, map[string]*member{"late": idle.join("late")})
}
