package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/cache"
	"github.com/podproof/podproof/internal/doctor"
	"github.com/podproof/podproof/internal/foreign"
	"github.com/podproof/podproof/internal/session"
	"github.com/podproof/podproof/internal/version"
	"github.com/podproof/podproof/suites/scale"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that this machine can do a default run, and name each fix",
		Example: "  podproof doctor\n  podproof doctor --images local -o json",
		Args:    cobra.NoArgs,
	}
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
	command := &cobra.Command{
		Use:     "cleanup [CLUSTER...]",
		Short:   "Remove what killed runs left, here or in the cluster that a flag names; or the kept clusters that are named",
		Example: "  podproof cleanup\n  podproof cleanup --kubeconfig FILE --namespace NAME",
	}
	existing := addClusterFlags(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		options, err := existing.options(command)
		switch {
		case err != nil:
			return err
		case options != nil && len(names) > 0:
			return errors.New("name either kept clusters or a cluster of your own")
		case options != nil:
			options.Progress = progressTo(command.ErrOrStderr())
			return broken(foreign.Cleanup(command.Context(), *options))
		}
		cacheDir, err := cache.Dir()
		if err != nil {
			return broken(err)
		}
		return broken(session.Cleanup(command.Context(), cacheDir, names, progressTo(command.ErrOrStderr())))
	}
	return command
}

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
