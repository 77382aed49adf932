package proc

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPauseReturnsOnlyOnceTheProcessStandsStill(t *testing.T) {
	s := NewServer(t, "a busy loop")
	s.Start(t, exec.Command("sh", "-c", "while :; do :; done"))
	for range 100 {
		s.Pause(t)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
		require.NoError(t, err)
		require.Contains(t, string(status), "T (stopped)")
		s.Resume(t)
	}
}
