//go:build full

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func TestFullChaos(t *testing.T) {
	run := harness.Script(t, "chaos", "-duration", "3m").Cmd()
	run.Stdout, run.Stderr = os.Stdout, os.Stderr
	require.NoError(t, run.Run())
}
