package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

// releasedDir holds runs that the first release stored. They stay as they are when the reference runs are recorded again.
const referenceDir, releasedDir = "../../results/reference", "../../results/testdata/released"

func referenceRun(t testing.TB) *results.Run { return stored(t, "1.34") }

func TestARunOfJustTheClaimsShowsWhatItsPodsSaw(t *testing.T) {
	run := referenceRun(t)
	gomega.NewWithT(t).Expect(terminalText(t, run, false)).NotTo(gomega.ContainSubstring("drwx"))

	run.Cases = slices.DeleteFunc(run.Cases, func(c results.Case) bool { return !slices.Contains(c.Labels, "claims") })
	var observed strings.Builder
	for line := range strings.Lines(terminalText(t, run, false)) {
		_, right, _ := strings.Cut(line, "  |")
		observed.WriteString(map[bool]string{true: line, false: right}[right == ""])
	}
	requireLines(t, observed.String(),
		"builtin-volumes: pass", "Claim: "+claimTexts["builtin-volumes"].Says,
		"drwxrwsrwx 0 2000 .", "-rw-r--r-- 1001 2000 (a file that the pod creates)", "groups of the process: 1001 2000",
		"drwxrwsrwt 0 2000 .", "lrwxrwxrwx 0 2000 key", "But: "+claimTexts["builtin-volumes"].But,
		"host-path: pass", "drwxr-xr-x 0 0 .", "(a file that the pod creates): denied",
		"root-mismatch: pass", "pod 1:", "-rw-r--r-- 0 1000 data", "pod 2:", "-rw-rw-r-- 0 2000 data",
		"resolv-conf: pass", "options ndots:5",
		"search-order: pass", "nginx.NS.NS.svc.cluster.local A AAAA NXDOMAIN", "nginx.NS.svc.cluster.local A AAAA NOERROR",
		"nslookup: pass", "$ nslookup nginx.NS", "nginx.NS A AAAA NXDOMAIN", "=> no address, exit 1, 2 queries",
		"slow-start: pass", "walks in the kubelet's metric: 1",
	)
}

func TestAStandInProvesNoClaimAboutCSIDriverNFS(t *testing.T) {
	g, run := gomega.NewWithT(t), referenceRun(t)
	run.Cases = slices.DeleteFunc(run.Cases, func(c results.Case) bool { return len(c.Claims) == 0 })
	requireLines(t, terminalText(t, run, false), "policy-file: pass")
	for i := range run.Cases {
		if run.Cases[i].Driver == "csi-driver-nfs" {
			run.Cases[i].Driver = results.StandInDriver
		}
	}
	requireLines(t, terminalText(t, run, false), "host-path: pass",
		"policy-file: unproved", "Its cases pass, but the lab driver stood in for csi-driver-nfs.")
	older := *run
	older.Environment.Kubernetes = "v1.33.4"
	for _, shown := range [][]*results.Run{{run}, {&older, run}} {
		var markdown, page strings.Builder
		g.Expect(Markdown(&markdown, shown...)).To(gomega.Succeed())
		g.Expect(markdown.String()).To(gomega.MatchRegexp(`\| policy-file \| unproved`))
		g.Expect(HTML(&page, shown...)).To(gomega.Succeed())
		g.Expect(page.String()).To(gomega.ContainSubstring(`>unproved</span> <span><b>policy-file<`))
	}
}

func TestRungsThatWereLeftOutTakeOneLine(t *testing.T) {
	run := referenceRun(t)
	run.Selection.OverBudget = map[string][]string{"--ladder-nfs-budget": {"scale/csi-nfs/always/10000", "scale/csi-nfs/growth"}}
	requireLines(t, terminalText(t, run, false),
		"Left out: 2 cases over the time budget, from scale/csi-nfs/always/10000 on. Run with --ladder-nfs-budget 0.")
}

func TestEveryClaimOfTheReferenceRunsHasAText(t *testing.T) {
	all, err := runs.Read(referenceDir)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range newMatrix(all).Claims() {
		if c.Says == "" || c.But == "" {
			t.Errorf("claimTexts lacks %q", c.Key)
		}
	}
}

func TestAClaimIsShownWhereItFailed(t *testing.T) {
	failed := versionRun("v1.29.0", "refused", 1)
	failed.Cases[0].Verdict, failed.Cases[0].Observed = results.Fail, results.Facts{"patch": "refused", "root": "0:2000 2775"}
	shown := newMatrix([]*results.Run{failed, versionRun("v1.30.0", "accepted", 1)}).Claims()[0]
	g := gomega.NewWithT(t)
	g.Expect([]string{shown.Key, string(shown.Result()), shown.Version}).To(gomega.HaveExactElements("policy-none", "fail", "v1.29.0"))
	g.Expect(strings.Split(shown.Observation(shown.Cases[0]), "\n")).To(gomega.HaveExactElements(
		"drwxrwsr-x    0 2000 .", `FAIL root: expected "0:0 2775", observed "0:2000 2775"`))
	g.Expect(observation(&results.Case{Verdict: results.NotRun, Reason: "no NFS"}, nil)).To(gomega.HaveExactElements("not-run: no NFS"))
}

func TestModesAreSpelledAsByLs(t *testing.T) {
	for octal, want := range map[string]string{
		"0000": "----------", "0640": "-rw-r-----", "4755": "-rwsr-xr-x", "2660": "-rw-rwS---", "7000": "---S--S--T", "1777": "-rwxrwxrwt",
	} {
		gomega.NewWithT(t).Expect(listing(results.Facts{"file a": "1:2 " + octal})).To(gomega.HaveExactElements(want + "    1    2 a"))
	}
}

func TestATraceKeepsItsOrderRepeatsAndUnlikeReplies(t *testing.T) {
	for fact, want := range map[string][]query{
		"A a SERVFAIL\nA a SERVFAIL\nA b NOERROR\nAAAA a SERVFAIL\nAAAA b NXDOMAIN": {
			{"a", "A AAAA", "SERVFAIL"}, {"a", "A", "SERVFAIL"}, {"b", "A", "NOERROR"}, {"b", "AAAA", "NXDOMAIN"},
		},
		"A b NOERROR\nAAAA a NXDOMAIN\nAAAA b NOERROR": {{"a", "AAAA", "NXDOMAIN"}, {"b", "A AAAA", "NOERROR"}},
		"none":       nil,
		"unreadable": {{Name: "unreadable"}},
	} {
		gomega.NewWithT(t).Expect(queriesOf(&results.Case{Observed: results.Facts{"queries": fact}})).To(gomega.Equal(want))
	}
}

func TestAUsersOwnCaseShowsWhatItSawEvenWhenItPasses(t *testing.T) {
	run := referenceRun(t)
	run.Cases = slices.DeleteFunc(run.Cases, func(c results.Case) bool { return c.ID != "fsgroup/volume/empty-dir" })
	run.Cases[0].Labels, run.Cases[0].Claims = []string{"custom"}, nil
	requireLines(t, terminalText(t, run, false), "fsgroup/volume/empty-dir observed", "drwxrwsrwx 0 2000 .")
}
