//go:build !linux

package proc

import "os/exec"

// DieWithParent needs Linux. Elsewhere only the test's clean-ups end a child.
func DieWithParent(*exec.Cmd) {}

// awaitStopped needs Linux. Elsewhere a paused child may run a moment longer.
func awaitStopped(int) error { return nil }
