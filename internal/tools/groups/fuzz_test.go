package groups

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// FuzzOffsetsFile reads the CSV of --from-file. A refusal must name the file,
// and what is accepted must be offsets that can be committed.
func FuzzOffsetsFile(f *testing.F) {
	f.Add([]byte("a,0,5\nb,1,6\n"))
	f.Add([]byte("\xef\xbb\xbfsep=;\r\nOffset;Group;Topic;Partition;\r\n# c\r\n5;\"g;h\";a;0\r\n"))
	f.Add([]byte("g\ta\t0\t5.0\rg\ta\t0\t5\r"))

	path := filepath.Join(f.TempDir(), "offsets.csv")
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		file, err := readOffsetsFile(path)
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		seen := map[fileKey]kafka.Offset{}
		for _, entry := range file.entries {
			require.GreaterOrEqual(t, min(entry.offset, kafka.Offset(entry.partition.Partition)), kafka.Offset(0))
			if earlier, repeated := seen[entry.fileKey]; repeated {
				require.Equal(t, earlier, entry.offset)
			}
			seen[entry.fileKey] = entry.offset
		}
	})
}
