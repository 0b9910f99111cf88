package session

import (
	"errors"
	"testing"

	"github.com/podproof/podproof/framework/results"
)

func TestExitCode(t *testing.T) {
	with := func(complete bool, verdicts ...results.Verdict) *results.Run {
		run := &results.Run{Complete: complete}
		for _, verdict := range verdicts {
			run.Cases = append(run.Cases, results.Case{Verdict: verdict})
		}
		return run
	}
	for name, test := range map[string]struct {
		run    *results.Run
		err    error
		strict bool
		want   int
	}{
		"all pass":              {run: with(true, results.Pass, results.NotApplicable), strict: true, want: 0},
		"some not run":          {run: with(false, results.Pass, results.NotRun), want: 0},
		"the same, strictly":    {run: with(false, results.Pass, results.NotRun), strict: true, want: 3},
		"a failure":             {run: with(true, results.Pass, results.Fail), want: 1},
		"strict, and failed":    {run: with(false, results.Fail, results.NotRun), strict: true, want: 3},
		"a failure and error":   {run: with(false, results.Fail, results.Error), want: 3},
		"nothing ran":           {run: with(false, results.NotRun, results.NotApplicable), want: 3},
		"nothing on the driver": {run: &results.Run{Driver: &results.Driver{}, Cases: []results.Case{{Verdict: results.Pass}}}, want: 3},
		"the driver differs":    {run: &results.Run{Driver: &results.Driver{}, Cases: []results.Case{{Verdict: results.Differs, Labels: []string{"class"}}}}, want: 0},
		"teardown broke":        {run: with(true, results.Pass), err: errors.New("stuck"), want: 3},
		"bad input":             {err: errors.Join(InputError{errors.New("no such archive")}), want: 2},
		"interrupted":           {run: &results.Run{Interrupted: true}, want: 130},
	} {
		if got := ExitCode(test.run, test.err, test.strict); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
