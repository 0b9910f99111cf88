package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/testbed"
)

func imagesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "images",
		Short:   "List every image that a run can pull, to mirror them",
		Example: "  podproof images --k8s 1.34\n  podproof images --registry mirror.example -o json",
		Args:    cobra.NoArgs,
	}
	var options testbed.Options
	addKubernetesFlag(command.Flags(), &options.Kubernetes)
	addImageFlags(command.Flags(), &options)
	output := addFormatFlag(command.Flags())
	resolve := command.Flags().Bool("resolve-path", false, "print only where a run would get its images: registry or local")
	command.RunE = func(command *cobra.Command, _ []string) error {
		path, err := options.Images.OrDefault()
		if err != nil {
			return err
		}
		if *resolve {
			path, _ = path.ResolveWith(command.Context(), options.Registry)
			return printTable(command, formatText, path, string(path))
		}
		listed, err := options.ListImages()
		if err != nil {
			return err
		}
		var pulled, built []string
		for _, image := range listed {
			if image.Reference == "" {
				built = append(built, string(image.Role)+"\t(built by podproof)")
			} else {
				pulled = append(pulled, strings.TrimSpace(string(image.Role)+"\t"+image.Reference+"\t"+image.Source))
			}
		}
		return printTable(command, *output, listed, append(pulled, built...)...)
	}
	return command
}
