package report

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

const unchanged, groupGiven = "root: untouched; contents: untouched", "root: group changed; contents: group changed, mode widened"

// driverRun has the policy case and one like it, whose last mounts should do what want says, and do what got says.
func driverRun(want, got string) *results.Run {
	run := versionRun("v1.34.3", "accepted", 0.02)
	run.Driver = &results.Driver{
		Name: "disk.test", Class: "fast", FSGroupPolicy: "File", Version: "v1.2", Images: []results.Image{{Reference: "disk:v1.2", Digest: "sha256:ab"}},
	}
	run.Cases = lists.Map([]string{results.PolicyCase, "fsgroup/class/hand-made"}, func(id string) results.Case {
		key := facts.PolicyLook.Key(facts.VolumeChange)
		c := results.Case{
			ID: id, Labels: []string{results.LabelClass}, Expected: results.Facts{key: want}, Observed: results.Facts{key: got},
			Details: results.Facts{facts.DetailFileSystem: "ext4"},
		}
		c.Verdict, _ = c.VerdictOfFacts()
		return c
	})
	return run
}

func TestTheStatementSaysWhatWasTested(t *testing.T) {
	requireLines(t, rendered(t, Formats["statement"], driverRun(groupGiven, groupGiven)), "## Driver disk.test, class fast",
		"| Verdict | PASSED. 2 cases in 0s: 2 pass. It does what it declares in the 2 cases that ran. |",
		"| fsGroup | It works: the kubelet gives the pod's group to the volume. |",
		"| Cost of a file | 20 µs on local, from 1 walk of up to 1,000 files |", "| Hazards | none in the cases that ran |",
		"| Version | v1.2 |", "| Images | disk:v1.2 (sha256:ab) |", "| File system | ext4 |", "| Mount options | not recorded |",
		"| Tested on | Kubernetes v1.34.3, images built locally (the lab) |")
	gomega.NewWithT(t).Expect(Formats["statement"](io.Discard, mixedRun())).To(gomega.MatchError(ErrNoDriver))
}

func TestTheBadgeIsGreenOnlyForADriverWithNothingToLookInto(t *testing.T) {
	const green, amber, red = "#1a7f37", "#8a5d00", "#b3121f"
	with := func(change func(*results.Run)) *results.Run {
		run := driverRun(groupGiven, groupGiven)
		change(run)
		return run
	}
	for want, run := range map[[2]string]*results.Run{
		{green, "passed, fsGroup works"}:                driverRun(groupGiven, groupGiven),
		{green, "passed, fsGroup is delegated"}:         with(func(r *results.Run) { r.Driver.Declared = []string{results.DeclaresMountGroup} }),
		{amber, "passed, fsGroup is ignored, 1 hazard"}: driverRun(unchanged, unchanged),
		{amber, "passed, fsGroup not shown"}:            with(func(r *results.Run) { r.Cases = r.Cases[1:] }),
		{amber, "passed, fsGroup works"}: with(func(r *results.Run) {
			c, key := &r.Cases[0], facts.PolicyLook.Key(facts.VendorWrite)
			c.Expected[key], c.Observed[key], c.Undocumented, c.Verdict = "allowed", "Illegal seek", []string{key}, results.Differs
		}),
		{red, "failed, fsGroup is faulty"}:  driverRun(unchanged, groupGiven),
		{red, "interrupted, fsGroup works"}: with(func(r *results.Run) { r.Interrupted = true }),
	} {
		b := matrixOf(run).badge()
		gomega.NewWithT(t).Expect([2]string{b.Colour, b.Text}).To(gomega.Equal(want))
	}
}

func TestHazardsAreInEveryFormat(t *testing.T) {
	for name, render := range Formats {
		if name != "badge" {
			gomega.NewWithT(t).Expect(rendered(t, render, driverRun(unchanged, unchanged))).To(gomega.ContainSubstring("fsgroup-ignored"), name)
		}
	}
}

func TestCasesWithOneCauseAreOneFailure(t *testing.T) {
	run := driverRun(unchanged, groupGiven)
	run.Cases[1].Rule, run.Driver.FSGroupPolicy, run.Driver.NotCSI = "another", "", true
	g, m := gomega.NewWithT(t), matrixOf(run)
	g.Expect(m.Failures()).To(gomega.HaveExactElements(gomega.HaveField("Body", gomega.MatchRegexp(`(?s)! +pod 3: change.*likely: The driver applies`))))
	text := terminalText(t, run, false)
	requireLines(t, text, "FAIL fsgroup/class/policy, fsgroup/class/hand-made", "Version: v1.2", "Where these differ",
		"2 fail: fsgroup/class/policy, fsgroup/class/hand-made", `storageClass: "fast"`, "mountGroup: true")
	g.Expect(text).NotTo(gomega.ContainSubstring("CSIDriver"))
}

func TestADiffNamesTheDriverThatItTested(t *testing.T) {
	before := driverRun(groupGiven, groupGiven)
	before.Driver.Version, before.Driver.Images = "", nil
	requireLines(t, changesText(t, before, driverRun(groupGiven, groupGiven), 0), "v1.34.3 -> v1.34.3",
		"Before: Driver disk.test, class fast", "Version: not recorded", "After: Driver disk.test, class fast", "Images: disk:v1.2 (sha256:ab)", "No change.")
}

func TestARunOnADriverSavesItsStatement(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	g.Expect(Save(dir, mixedRun())).To(gomega.Succeed())
	g.Expect(os.ReadDir(dir)).To(gomega.HaveLen(2))
	for range 2 {
		g.Expect(Save(dir, driverRun(groupGiven, groupGiven))).To(gomega.Succeed())
	}
	g.Expect(os.ReadDir(dir)).To(gomega.HaveLen(len(Saved())))
	g.Expect(os.WriteFile(filepath.Join(dir, badgeFile), []byte("<svg/>"), 0o644)).To(gomega.Succeed())
	g.Expect(CheckOwn(dir)).To(gomega.MatchError(gomega.ContainSubstring("badge.svg is not podproof's")))
}
