package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

var readReleased = sync.OnceValues(func() ([]*results.Run, error) {
	return runs.Read(releasedDir)
})

// stored copies the released run of a version, deeply enough for its cases to be replaced.
func stored(t testing.TB, minor string) *results.Run {
	t.Helper()
	all, err := readReleased()
	if err != nil {
		t.Fatal(err)
	}
	run := *all[slices.IndexFunc(all, func(run *results.Run) bool { return strings.HasPrefix(run.Environment.Kubernetes, "v"+minor+".") })]
	run.Cases = slices.Clone(run.Cases)
	return &run
}

func caseIn(run *results.Run, id string) *results.Case {
	return &run.Cases[slices.IndexFunc(run.Cases, func(c results.Case) bool { return c.ID == id })]
}

// observe changes what the case saw, and judges it again.
func observe(c *results.Case, seen results.Facts) {
	c.Observed = maps.Clone(c.Observed)
	maps.Copy(c.Observed, seen)
	c.Verdict, _ = c.VerdictOfFacts()
}

func endWith(c *results.Case, verdict results.Verdict, reason string) {
	c.Verdict, c.Reason, c.Expected, c.Observed = verdict, reason, nil, nil
}

// failingRun has a driver that is never walked under the policy File, a lookup that fails, and a case that broke.
func failingRun(t testing.TB) *results.Run {
	run := stored(t, "1.34")
	unwalked := caseIn(run, "fsgroup/policy/none/fs-type/rwo").Observed
	for _, c := range runs.CasesOf(run) {
		if strings.HasPrefix(c.ID, "fsgroup/policy/file/") || c.ID == "fsgroup/volume/csi-dynamic" {
			observe(c, unwalked)
		}
	}
	observe(caseIn(run, "dns/ndots-5/musl/svc-ns"), results.Facts{facts.DNSAnswer: facts.DNSNone, facts.DNSExitCode: "2"})
	endWith(caseIn(run, "fsgroup/claim/host-path"), results.Error, "the pod did not start")
	return run
}

// nineVersions has a lookup that fails on 1.35, a claim in error on the newest, and a case that applies from 1.30.
func nineVersions(t testing.TB) []*results.Run {
	all := lists.Map([]string{"1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.33", "1.33", "1.37"}, func(minor string) *results.Run { return stored(t, minor) })
	all[6].Environment.Kubernetes, all[7].Environment.Kubernetes = "v1.35.0", "v1.36.0"
	observe(caseIn(all[6], "dns/ndots-5/musl/svc-ns"), results.Facts{facts.DNSAnswer: facts.DNSNone, facts.DNSExitCode: "2"})
	endWith(caseIn(all[8], "fsgroup/claim/host-path"), results.Error, "the pod did not start")
	endWith(caseIn(all[0], "fsgroup/walk/fifo"), results.NotApplicable, "too old")
	return all
}

func answersText(all ...*results.Run) string {
	return strings.Join(screen{}.sections(newMatrix(all).Answers()...), "\n")
}

func TestTheMatricesSayWhatHappened(t *testing.T) {
	requireLines(t, answersText(stored(t, "1.34")),
		"volume root before file before write before root after file after write after",
		"emptyDir 0:0 0777 (empty) yes 0:2000 2777 (empty) yes",
		"serviceAccountToken 0:0 1777 0:0 0644 no 0:2000 3777 0:2000 0640 no",
		"dynamic hostPath PV 0:1000 0750 0:1000 0600 no untouched untouched no",
		"hand-made CSI PV 0:1000 0750 0:1000 0600 no 0:2000 2770 0:2000 0660 yes",
		"dynamic CSI PV 0:1000 0750 0:1000 0600 no 0:2000 2770 0:2000 0660 yes",
		"The CSI rows have fsGroupPolicy File. Served by: lab driver (directory), csi-driver-nfs.",
		"fsGroupPolicy fsType RWO RWOP RWX ROX RWX+RWO RWX+ROX inline",
		"ReadWriteOnceWithFSType set walked walked untouched untouched walked untouched walked",
		"(no CSIDriver) unset untouched untouched untouched untouched untouched untouched -",
		"has another group, at the first mount walked walked", "has the group, but no setgid (0770) - walked",
		"matches: the group, setgid and 0770 (2770) walked untouched, files unreadable",
		"backend policy 1,000 10,000 100,000 1,000,000", "local Always 0.015 / 1.1 0.12 / 0.6 1.2 / 2.4 12 / 13",
		"local OnRootMismatch, matching none / 0.9 none / 0.87 none / 0.85 none / 0.88",
		"nginx.NS yes yes yes yes no not-run yes yes no* yes")
}

func TestEveryCellOfTheFSGroupMatricesHasItsCase(t *testing.T) {
	m, blank := matrixOf(stored(t, "1.34")), 0
	for _, s := range []section{m.volumes(), m.policies(), m.roots()} {
		for _, c := range slices.Concat(textsOf(s)...) {
			blank += strings.Count(c, results.Absent) + len(when(c == noCase, "."))
		}
	}
	g := gomega.NewWithT(t)
	g.Expect([]int{len(m.volumes().Rows), len(m.policies().Rows), len(m.roots().Rows)}).To(gomega.Equal([]int{20, 10, 6}))
	g.Expect(blank).To(gomega.Equal(4), "two inline volumes without a CSIDriver, and two roots under Always")
}

func TestACellThatWasNotObservedShowsNoValue(t *testing.T) {
	run := stored(t, "1.34")
	// A case in error keeps what it had seen by then.
	caseIn(run, "fsgroup/volume/local").Verdict = results.Error
	endWith(caseIn(run, "fsgroup/volume/nfs"), results.NotRun, "no NFS")
	caseIn(run, "fsgroup/volume/host-path-pv").Labels = []string{results.LabelCustom}
	caseIn(run, "fsgroup/volume/host-path").ID = "fsgroup/other"
	caseIn(run, "scale/local/always/1000").Verdict = results.Error
	requireLines(t, answersText(run),
		"hostPath 0:1000 0750 0:1000 0600 no - - -", "hand-made hostPath PV 0:1000 0750 0:1000 0600 no - - -",
		"nfs 0:1000 0750 0:1000 0600 no not-run not-run not-run", "! hand-made local PV 0:1000 0750 0:1000 0600 no error error error",
		"! local Always error 0.12 / 0.6 1.2 / 2.4 12 / 13")
	for _, c := range runs.CasesOf(run) {
		endWith(c, results.Error, "no cluster")
	}
	run.Timings = nil
	gomega.NewWithT(t).Expect(matrixOf(run).Answers()).To(gomega.BeEmpty())
}

func TestACellThatBreaksItsRuleStandsOut(t *testing.T) {
	requireLines(t, answersText(failingRun(t)), "! dynamic CSI PV 0:1000 0750 0:1000 0600 no UNTOUCHED! UNTOUCHED! NO!",
		"! nginx.NS yes NO! yes yes no not-run yes yes no* yes")
	gomega.NewWithT(t).Expect(rendered(t, Markdown, failingRun(t))).To(gomega.ContainSubstring("| nginx.NS | yes | **FAIL: no** | yes |"))
}

func TestACellThatDiffersSaysWhere(t *testing.T) {
	requireLines(t, answersText(nineVersions(t)...),
		"ReadWriteOnceWithFSType set walked walked[1] untouched untouched walked untouched walked",
		"[1] As shown on v1.32.3 to v1.37.2; untouched on v1.29.4 to v1.31.4.",
		"How long does it take? Seconds of the walk / of the pod's start, by number of files (v1.34.3)",
		"! nginx.NS yes NO![1] yes yes no not-run yes yes no* yes", "[1] As shown on v1.35.0; yes on v1.29.4 to v1.34.3, v1.36.0, v1.37.2.")

	const id, row = "fsgroup/policy/none/fs-type/rwo", "%sNone set %s untouched untouched untouched untouched untouched untouched"
	broke, lacking, repeat := stored(t, "1.37"), stored(t, "1.29"), stored(t, "1.34")
	endWith(caseIn(broke, id), results.Error, "the pod did not start")
	caseIn(lacking, id).ID = "fsgroup/other"
	observe(caseIn(repeat, id), caseIn(repeat, "fsgroup/volume/local").Observed)
	requireLines(t, answersText(lacking, stored(t, "1.34"), broke),
		fmt.Sprintf(row, "! ", "untouched[1]"), "[1] As shown on v1.34.3; not selected on v1.29.4; error on v1.37.2.")
	requireLines(t, answersText(stored(t, "1.34"), repeat), fmt.Sprintf(row, "! ", "WALKED![1]"), "[1] As shown on v1.34.3; untouched on v1.34.3.")
}

func TestDifferencesHoldVerdictsToo(t *testing.T) {
	requireLines(t, rendered(t, Formats["full"], nineVersions(t)...), "Observed differences",
		"fsgroup/claim/host-path verdict v1.29.4 to v1.36.0 pass", "v1.37.2 error",
		"fsgroup/policy/omitted/fs-type/rwop (the same)",
		"fsgroup/walk/fifo verdict v1.29.4 not-applicable", "v1.30.3 to v1.37.2 pass")
}

func TestAClaimInErrorOnOneVersionIsNotHeadedPass(t *testing.T) {
	claims := newMatrix(nineVersions(t)).Claims()
	shown := claims[slices.IndexFunc(claims, func(c claim) bool { return c.Key == "host-path" })]
	gomega.NewWithT(t).Expect(string(shown.Result()) + " " + shown.Version).To(gomega.Equal("error v1.37.2"))
}

func TestEachRungFindsItsCase(t *testing.T) {
	all, err := runs.Read(referenceDir + "/scale-native")
	g := gomega.NewWithT(t)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, timing := range all[0].Timings {
		at := facts.LadderCell{Backend: timing.Backend, ChangePolicy: timing.ChangePolicy, Files: timing.Files}
		read, _ := facts.ReadLadderCell(at.ID())
		g.Expect(read).To(gomega.Equal(at))
		g.Expect(lists.Map(runs.CasesOf(all...), idOf)).To(gomega.ContainElement(at.ID()))
	}
}
