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
		{Outcome{Expected: root, Undocumented: []string{"root"}}, results.Differs, `root: expected "0:2000 2775", observed "(absent)"`},
		{Outcome{Expected: results.Facts{"a": "1", "b": "2"}, Undocumented: []string{"a"}}, results.Fail, `b: expected "2", observed "(absent)"`},
		{Outcome{Expected: results.Facts{"a": "1"}, KnownFailure: "ticket"}, results.Differs, `known failure (ticket): a: expected "1", observed "(absent)"`},
		{Outcome{Expected: root, Observed: root, KnownFailure: "ticket"}, results.Pass, ""},
		{Outcome{Err: errors.New("no mount"), KnownFailure: "ticket"}, results.Error, "no mount"},
	} {
		if got := Judge(Info{}, test.outcome); got.Verdict != test.verdict || got.Reason != test.reason {
			t.Errorf("got %s (%s), want %s (%s)", got.Verdict, got.Reason, test.verdict, test.reason)
		}
	}
}
