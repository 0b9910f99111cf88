package cases

import (
	"errors"
	"fmt"
	"testing"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

func TestJudge(t *testing.T) {
	root := results.Facts{"root": "0:2000 2775"}
	for _, test := range []struct {
		outcome Outcome
		verdict results.Verdict
		reason  string
	}{
		{Outcome{Expected: root, Observed: results.Facts{"root": "0:2000 2775", "more": "x"}}, results.Pass, ""},
		{Outcome{Expected: root, Observed: results.Facts{"root": "0:0 0755"}}, results.Fail, `root: expected "0:2000 2775", observed "0:0 0755"`},
		{Outcome{Expected: results.Facts{"queries": ""}}, results.Fail, `queries: expected "", observed "(absent)"`},
		{Outcome{Observed: root}, results.Error, "the case expects nothing, so it could not fail"},
		{Outcome{Expected: root, Observed: root, Err: errors.New("no marker")}, results.Error, "no marker"},
		{Outcome{Err: fmt.Errorf("mount: %w", cluster.UnavailableError("no NFS"))}, results.NotRun, "mount: no NFS"},
		{Outcome{Err: NotApplicableError("from 1.33")}, results.NotApplicable, "from 1.33"},
	} {
		if got := Judge(Info{}, test.outcome); got.Verdict != test.verdict || got.Reason != test.reason {
			t.Errorf("got %s (%s), want %s (%s)", got.Verdict, got.Reason, test.verdict, test.reason)
		}
	}
}
