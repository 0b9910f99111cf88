package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/version"
)

func versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print podproof's version",
		Example: "  podproof version -o json",
		Args:    cobra.NoArgs,
	}
	output := addFormatFlag(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *output == formatJSON {
			return broken(writeJSON(command.OutOrStdout(), map[string]string{"version": version.String()}))
		}
		_, err := fmt.Fprintln(command.OutOrStdout(), "podproof", version.String())
		return broken(err)
	}
	return command
}
