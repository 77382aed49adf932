// Package harness runs real clusters for tests and benchmarks: a ZooKeeper, and
// any mix of Klamm and Java brokers as processes on free loopback ports.
//
// Whatever it starts ends with the test that started it. Every wait is for a
// condition. A missing program fails the test.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"klamm/test/internal/proc"
)

// T is satisfied by *testing.T.
type T = proc.T

// Eventually calls check until it returns nil, and fails with its last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	proc.Eventually(t, what, check)
}

// Root is the repository's directory.
func Root(t T) string { return must(t, root) }

// Binary is $KLAMM_BIN, or else a build of the repository, made once, with the
// race detector if the caller has it.
func Binary(t T) string { return must(t, binary) }

// ReferenceClasspath holds Apache Kafka's jars, which are fetched on first use.
func ReferenceClasspath(t T) string { return filepath.Join(must(t, referenceDir), "*") }

func must(t T, find func() (string, error)) string {
	t.Helper()
	path, err := find()
	require.NoError(t, err)
	return path
}

var root = sync.OnceValues(func() (string, error) {
	goMod, err := outputOf(exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(goMod), err
})

var referenceDir = sync.OnceValues(func() (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	return outputOf(exec.Command(filepath.Join(dir, "scripts", "fetch-reference")))
})

var binary = sync.OnceValues(func() (string, error) {
	if given := os.Getenv("KLAMM_BIN"); given != "" {
		return exec.LookPath(given)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	info, _ := debug.ReadBuildInfo()
	race := info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	path := filepath.Join(dir, "bin", map[bool]string{false: "test", true: "race"}[race], "klamm")
	// The tests of several packages may get here at once, so they take turns.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	_, err = outputOf(exec.Command("go", "build", "-C", dir, fmt.Sprint("-race=", race), "-o", path, "./cmd/klamm"))
	return path, err
})

func outputOf(cmd *exec.Cmd) (string, error) {
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, exit.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}

// Command is a program that runs to its end.
type Command struct {
	Args  []string // The program comes first.
	Env   []string // Added to the test's own.
	Stdin string
}

// Result is what a Command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Program is any program on PATH, such as kcat.
func Program(args ...string) Command { return Command{Args: args} }

// Script is one of the repository's scripts, set to use Binary.
func Script(t T, name string, args ...string) Command {
	return Command{
		Args: append([]string{filepath.Join(Root(t), "scripts", name)}, args...),
		Env:  []string{"KLAMM_BIN=" + Binary(t), quickRaceExit},
	}
}

// quickRaceExit spares the second that the race detector sleeps before an exit.
const quickRaceExit = "GORACE=atexit_sleep_ms=0"

// Reference is a class of Apache Kafka's, or a .java file that uses its jars.
func Reference(t T, class string, args ...string) Command {
	return JavaProgram(t, ReferenceClasspath(t), class, args...)
}

// Jars is the classpath of some Maven artifacts, each GROUP:ARTIFACT:VERSION,
// with a logger. They are fetched on first use, and cached under name.
func Jars(t T, name string, artifacts ...string) string {
	t.Helper()
	return filepath.Join(Fetch(t, "fetch-jars", append([]string{name, "org.slf4j:slf4j-reload4j:1.7.36"}, artifacts...)...), "*")
}

// Fetch runs a script that fills the cache, for as long as that takes, and
// returns the directory that it prints.
func Fetch(t T, script string, args ...string) string {
	t.Helper()
	dir, err := outputOf(exec.Command(filepath.Join(Root(t), "scripts", script), args...))
	require.NoError(t, err)
	return dir
}

// CompileJava returns classpath with the classes of a source file added.
func CompileJava(t T, classpath, source string) string {
	t.Helper()
	dir := t.TempDir()
	Program("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-cp", classpath, "-d", dir, source).Run(t)
	return dir + string(filepath.ListSeparator) + classpath
}

// JavaProgram is a class on the given classpath.
func JavaProgram(t T, classpath, class string, args ...string) Command {
	return Command{Args: javaArgs(t, proc.QuickJVM, "WARN", classpath, class, args...)}
}

func javaArgs(t T, jvm []string, logLevel, classpath, class string, args ...string) []string {
	return slices.Concat([]string{"java"}, jvm, []string{
		"-Dlog4j.configuration=file:" + filepath.Join(Root(t), "test", "harness", "log4j.properties"),
		"-Dharness.level=" + logLevel, "-cp", classpath, class,
	}, args)
}

// Cmd is the command, not yet started, for a test that runs it in the background.
func (c Command) Cmd() *exec.Cmd { return c.cmd(context.Background()) }

func (c Command) cmd(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Stdin = append(os.Environ(), c.Env...), strings.NewReader(c.Stdin)
	return cmd
}

// Try runs the command, whatever its exit code. It fails t if the command hangs.
func (c Command) Try(t T) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), proc.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.cmd(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second
	proc.DieWithParent(cmd)
	err := cmd.Run()
	require.NoError(t, ctx.Err(), "%s did not end:\n%s%s", cmd, &stdout, &stderr)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err, "running %s", cmd)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run returns the command's standard output, and fails t unless it succeeds.
func (c Command) Run(t T) string {
	t.Helper()
	result := c.Try(t)
	require.Zero(t, result.Code, "exit code of %q:\n%s%s", c.Args, result.Stdout, result.Stderr)
	return result.Stdout
}
