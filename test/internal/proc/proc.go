// Package proc runs the child processes of tests and benchmarks. A child never
// outlives its test, and its output is shown when the test fails.
package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// T is the part of testing.TB that the harness needs. The benchmark, which is
// an ordinary program, has its own.
type T interface {
	require.TestingT
	Helper()
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait. It is generous because only a failure uses it up.
const Patience = 90 * time.Second

// shownLines is how much of a child's output a failed test prints.
const shownLines = 80

// Eventually calls check until it returns nil, and fails with its last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			require.NoError(t, err, "gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Server is a program that can be run again and again, one run at a time. The
// output of all its runs goes to one file.
type Server struct {
	// Wrapper goes in front of each command. It must exec it, as `ip netns exec` does.
	Wrapper []string

	name     string
	logPath  string
	runStart int // Where the latest run's output begins in the file.
	cmd      *exec.Cmd
	exited   chan struct{}
	paused   bool
}

// NewServer returns a server that is not running. It is killed when t ends.
func NewServer(t T, name string) *Server {
	s := &Server{name: name, logPath: filepath.Join(t.TempDir(), "output.log")}
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			t.Logf("last output of %s:\n%s", name, lastLines(s.AllOutput()))
		}
	})
	return s
}

// Start runs cmd as the server.
func (s *Server) Start(t T, cmd *exec.Cmd) {
	t.Helper()
	require.False(t, s.Running(), "%s is already running", s.name)
	log, err := os.OpenFile(s.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer func() { _ = log.Close() }()
	s.runStart = len(s.AllOutput())
	if len(s.Wrapper) > 0 {
		cmd.Args = slices.Concat(s.Wrapper, cmd.Args)
		cmd.Path, cmd.Err = exec.LookPath(cmd.Args[0])
	}
	cmd.Stdout, cmd.Stderr = log, log
	DieWithParent(cmd)
	require.NoError(t, cmd.Start(), "starting %s", s.name)
	exited := make(chan struct{})
	s.cmd, s.exited, s.paused = cmd, exited, false
	go func() {
		_ = cmd.Wait() // Wait reads the outcome from cmd.ProcessState.
		close(exited)
	}()
}

// Await is Eventually, but fails at once if the server exits.
func (s *Server) Await(t T, what string, check func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		require.True(t, s.Running(), "%s exited during the wait for %s", s.name, what)
		return check()
	})
}

// AwaitOutput waits until the latest run has printed text. A server may log a
// thing after its clients have seen it happen, so one look is not enough.
func (s *Server) AwaitOutput(t T, text string) {
	t.Helper()
	s.Await(t, "the output of "+s.name, func() error {
		if !strings.Contains(s.Output(), text) {
			return fmt.Errorf("it lacks %q", text)
		}
		return nil
	})
}

// Running reports whether a run has started and not ended. A paused server is running.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.cmd != nil
	}
}

// PID is the process id of the latest run.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Kill is kill -9. It returns once the process is gone.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.cmd.Process.Kill() // It may just have exited.
		<-s.exited
	}
}

// Stop asks the server to shut down, and returns its exit code.
func (s *Server) Stop(t T) int {
	t.Helper()
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	return s.Wait(t)
}

// Wait returns the exit code of the latest run, or -1 if a signal ended it.
func (s *Server) Wait(t T) int {
	t.Helper()
	select {
	case <-s.exited:
	case <-time.After(Patience):
		require.FailNow(t, s.name+" did not exit")
	}
	return s.cmd.ProcessState.ExitCode()
}

// Pause freezes the process, as a long collector pause or a stalled machine does.
// A signal takes a while to act, so it waits until the process stands still.
func (s *Server) Pause(t T) {
	t.Helper()
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	require.NoError(t, awaitStopped(s.PID()), "pausing %s", s.name)
	s.paused = true
}

// Resume undoes Pause.
func (s *Server) Resume(t T) {
	t.Helper()
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGCONT))
	s.paused = false
}

// Paused reports whether the latest run was paused and not resumed.
func (s *Server) Paused() bool { return s.paused }

// Output is what the latest run has printed so far.
func (s *Server) Output() string { return s.AllOutput()[s.runStart:] }

// AllOutput is what all runs have printed.
func (s *Server) AllOutput() string {
	output, _ := os.ReadFile(s.logPath) // No file means no run yet.
	return string(output)
}

func lastLines(text string) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-shownLines):], "")
}
