package results

import (
	"strings"
	"testing"
)

func TestWhatIsGreen(t *testing.T) {
	pass, fail, notRun := Case{ID: "a", Verdict: Pass}, Case{ID: "b", Verdict: Fail}, Case{ID: "c", Verdict: NotRun}
	onDriver := func(id string, verdict Verdict, known string) Case {
		return Case{ID: id, Labels: []string{LabelClass}, Verdict: verdict, KnownFailure: known}
	}
	vendor := func(cases ...Case) Run { return Run{Driver: &Driver{}, Cases: cases} }
	for name, test := range map[string]struct {
		run  Run
		want int
		says string
	}{
		"all pass":                {Run{Strict: true, Cases: []Case{pass, {Verdict: NotApplicable}}}, 0, ""},
		"some did not run":        {Run{Cases: []Case{pass, notRun}}, 0, ""},
		"the same, strictly":      {Run{Strict: true, Cases: []Case{pass, notRun}}, 3, "--strict"},
		"the same, named by id":   {Run{Selection: Selection{Focus: []string{"a", "c"}}, Cases: []Case{pass, notRun}}, 3, "named by its id"},
		"the same, by a glob":     {Run{Selection: Selection{Focus: []string{"*"}}, Cases: []Case{pass, notRun}}, 0, ""},
		"a failure":               {Run{Cases: []Case{pass, fail}}, 1, ""},
		"a failure and an error":  {Run{Cases: []Case{fail, {Verdict: Error}}}, 3, ""},
		"empty":                   {Run{Complete: true}, 3, "no case ran"},
		"nothing ran":             {Run{Cases: []Case{notRun, {Verdict: NotApplicable}}}, 3, "no case ran"},
		"interrupted":             {Run{Interrupted: true, Cases: []Case{pass}}, 130, "interrupted"},
		"killed in the teardown":  {Run{Unfinished: true, Cases: []Case{pass}}, 3, "killed"},
		"killed among the cases":  {Run{Cases: []Case{pass, {Verdict: NotRun, Reason: "the run ended before this case did"}}}, 3, "killed"},
		"the teardown failed":     {Run{TeardownFailed: true, Cases: []Case{pass}}, 3, "teardown"},
		"as its baseline":         {Run{Baseline: &Baseline{}, Cases: []Case{pass}}, 0, ""},
		"unlike its baseline":     {Run{Baseline: &Baseline{Changes: "1 case changed"}, Cases: []Case{pass}}, 1, "1 case changed"},
		"nothing on the driver":   {vendor(pass), 3, "on the driver"},
		"the driver differs":      {vendor(onDriver(PolicyCase, Differs, "")), 0, ""},
		"one known failure":       {vendor(onDriver(PolicyCase, Pass, ""), onDriver("x", Differs, "ticket")), 0, ""},
		"all are known failures":  {vendor(pass, onDriver("x", Differs, "ticket"), onDriver("y", Pass, "ticket")), 1, "every case that ran"},
		"the same, and all pass":  {vendor(onDriver("y", Pass, "ticket")), 3, "every case that ran"},
		"the policy is a failure": {vendor(onDriver(PolicyCase, Differs, "ticket"), onDriver("x", Pass, "")), 1, "declared policy"},
	} {
		got := Judge(&test.run)
		if reasons := strings.Join(got.Reasons, "; "); int(got.Status) != test.want || !strings.Contains(reasons, test.says) || test.says == "" && reasons != "" {
			t.Errorf("%s: got %d (%s), want %d (%s)", name, got.Status, reasons, test.want, test.says)
		}
	}
}
