// Package cli is what the tools' command lines have in common: how they fail,
// how they check their flags, how they point from an old form to the new, and
// how they read and print lists and tables. It knows nothing of clusters.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// ErrReported is a failure whose cause has been printed.
var ErrReported = errors.New("the tool failed")

// ExitCode is an ErrReported that asks for its own exit status.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }
func (ExitCode) Unwrap() error   { return ErrReported }

// Tool completes a command. An error from run or from the flags is printed as
// it is, with no usage text to scroll it away, and becomes ErrReported.
func Tool(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	version := cmd.Flags().Bool("version", false, "print Klamm's version")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return report(cmd, fmt.Errorf("%w (--help lists the options)", err))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *version {
			fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().Version)
			return nil
		}
		if cmd.Args == nil && len(args) > 0 {
			return report(cmd, fmt.Errorf("unexpected argument %q; a list takes commas and no spaces", args[0]))
		}
		if err := refuseFalseSwitches(cmd); err != nil {
			return report(cmd, err)
		}
		return report(cmd, run(cmd, args))
	}
	return cmd
}

// refuseFalseSwitches lets tools take a switch's presence for "yes": --delete=false must not delete.
func refuseFalseSwitches(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "bool" && flag.Value.String() == "false" {
			err = fmt.Errorf("--%s takes no value: give it, or leave it out", flag.Name)
		}
	})
	return err
}

func report(cmd *cobra.Command, err error) error {
	if _, coded := errors.AsType[ExitCode](err); err == nil || coded {
		return err
	}
	if !errors.Is(err, ErrReported) {
		fmt.Fprintln(cmd.ErrOrStderr(), err)
	}
	return ErrReported
}

// Warn prints a line on standard error.
func Warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), "WARNING: %s\n", fmt.Sprintf(format, args...))
}

// Interactive reports whether a person types the input and reads the output.
func Interactive(in io.Reader, out io.Writer) bool {
	input, inIsFile := in.(*os.File)
	output, outIsFile := out.(*os.File)
	return inIsFile && outIsFile && term.IsTerminal(int(input.Fd())) && term.IsTerminal(int(output.Fd()))
}
