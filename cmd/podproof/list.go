package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

func listCommand(all catalogue) *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the cases that run would select with the same flags",
		Example: "  podproof list --label-filter claims\n  podproof list --suite dns -o json",
		Args:    cobra.NoArgs,
	}
	ladder := scale.DefaultOptions()
	selection, output := addSelectionFlags(command.Flags()), addFormatFlag(command.Flags())
	addScaleFlags(command.Flags(), &ladder)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := ladder.Validate(); err != nil {
			return err
		}
		plan, err := suites.Select(all(ladder), *selection)
		if err != nil {
			return err
		}
		if slow := plan.Selection().LeftOut[cases.LabelSlow]; slow > 0 {
			defer command.PrintErrf("%d slow cases are left out; --label-filter slow lists them\n", slow)
		}
		if *output == formatJSON {
			return broken(writeJSON(command.OutOrStdout(), plan.Cases()))
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, info := range plan.Cases() {
			_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", info.ID, strings.Join(info.Labels, ","), info.Summary) // Flush reports.
		}
		return broken(table.Flush())
	}
	return command
}
