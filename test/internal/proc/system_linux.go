package proc

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// DieWithParent has the kernel kill cmd if the test ends without its clean-ups,
// as it does on a timeout.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// awaitStopped returns once every thread of a child has stopped. It leaves the
// child's exit for cmd.Wait.
func awaitStopped(pid int) error {
	return unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil)
}
