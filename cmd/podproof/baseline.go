package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/diff"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/runs"
	"github.com/podproof/podproof/internal/session"
)

// withBaseline gives `run` the flag --baseline, which ends it with a diff of what it wrote.
func withBaseline(command *cobra.Command) *cobra.Command {
	flags, run := command.Flags(), command.RunE
	path := flags.String("baseline", "", "exit 1 if an observation differs from this results `FILE` or folder")
	threshold := addThresholdFlag(flags)
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case *path == "" && *threshold != 0:
			return errors.New("--timing-threshold needs --baseline")
		case *path == "" || os.Getenv(childVariable) != "":
			return run(command, args)
		}
		before, err := runs.Read(*path)
		if err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
		err = run(command, args)
		ended, ran := errors.AsType[exitError](err)
		planOnly, _ := flags.GetBool("dry-run")
		if !ran || planOnly || ended.code == session.ExitBadInput || ended.code == session.ExitInterrupted {
			return err
		}
		return gate(command, before, ended, *threshold)
	}
	return command
}

// gate never lowers the run's own exit code.
func gate(command *cobra.Command, before []*results.Run, ended exitError, threshold float64) error {
	after, err := runs.Read(command.Flag("out").Value.String())
	if err != nil {
		return exitError{session.ExitBroken, errors.Join(ended.err, err)}
	}
	result, err := diff.Compare(before, after, threshold)
	if err != nil {
		return exitError{code: max(ended.code, session.ExitBadInput), err: errors.Join(ended.err, fmt.Errorf("--baseline: %w", err))}
	}
	w := command.OutOrStdout()
	if command.Flag("output").Value.String() == string(formatJSON) {
		w = command.ErrOrStderr()
	}
	if result.Changed {
		ended.code = max(ended.code, session.ExitFailed)
	}
	_, _ = fmt.Fprintln(w) // Changes reports a writer that fails.
	if err := report.Changes(w, result, wantsColour(w)); err != nil {
		ended.code, ended.err = session.ExitBroken, errors.Join(ended.err, err)
	}
	return ended
}
