package proc

import (
	"os/exec"
	"syscall"
)

// DieWithParent has the kernel kill cmd if the test ends without its clean-ups,
// as it does on a timeout.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
