package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/cache"
	"github.com/podproof/podproof/internal/doctor"
	"github.com/podproof/podproof/internal/session"
	"github.com/podproof/podproof/internal/version"
	"github.com/podproof/podproof/suites/scale"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Check that this machine can do a default run, and name each fix", Args: cobra.NoArgs}
	var emulation session.Emulation
	addEmulationFlag(command.Flags(), &emulation)
	imagePath, output := addImagesFlag(command.Flags()), addFormatFlag(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		path, err := imagePath()
		if err != nil {
			return err
		}
		cacheDir, err := cache.Dir()
		if err != nil {
			return broken(err)
		}
		path, why := path.Resolve(command.Context())
		command.PrintErrf("images: %s, %s\n", path, why)
		inLab := path == session.ImagesLocal
		checks := doctor.Host(command.Context(), doctor.Needs{
			Lab: inLab, EmulatedNode: inLab && emulation != session.EmulationOff,
			Files: slices.Max(scale.DefaultOptions().Files), CacheDir: cacheDir,
		})
		if *output == formatJSON {
			err = writeJSON(command.OutOrStdout(), checks)
		} else {
			err = doctor.Write(command.OutOrStdout(), checks)
		}
		if err == nil && doctor.Err(checks) != nil {
			return exitError{code: session.ExitBroken}
		}
		return broken(err)
	}
	return command
}

func cleanupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cleanup [CLUSTER...]",
		Short: "Remove the clusters that killed runs left, or the kept ones that are named",
		RunE: func(command *cobra.Command, names []string) error {
			cacheDir, err := cache.Dir()
			if err != nil {
				return broken(err)
			}
			return broken(session.Cleanup(command.Context(), cacheDir, names, progressTo(command.ErrOrStderr())))
		},
	}
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print podproof's version", Args: cobra.NoArgs}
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
