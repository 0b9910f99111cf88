package report

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

func briefText(t *testing.T, all ...*results.Run) string {
	t.Helper()
	return rendered(t, func(w io.Writer, all ...*results.Run) error { return Matrix(w, all, false) }, all...)
}

func TestTheReportOfARunFitsItsScreen(t *testing.T) {
	long := strings.Repeat("資料 ", 100) + strings.Repeat("x", 500)
	allWrong := func(run *results.Run) *results.Run {
		for i, c := range runs.CasesOf(run) {
			c.Verdict, c.Observed, c.Events, c.Driver = results.Fail, results.Facts{"root": fmt.Sprint(i, long)}, []string{long, long}, long
		}
		return run
	}
	vendor := allWrong(stored(t, "1.34"))
	vendor.Driver = &results.Driver{Name: long, Class: long, Declared: []string{long}}
	for i, c := range runs.CasesOf(vendor) {
		c.Labels, c.Reason = []string{results.LabelClass}, fmt.Sprint(i)
	}
	reference, err := runs.Read(referenceDir)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	for name, test := range map[string]struct {
		runs     []*results.Run
		matrices int
	}{
		"the reference runs": {reference, 5},
		"passing":            {[]*results.Run{stored(t, "1.34")}, 5}, "failing": {[]*results.Run{failingRun(t)}, 5}, "nine versions": {nineVersions(t), 5},
		"all failing": {lists.Map(nineVersions(t), allWrong), 0}, "a failing driver": {[]*results.Run{vendor}, 0},
		"hostile": {[]*results.Run{hostileRun(long), hostileRun("b"), mixedRun()}, 0},
	} {
		g, text := gomega.NewWithT(t), briefText(t, test.runs...)
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		g.Expect(len(lines)).To(gomega.BeNumerically("<=", 120), name)
		g.Expect(lists.Map(lines, columnsOf)).To(gomega.HaveEach(gomega.BeNumerically("<=", 120)), name)
		g.Expect(strings.Count(text, "?")).To(gomega.BeNumerically(">=", test.matrices), "%s:\n%s", name, text)
		requireLines(t, text, whereTheRestIs, matrixOf(test.runs...).Headline().Text)
	}
}

func TestAFailureSaysWhatToDoNext(t *testing.T) {
	text := briefText(t, failingRun(t))
	requireLines(t, text,
		"rule: csi-file (documented): fsGroupPolicy File walks the volume, whatever its fsType and access modes.",
		"fact expected observed", "change root: group changed, mode widened; root: untouched; contents: untouched",
		"repeat: podproof run --focus fsgroup/volume/csi-dynamic --k8s 1.34 --images local",
		"FAIL dns/ndots-5/musl/svc-ns", "answer Service nginx in NS none")
	g := gomega.NewWithT(t)
	g.Expect(text).To(gomega.MatchRegexp(`(?s)FAIL fsgroup/volume/csi-dynamic, .* 13 more\n.*likely: Nothing applied fsGroup`))
	g.Expect(rendered(t, Markdown, nineVersions(t)...)).To(gomega.MatchRegexp(
		`source: .*\nlikely: It passes on v1.29.4 to v1.34.3, v1.36.0, v1.37.2, .*\nrepeat: podproof run --focus dns/ndots-5/musl/svc-ns --k8s 1.35`))
}

func TestAWrongGuessIsNotBlamedOnTheCluster(t *testing.T) {
	guess := results.Case{Labels: []string{results.LabelCustom}, Expected: results.Facts{"file data": "0:1000 0600"}, Observed: results.Facts{"file data": "0:2000 0660"}}
	gomega.NewWithT(t).Expect(causeInFacts(&guess)).To(gomega.ContainSubstring("case file"))
}

func TestTheCommandRepeatsTheCaseWhereItRan(t *testing.T) {
	kind, existing := results.Environment{Kubernetes: "v1.31.4"}, results.Environment{Kubernetes: "v1.31.4", ExistingCluster: true}
	for want, run := range map[string]results.Run{
		`--focus 'fsgroup/a $(b)' --cases FILE --k8s 1.31`: {Environment: kind, Cases: []results.Case{{ID: "fsgroup/a $(b)", Labels: []string{"custom"}}}},
		"--focus scale/local/first-mount/5000 --k8s 1.31 --ladder-backends local --ladder-modes first-mount --files 5000": {
			Environment: kind, Cases: []results.Case{{ID: "scale/local/first-mount/5000"}},
		},
		"--focus fsgroup/class/policy --kubeconfig FILE --storage-class fast --driver FILE": {
			Environment: existing, Driver: &results.Driver{Class: "fast", Declared: []string{"x"}}, Cases: []results.Case{{ID: results.PolicyCase}},
		},
	} {
		gomega.NewWithT(t).Expect(repeatCommand(&run.Cases[0], matrixOf(&run).Versions[0])).To(gomega.Equal("podproof run " + want))
	}
}

func TestATableThatIsTooWideGoesOnBelow(t *testing.T) {
	s := section{Labels: 1, Header: []string{"name", "one", "two", "three"}, Rows: [][]cell{cells("a", "1", "2", "3")}}
	gomega.NewWithT(t).Expect(screen{width: 16}.table(s)).To(gomega.HaveExactElements("  name  one  two", "  a     1    2", "  name  three", "  a     3"))
}

func TestAListThatIsCutKeepsEachReasonWithItsCases(t *testing.T) {
	part := section{Title: "Not run"}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		part.Findings = append(part.Findings, finding{Title: "reason " + name, Body: "case " + name})
	}
	gomega.NewWithT(t).Expect(screen{}.firstReasons(part, 8)).To(gomega.HaveExactElements(
		"", "Not run", "  reason a", "    case a", "  reason b", "    case b", "  (3 more reasons)"))
}
