package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/cache"
	"github.com/podproof/podproof/internal/foreign"
	"github.com/podproof/podproof/internal/session"
)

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
