// Package connect_test runs Apache's Kafka Connect and MirrorMaker 2 on Klamm,
// through the connect-*.sh scripts and the sample files in config/.
package connect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

func sample(t *testing.T, name string) string {
	return filepath.Join(harness.Root(t), "config", name+".properties")
}

// script needs no build of Klamm, and takes nothing from the caller's installation.
func script(t *testing.T, name string, args ...string) harness.Command {
	command := harness.Program(append([]string{filepath.Join(harness.Root(t), "scripts", name+".sh")}, args...)...)
	command.Env = []string{"KAFKA_HOME=", "CLASSPATH=", "KLAMM_PID_DIR=" + t.TempDir()}
	return command
}

func TestScriptsFindTheRuntimeOrSayHowToGetIt(t *testing.T) {
	// Both homes are stand-ins: this Java prints its arguments.
	home := filepath.Join(t.TempDir(), "a home")
	for _, file := range []string{"bin/java", "libs/connect-runtime-3.9.2.jar", "libs/connect-file-3.9.2.jar"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, file), []byte("#!/bin/sh\nprintf '%s\\n' \"$@\"\n"), 0o700))
	}
	for name, class := range map[string]string{
		"connect-standalone": "cli.ConnectStandalone", "connect-distributed": "cli.ConnectDistributed", "connect-mirror-maker": "mirror.MirrorMaker",
	} {
		usage := script(t, name, "-daemon").Try(t)
		require.Equal(t, 1, usage.Code)
		require.Contains(t, usage.Stdout, "[-daemon] "+name+".properties")

		command := script(t, name, sample(t, name))
		command.Env = append(command.Env, "XDG_CACHE_HOME="+t.TempDir())
		missing := command.Try(t)
		require.Equal(t, 1, missing.Code)
		require.Contains(t, missing.Stderr, "scripts/fetch-connect, or set KAFKA_HOME")

		command.Env = append(command.Env, "KAFKA_HOME="+home, "JAVA_HOME="+home, "CLASSPATH=own.jar")
		_, arguments, _ := strings.Cut(command.Run(t), "\n-cp\n")
		require.Equal(t, "own.jar:"+home+"/libs/connect-runtime-3.9.2.jar\norg.apache.kafka.connect."+class+"\n"+sample(t, name)+"\n", arguments)

		logs, daemon := t.TempDir(), script(t, name, "-daemon", sample(t, name))
		daemon.Env = append(slices.Clone(command.Env), "LOG_DIR="+logs)
		require.Empty(t, daemon.Run(t))
		harness.Eventually(t, "the worker's output in its log", func() error {
			output, err := os.ReadFile(filepath.Join(logs, name+".out"))
			if err == nil && !strings.HasSuffix(string(output), arguments) {
				return fmt.Errorf("the log has %q", output)
			}
			return err
		})
	}
}
