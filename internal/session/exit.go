package session

import (
	"errors"
	"slices"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
)

// The exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitBadInput    = 2
	ExitBroken      = 3
	ExitInterrupted = 130
)

// ExitCode sums up what Run returned. An error outranks a failure, since the run may have hidden others.
func ExitCode(run *results.Run, err error, strict bool) int {
	if _, bad := errors.AsType[InputError](err); bad && run == nil {
		return ExitBadInput
	}
	switch {
	case run == nil:
		return ExitBroken
	case run.Interrupted:
		return ExitInterrupted
	case err != nil, run.Count(results.Error) > 0, strict && !run.Complete:
		return ExitBroken
	case run.Count(results.Fail) > 0:
		return ExitFailed
	case !slices.ContainsFunc(run.Cases, func(c results.Case) bool {
		ran := c.Verdict == results.Pass || c.Verdict == results.Differs
		return ran && (run.Driver == nil || slices.Contains(c.Labels, cases.LabelClass))
	}):
		return ExitBroken
	default:
		return ExitOK
	}
}
