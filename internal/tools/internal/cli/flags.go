package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Given returns those of the named flags that are on the command line.
func Given(cmd *cobra.Command, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !cmd.Flags().Changed(name) })
}

// Require fails unless every named flag is given.
func Require(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if !cmd.Flags().Changed(name) {
			return fmt.Errorf(`Missing required argument "[%s]"`, name)
		}
	}
	return nil
}

// Exclude fails if the flag is given together with one of the others.
func Exclude(cmd *cobra.Command, flag string, others ...string) error {
	if clashes := Given(cmd, others...); cmd.Flags().Changed(flag) && len(clashes) > 0 {
		return fmt.Errorf(`Option "[%s]" can't be used with option "[%s]"`, flag, clashes[0])
	}
	return nil
}

// Verb returns the one argument of a tool that takes its command as a word.
func Verb(args []string, verbs ...string) (string, error) {
	if len(args) != 1 || !slices.Contains(verbs, args[0]) {
		return "", fmt.Errorf("Give exactly one of the commands %s; got %q", strings.Join(verbs, ", "), args)
	}
	return args[0], nil
}

// Retire accepts flags without listing them, so that a tool can answer them
// with the command that works.
func Retire(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		if cmd.Flags().Lookup(name) == nil {
			cmd.Flags().String(name, "", "")
		}
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// Script is the name under which operators know the tool.
func Script(cmd *cobra.Command) string { return "kafka-" + cmd.Name() + ".sh" }

// Arguments returns the flags that were given, but for the named ones.
func Arguments(cmd *cobra.Command, except ...string) []string {
	var words []string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(except, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if words = append(words, "--"+flag.Name); value != flag.NoOptDefVal || value == "" {
				words = append(words, value)
			}
		}
	})
	return words
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// UseInstead is an error that ends with a command, ready to paste into a shell.
func UseInstead(reason string, command ...string) error {
	words := slices.Clone(command)
	for i, word := range words {
		if !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return fmt.Errorf("%s Use:\n  %s", reason, strings.Join(words, " "))
}
