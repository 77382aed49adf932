//go:build full

package holes

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// setLease is Linux's F_SETLEASE. Elsewhere the call fails, and so does the test.
const setLease = 1024

// hangOpensOf makes an empty file, and keeps whoever opens it for writing inside
// that system call until free is called, or for fs.lease-break-time (45 s).
func hangOpensOf(t *testing.T, path string) (free func()) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	require.NoError(t, err)
	free = func() { _ = file.Close() }
	t.Cleanup(free)
	_, err = unix.FcntlInt(file.Fd(), setLease, unix.F_RDLCK)
	require.NoError(t, err)
	return free
}
