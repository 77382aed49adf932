//go:build full

// Package clients_test runs the client libraries that people use against Klamm.
//
// Each library has a small program in drivers/, and all take the same arguments:
//
//	produce BOOTSTRAP TOPIC             sends each "PARTITION VALUE" line of its input
//	consume BOOTSTRAP TOPIC GROUP NAME  prints "record PARTITION OFFSET VALUE", then commits
//
// A consumer has NAME as its client id, and closes on SIGTERM. Its session lasts
// longer than any wait here, so a member that vanishes has left or was removed.
// The drivers for Java and librdkafka take KEY=VALUE settings at the end.
package clients_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/test/harness"
)

// driver makes the command line of a library's program.
type driver func(args ...string) harness.Command

// with adds settings to every run.
func (d driver) with(settings ...string) driver {
	return func(args ...string) harness.Command { return d(slices.Concat(args, settings)...) }
}

func driverOf(command harness.Command) driver {
	return func(args ...string) harness.Command {
		return harness.Command{Args: slices.Concat(command.Args, args), Env: command.Env}
	}
}

func java3(t *testing.T) driver { return javaDriver(t, harness.ReferenceClasspath(t)) }

func java4(t *testing.T) driver {
	return javaDriver(t, harness.Jars(t, "clients-4.4.0", "org.apache.kafka:kafka-clients:4.4.0"))
}

func javaDriver(t *testing.T, jars string) driver {
	return driverOf(harness.JavaProgram(t, harness.CompileJava(t, jars, "drivers/Driver.java"), "Driver"))
}

func librdkafka(t *testing.T) driver  { return scriptDriver(t, "python3", "librdkafka.py") }
func kafkaPython(t *testing.T) driver { return scriptDriver(t, "python3", "kafka_python.py") }
func kafkaJS(t *testing.T) driver     { return scriptDriver(t, "node", "kafkajs.js") }

func scriptDriver(t *testing.T, interpreter, script string) driver {
	home := harness.Fetch(t, "fetch-clients")
	return driverOf(harness.Command{
		Args: []string{interpreter, filepath.Join("drivers", script)},
		Env:  []string{"PYTHONPATH=" + filepath.Join(home, "python"), "NODE_PATH=" + filepath.Join(home, "node_modules")},
	})
}

// goDrivers builds the one program that drives all the Go libraries.
func goDrivers(t *testing.T) func(library string) driver {
	program := filepath.Join(t.TempDir(), "driver")
	output, err := exec.Command("go", "build", "-C", "drivers/go", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return func(library string) driver { return driverOf(harness.Program(program, library)) }
}
