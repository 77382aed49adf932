package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"
)

// scope is what the harness needs of a testing.T. It belongs to one goroutine.
type scope struct {
	interrupted context.Context
	failed      *bool
	cleanups    []func()
}

var errFailed = errors.New("the benchmark failed")

// runAsTest reports whether run ended without a failure.
func runAsTest(run func(*scope)) (passed bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	root := &scope{interrupted: ctx, failed: new(bool)}
	defer func() {
		if cause := recover(); cause != nil && cause != any(errFailed) {
			panic(cause)
		}
	}()
	root.within(run)
	return !root.Failed()
}

// within runs a part of the benchmark, and then that part's clean-ups.
func (s *scope) within(run func(*scope)) {
	require.NoError(s, s.interrupted.Err())
	inner := &scope{interrupted: s.interrupted, failed: s.failed}
	defer func() {
		for _, cleanup := range slices.Backward(inner.cleanups) {
			cleanup()
		}
	}()
	run(inner)
}

func (s *scope) Helper()                         {}
func (s *scope) Failed() bool                    { return *s.failed }
func (s *scope) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }
func (s *scope) Logf(format string, args ...any) { log.Printf(format, args...) }
func (s *scope) FailNow()                        { panic(errFailed) }

func (s *scope) Errorf(format string, args ...any) {
	*s.failed = true
	log.Printf(format, args...)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "klamm-bench-")
	require.NoError(s, err)
	s.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			s.Errorf("%v", err)
		}
	})
	return dir
}
