//go:build full

package storage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// It needs root, to mount a small disk.
func TestFullDiskLosesNothing(t *testing.T) {
	small := t.TempDir()
	harness.Program("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", small).Run(t)
	t.Cleanup(func() { harness.Program("umount", small).Run(t) })
	c, load := startWithSpareDisk(t, small)

	filler := filepath.Join(small, "filler")
	require.ErrorContains(t, os.WriteFile(filler, make([]byte, 64<<20), 0o600), "no space left")
	c.AwaitPartitions(t, loaded, "only partition 0 gets another leader", func(p harness.Partition) bool {
		return p.Leader >= 0 && (p.Leader == 0) == (p.Partition == 1)
	})
	load.AwaitProgress(t)

	first := c.Brokers[0]
	first.Kill()
	first.Start(t, harness.Klamm)
	require.NoError(t, os.Remove(filler))
	c.AwaitInSync(t, loaded)
	moveTo(t, c, first.Dir)
	load.Verify(t)
}
