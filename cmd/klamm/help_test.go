package main

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func execute(args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(""))
	root.SetOut(&out)
	root.SetErr(&errOut)
	err = root.Execute()
	return out.String(), errOut.String(), err
}

func withDescendants(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// examples returns the arguments of each example of a command.
func examples(command *cobra.Command) (all [][]string) {
	for line := range strings.Lines(command.Example) {
		if _, arguments, found := strings.Cut(line, " klamm "); found {
			all = append(all, strings.Fields(arguments))
		}
	}
	return all
}

func TestEveryCommandHasExamplesCompletionAndVersion(t *testing.T) {
	for _, command := range withDescendants(rootCommand()) {
		name := command.CommandPath()
		with := func(before []string, after ...string) string {
			stdout, stderr, err := execute(slices.Concat(before, strings.Fields(name)[1:], after)...)
			require.NoError(t, err, "%s %s: %s", name, after, stderr)
			return stdout
		}
		assert.Contains(t, with(nil, "--help"), "Examples:\n", name)
		assert.Equal(t, rootCommand().Version+"\n", with(nil, "--version"), name)
		assert.Contains(t, with([]string{cobra.ShellCompRequestCmd}, "--vers"), "--version", name)

		assert.NotEmpty(t, examples(command), `%s needs an Example with a line "  %[1]s ..."`, name)
		for _, example := range examples(command) {
			found, arguments, err := rootCommand().Find(example)
			require.NoError(t, err)
			assert.True(t, strings.HasPrefix(found.CommandPath(), name), "%s has an example of %s", name, found.CommandPath())
			assert.NoError(t, found.ParseFlags(arguments), "%q", example)
		}
	}
}

// needNoCluster are the commands that start a cluster, or that work on files.
var needNoCluster = []string{"server", "dev", "check", "dump-log", "completion"}

// Each command's first example is aimed at a port that accepts and never answers.
func TestAnUnreachableClusterGivesOneLine(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	address := silent.Addr().String()
	aim := strings.NewReplacer("localhost:9092", address, "localhost:2181", address).Replace
	files := map[string]string{
		"source.properties": aim("bootstrap.servers=localhost:9092\ngroup.id=mirror\n"),
		"target.properties": aim("bootstrap.servers=localhost:9092\n"),
		"offsets.json":      `{"version": 1, "partitions": [{"topic": "orders", "partition": 0, "offset": 1}]}`,
	}
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}

	var running sync.WaitGroup
	defer running.Wait()
	for _, command := range rootCommand().Commands() {
		if slices.Contains(needNoCluster, command.Name()) {
			continue
		}
		require.NotEmpty(t, examples(command), command.Name())
		line := aim(strings.Join(examples(command)[0], " "))
		require.True(t, strings.Contains(line, address) || strings.Contains(line, "source.properties"),
			"%q: the first example must name localhost:9092 or localhost:2181, or the command belongs in needNoCluster", line)
		running.Go(func() {
			stdout, complaint, err := execute(strings.Fields(line)...)
			if !assert.Error(t, err, line) {
				return
			}
			// Some of Kafka's tools fail on standard output, and main prints what no command has.
			complaint = cmp.Or(complaint, stdout, err.Error()+"\n")
			assert.Regexp(t, `^.*`+address+`.*\n$`, complaint, line)
			assert.Regexp(t, `\b\ds\b`, complaint, "%s must say that it waited, and for under ten seconds", line)
		})
	}
}
