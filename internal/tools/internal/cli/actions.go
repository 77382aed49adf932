package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

// Action is one of the things that a tool can be told to do. Run is the type of
// the function that does it.
type Action[Run any] struct {
	Name, Help   string
	Needs, Takes []string // The flags that it must have, and those that it may.
	Run          Run
}

// Actions are all that one tool does. A command line chooses exactly one.
type Actions[Run any] []Action[Run]

// AddFlags gives a command a switch for each action.
func (all Actions[Run]) AddFlags(cmd *cobra.Command) {
	for _, a := range all {
		cmd.Flags().Bool(a.Name, false, a.Help)
	}
}

// Given returns the actions whose switch is on the command line.
func (all Actions[Run]) Given(cmd *cobra.Command) Actions[Run] {
	return slices.DeleteFunc(slices.Clone(all), func(a Action[Run]) bool { return !cmd.Flags().Changed(a.Name) })
}

// Named returns the action of a tool that takes it as its one argument.
func (all Actions[Run]) Named(args []string) (Action[Run], error) {
	var names []string
	for _, a := range all {
		names = append(names, a.Name)
	}
	name, err := Verb(args, names...)
	if err != nil {
		return Action[Run]{}, err
	}
	return all[slices.Index(names, name)], nil
}

// Foreign lists the flags that belong only to other actions than the chosen one.
// A tool refuses them, since they would do nothing.
func (all Actions[Run]) Foreign(chosen Action[Run]) (flags []string) {
	for _, a := range all {
		flags = slices.Concat(flags, a.Needs, a.Takes)
	}
	return Without(flags, slices.Concat(chosen.Needs, chosen.Takes))
}
