package main

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/images"
)

type imageRow struct {
	Role cluster.Role `json:"role"`
	// Reference is empty for an image that podproof builds.
	Reference string `json:"reference"`
}

func imagesCommand() *cobra.Command {
	command := &cobra.Command{Use: "images", Short: "List the image of each role on the registry path", Args: cobra.NoArgs}
	var minor string
	addKubernetesFlag(command.Flags(), &minor)
	imagePath, output := addImagesFlag(command.Flags()), addFormatFlag(command.Flags())
	resolve := command.Flags().Bool("resolve-path", false, "print only where a run would get its images: registry or local")
	command.RunE = func(command *cobra.Command, _ []string) error {
		path, err := imagePath()
		if err != nil {
			return err
		}
		if *resolve {
			path, _ = path.Resolve(command.Context())
			_, err := fmt.Fprintln(command.OutOrStdout(), path)
			return broken(err)
		}
		stock := images.Stock()
		if stock[cluster.RoleNode], err = images.StockNode(minor); err != nil {
			return err
		}
		var rows []imageRow
		for _, role := range cluster.Roles() {
			rows = append(rows, imageRow{role, stock[role]})
		}
		if *output == formatJSON {
			return broken(writeJSON(command.OutOrStdout(), rows))
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		for _, row := range rows {
			_, _ = fmt.Fprintf(table, "%s\t%s\n", row.Role, cmp.Or(row.Reference, "(built by podproof)")) // Flush reports.
		}
		return broken(table.Flush())
	}
	return command
}
