package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/cases"
)

func listCommand(all catalogue) *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the cases that run would select with the same flags",
		Example: "  podproof list --label-filter claims\n  podproof list --suite dns -o json",
		Args:    cobra.NoArgs,
	}
	chosen, output := addSelectionFlags(command.Flags(), all), addFormatFlag(command.Flags())
	target := addDriverFlags(command.Flags())
	addScaleFlags(command.Flags(), &chosen.ladder)
	command.RunE = func(command *cobra.Command, _ []string) error {
		plan, err := target.plan(command, chosen)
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
