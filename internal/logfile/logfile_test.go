package logfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

func TestFolderNames(t *testing.T) {
	for _, topic := range []string{"t", "a.b-1", "x.y-delete", strings.Repeat("n", 200)} {
		tp := kafka.TopicPartition{Topic: topic, Partition: 12}
		for role, name := range map[Role]string{Current: tp.String(), Future: FolderName(tp, Future, [16]byte{1}), Doomed: FolderName(tp, Doomed, [16]byte{})} {
			parsed, parsedRole, ok := ParseFolder(name)
			require.Equal(t, []any{tp, role, true}, []any{parsed, parsedRole, ok})
		}
	}
	require.Len(t, FolderName(kafka.TopicPartition{Topic: strings.Repeat("n", 249)}, Doomed, [16]byte{}), 255)
	for _, name := range []string{"lost+found", "t", "t-", "-1", "7", "t-01", "t-+1", "a b-1", "t-delete"} {
		_, _, ok := ParseFolder(name)
		require.False(t, ok, name)
	}
}

func TestFileNames(t *testing.T) {
	name, ok := ParseName("00000000000000000042.timeindex.swap")
	require.Equal(t, []any{Name{42, TimeIndex, Swap}, true}, []any{name, ok})
	for _, other := range []string{"42.log", "00000000000000000042.log.bak", "00000000000000000042", PartitionMetadata} {
		_, ok := ParseName(other)
		require.False(t, ok, other)
	}
}

func TestCheckpoints(t *testing.T) {
	offsets := Offsets{{Topic: "b", Partition: 0}: 5, {Topic: "a", Partition: 10}: 0}
	require.Equal(t, "0\n2\na 10 0\nb 0 5\n", string(offsets.Encode()))
	edited, err := DecodeOffsets([]byte("0\r\n2\r\nb  0 5\r\n\r\na 10 0"))
	require.NoError(t, err)
	require.Equal(t, offsets, edited)
	for _, text := range []string{"1\n0\n", "0\n", "0\n1\n", "0\n-1\n", "0\n1\na x 1\n", "0\n0\na 1 1\n"} {
		_, err := DecodeOffsets([]byte(text))
		require.Error(t, err, text)
	}
}

func TestSnapshotNoticesEveryFlippedByte(t *testing.T) {
	producers := []Producer{{1, 2, 3, 4, 5, 6, 7, 8}}
	encoded := EncodeSnapshot(producers)
	decoded, err := DecodeSnapshot(encoded)
	require.NoError(t, err)
	require.Equal(t, producers, decoded)
	for i := range encoded {
		encoded[i] ^= 1
		_, err := DecodeSnapshot(encoded)
		require.Error(t, err, i)
		encoded[i] ^= 1
	}
}
