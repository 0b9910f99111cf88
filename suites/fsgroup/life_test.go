package fsgroup

import (
	"maps"
	"slices"
	"testing"

	"github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/report/diagnosis"
)

func lifeCase(op storage.Operation) *experiment {
	all := vendorCases(&storage.Subject{Class: "c"})
	return &all[slices.IndexFunc(all, func(e experiment) bool { return e.ID == "class/life/"+string(op) })]
}

// judgedAfter judges a case on a driver of policy File, whose second and third pods listed these trees.
func judgedAfter(op storage.Operation, source, second, third ownership.Tree) results.Case {
	e := lifeCase(op)
	t, seen := newTrial(e, nil), []ownership.Tree{nil, second, third}
	for at, listed := range []ownership.Tree{nil, source, second} {
		t.settings[at] = setting{
			kubelet: version.MajorMinor(1, 34), volume: ownership.Volume{Plugin: ownership.CSI, Policy: storagev1.FileFSGroupPolicy}, listed: listed, seeded: at > 0,
		}
		if t.last = listed; at == 1 {
			t.unaccounted = source
		}
		if t.unaccounted != nil {
			t.fail(t.account(at, listing{tree: seen[at], marked: len(seen[at]) > 1}, listerAt(e, at)))
		}
	}
	for at, p := range e.predict(t.settings) {
		if at > 0 {
			p.Tree, p.Change = seen[at], facts.ChangeBetween(p.listed, seen[at])
		}
		t.views = append(t.views, p.view)
	}
	return cases.Judge(e.info(), t.outcome())
}

func listerAt(e *experiment, at int) ownership.Process {
	return (&batch{step: e.Steps[at], trials: []*trial{{restricted: true}}}).listerProcess()
}

func TestTheDriversPartOnlyDiffersUnlessDataIsLost(t *testing.T) {
	source, walked := treeOf(t, "0:2000 2775", "999:1000 0600"), treeOf(t, "0:2000 2775", "999:2000 0660")
	newRoot, rootOwns := treeOf(t, "0:0 0755", "999:1000 0600"), treeOf(t, "0:2000 2775", "0:0 0600")
	for name, test := range map[string]struct {
		op                        storage.Operation
		second, third             ownership.Tree
		want                      results.Verdict
		rule, does, cause, hazard string
	}{
		"all is kept":             {storage.Clone, source, source, results.Pass, "root-matches", "^owners and modes are kept; then the walk is skipped", "^$", ""},
		"the root is reset":       {storage.Snapshot, newRoot, walked, results.Differs, "ownership-kept", "^root: group changed.*; then every file gets", "gives the root another", "root-reset"},
		"root owns the files":     {storage.Clone, rootOwns, rootOwns, results.Differs, "ownership-kept", "contents: owner changed.*skipped", "the files' owners or modes", ""},
		"it comes as if walked":   {storage.Clone, walked, walked, results.Differs, "ownership-kept", "contents: group changed", "the files' owners or modes", ""},
		"the copy is empty":       {storage.Clone, treeOf(t, "0:0 0755"), treeOf(t, "0:2000 2775"), results.Fail, "copy-holds-data", "^the files are lost", "ignore a claim's dataSource", ""},
		"the root comes closed":   {storage.Clone, treeOf(t, "0:0 0700"), treeOf(t, "0:2000 2770", "999:2000 0660"), results.Differs, "ownership-kept", "^root: group changed", "gives the root another", "root-reset"},
		"closed and empty":        {storage.Clone, treeOf(t, "0:0 0700"), treeOf(t, "0:2000 2770"), results.Fail, "copy-holds-data", "then the files are lost", "ignore a claim's dataSource", ""},
		"expansion loses data":    {storage.Expansion, treeOf(t, "0:2000 2775"), treeOf(t, "0:2000 2775"), results.Fail, "data-survives", "^the files are lost", "loses files", ""},
		"the kubelet leaves it":   {storage.Clone, newRoot, newRoot, results.Fail, "csi-file", "then the walk is skipped", "nothing changes", ""},
		"the kubelet walks on it": {storage.Expansion, source, walked, results.Fail, "root-matches", "kept; then every file gets", ".", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, got := gomega.NewWithT(t), judgedAfter(test.op, source, test.second, test.third)
			g.Expect(got.Verdict).To(gomega.Equal(test.want), got.Reason)
			g.Expect(got.Rule).To(gomega.Equal(test.rule))
			g.Expect(got.Details).To(gomega.And(gomega.HaveKey(facts.DetailTopic), gomega.HaveKeyWithValue(facts.DetailDoes, gomega.MatchRegexp(test.does))))
			run := &results.Run{Driver: &results.Driver{}, Cases: []results.Case{got}}
			g.Expect(append(diagnosis.Causes(run), diagnosis.Group{})[0].Cause).To(gomega.MatchRegexp(test.cause))
			g.Expect(append(diagnosis.Hazards(run), results.Hazard{})[0].ID).To(gomega.Equal(test.hazard))
		})
	}
}

func TestWhatAClosedDirectoryHidesIsNotLost(t *testing.T) {
	source := overlay(nil, root(fsGroup, 0o2770), regular("data", seedGroup, 0o600), directory("sub", seedGroup, 0o700).ownedBy(seedUser), regular("sub/data", seedGroup, 0o600))
	lister := listerAt(lifeCase(storage.Clone), 1)
	for name, test := range map[string]struct {
		listed []file
		judged []string
	}{
		"a closed root":          {[]file{root(0, 0o700)}, []string{"."}},
		"a closed directory":     {[]file{root(0, 0o755), directory("sub", 0, 0o700)}, []string{".", "data", "sub"}},
		"an open, empty root":    {[]file{root(fsGroup, 0o750)}, []string{".", "data", "sub", "sub/data"}},
		"a file for a directory": {[]file{root(0, 0o755), regular("sub", 0, 0o600)}, []string{".", "data", "sub", "sub/data"}},
	} {
		gomega.NewWithT(t).Expect(slices.Sorted(maps.Keys(withoutHidden(source, overlay(nil, test.listed...), lister)))).To(gomega.Equal(test.judged), name)
	}
}

func TestAnOperationThatCannotBeTriedEndsBeforeItHasAVolume(t *testing.T) {
	g, verdicts := gomega.NewWithT(t), map[storage.Operation]results.Verdict{}
	trials := lists.Map(storage.Operations(), func(op storage.Operation) *trial {
		return newTrial(lifeCase(op), func(o cases.Outcome) { verdicts[op] = cases.Judge(cases.Info{}, o).Verdict })
	})
	found := &storage.Findings{MaxVolumes: 2, MaxKept: 1, Obstacles: map[storage.Operation]error{storage.Clone: storage.NotOfferedError("say so")}}
	g.Expect(possible(t.Context(), trials, found)).To(gomega.HaveExactElements(gomega.BeIdenticalTo(trials[2])))
	g.Expect(verdicts).To(gomega.Equal(map[storage.Operation]results.Verdict{storage.Clone: results.NotApplicable, storage.Snapshot: results.NotRun}))
}

func TestFilesWithoutTheMarkerAreNoCopyOfTheSource(t *testing.T) {
	e, source := lifeCase(storage.Clone), treeOf(t, "0:2000 2775", "999:1000 0600")
	copied := newTrial(e, nil)
	copied.unaccounted = source
	gomega.NewWithT(t).Expect(copied.account(1, listing{tree: source}, listerAt(e, 1))).To(gomega.MatchError(gomega.ContainSubstring("marker file")))
}
