package main

import (
	"slices"
	"testing"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/helper/labdriver"
	"github.com/podproof/podproof/suites/fsgroup"
)

func TestEveryFaultHasACaseThatExists(t *testing.T) {
	infos := fsgroup.New().Cases()
	for _, fault := range labdriver.Faults() {
		at := slices.IndexFunc(mutants, func(m mutant) bool { return m.fault == fault.Name })
		if at < 0 || !slices.ContainsFunc(infos, func(info cases.Info) bool { return info.ID == mutants[at].caseID }) {
			t.Errorf("no case is named to catch %s", fault.Name)
		}
	}
	if len(mutants) != len(labdriver.Faults()) {
		t.Errorf("there are %d mutants for %d faults", len(mutants), len(labdriver.Faults()))
	}
}

func TestOnlyTheNamedFailureCounts(t *testing.T) {
	m := mutant{fault: "lose-data", caseID: "a", message: "lost"}
	for _, test := range []struct {
		result   results.Case
		exitCode int
		want     bool
	}{
		{results.Case{ID: "a", Verdict: results.Fail, Reason: "contents: lost"}, 1, true},
		{results.Case{ID: "a", Verdict: results.Fail, Reason: "contents: lost"}, 0, false},
		{results.Case{ID: "a", Verdict: results.Fail, Reason: "something else"}, 1, false},
		{results.Case{ID: "a", Verdict: results.Error, Reason: "contents: lost"}, 1, false},
		{results.Case{ID: "b", Verdict: results.Fail, Reason: "contents: lost"}, 1, false},
	} {
		if _, err := m.caught(&results.Run{Cases: []results.Case{test.result}}, test.exitCode); (err == nil) != test.want {
			t.Errorf("%+v with exit code %d: got %v", test.result, test.exitCode, err)
		}
	}
}

func TestTheCleanRunMustPassEveryNamedCase(t *testing.T) {
	run := &results.Run{}
	if clean(run) == nil {
		t.Error("a run of no cases was accepted")
	}
	for _, m := range mutants {
		run.Cases = append(run.Cases, results.Case{ID: m.caseID, Verdict: results.Pass})
	}
	run.Cases = append(run.Cases, results.Case{ID: "fsgroup/user-namespace/csi", Verdict: results.NotApplicable})
	if err := clean(run); err != nil {
		t.Error(err)
	}
	run.Cases = append(run.Cases, results.Case{ID: "another", Verdict: results.NotRun})
	if clean(run) == nil {
		t.Error("a case that did not run was accepted")
	}
}
