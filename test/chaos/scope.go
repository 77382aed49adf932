package main

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// scope is what the harness has in place of a test. Unlike a test's, its
// directories have names and outlast it.
type scope struct {
	*verdict
	dir string
}

type verdict struct {
	failed   atomic.Bool
	cleanups []func()
}

func newScope(dir string) scope { return scope{&verdict{}, dir} }

// of is the scope of one host, with a directory of that name.
func (s scope) of(h host) scope { return scope{s.verdict, filepath.Join(s.dir, h.String())} }

func (s scope) TempDir() string {
	require.NoError(s, os.MkdirAll(s.dir, 0o700))
	return s.dir
}

func (v *verdict) Errorf(format string, args ...any) {
	v.failed.Store(true)
	log.Printf(format, args...)
}

// Logf drops the servers' last output, since all of it stays in their directories.
func (v *verdict) Logf(string, ...any) {}

func (v *verdict) Helper()          {}
func (v *verdict) Failed() bool     { return v.failed.Load() }
func (v *verdict) Cleanup(f func()) { v.cleanups = append(v.cleanups, f) }
func (v *verdict) FailNow()         { v.exit() }

func (v *verdict) exit() {
	cleanups := v.cleanups
	v.cleanups = nil // One of them may fail, and get here again.
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	if v.Failed() {
		log.Fatal("FAILED")
	}
	log.Print("Passed, with no violation")
	os.Exit(0)
}
