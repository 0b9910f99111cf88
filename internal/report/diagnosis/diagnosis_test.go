package diagnosis

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

const (
	untouched = "root: untouched; contents: untouched"
	walked    = "root: group changed; contents: group changed, mode widened"
)

// mounted is a case whose last mount should have changed the volume as want says, and did as got says. more holds further facts, in pairs.
func mounted(id, rule, want, got string, more ...string) results.Case {
	look := facts.Look{Pod: 2}
	if id == "policy" {
		look = facts.PolicyLook
	}
	c := results.Case{
		ID: "fsgroup/class/" + id, Rule: rule, Labels: []string{results.LabelClass},
		Expected: results.Facts{look.Key(facts.VolumeChange): want}, Observed: results.Facts{look.Key(facts.VolumeChange): got},
	}
	for i := 0; i < len(more); i += 2 {
		c.Observed[look.Key(more[i])] = more[i+1]
	}
	c.Verdict, _ = c.VerdictOfFacts()
	return c
}

func runOf(cases ...results.Case) *results.Run {
	return &results.Run{Driver: &results.Driver{Name: "d.example", Class: "fast"}, Cases: cases}
}

func TestOneCauseTakesAllOfItsCases(t *testing.T) {
	g := gomega.NewWithT(t)
	newVolume := results.Case{
		ID: newVolumeCase, Labels: []string{results.LabelClass}, Verdict: results.Fail,
		Expected: results.Facts{"create a file": "allowed"}, Observed: results.Facts{"create a file": "denied"},
	}
	groups := Causes(runOf(
		mounted("policy", "csi-file", walked, "root: group changed, mode widened, opened to others; contents: group changed, mode widened"),
		newVolume,
		mounted("no-fs-group", "no-fs-group", untouched, "root: mode widened, opened to others, setgid removed; contents: untouched"),
		mounted("on-root-mismatch/root-matching", "root-matches", untouched, "root: mode widened, opened to others; contents: mode widened"),
		mounted("read-only", "read-only-source", untouched, untouched),
	))
	g.Expect(groups).To(gomega.HaveLen(1))
	g.Expect(groups[0].Cause).To(gomega.Equal("The driver changes the root at each publish, so OnRootMismatch walks every time."))
	g.Expect(groups[0].Cases).To(gomega.HaveLen(4))
}

func TestTheRemedyIsTheDriverFileThatFits(t *testing.T) {
	oneOwner := []string{"file data", "0:0 0777", "new file", "0:0 0777"}
	for file, c := range map[string]results.Case{
		"rootSquash: true":                        mounted("policy", "csi-file", walked, untouched, "file data", "999:1000 0600", "new file", "1001:1001 0644"),
		"serverOwnership: true":                   mounted("policy", "csi-file", walked, untouched, oneOwner...),
		"mountGroup: true":                        mounted("policy", "csi-none", untouched, walked),
		"mountGroup: true\nserverOwnership: true": mounted("policy", "csi-none", untouched, "root: group changed; contents: group changed", oneOwner...),
	} {
		gomega.NewWithT(t).Expect(Causes(runOf(c))[0].DriverFile).To(gomega.Equal("storageClass: \"fast\"\n" + file + "\n"))
	}
}

func TestADriverThatTakesTheGroupIsToldSoUnderThePolicyFileToo(t *testing.T) {
	for root, file := range map[string]string{"2000:2000 0755": "mountGroup: true\nserverOwnership: true\n", "2000:7 0755": "serverOwnership: true\n"} {
		c := mounted("policy", "csi-file", walked, untouched, "root", root, "file data", "2000:2000 0644", "new file", "2000:2000 0644")
		c.Expected[facts.PolicyLook.Key(facts.VolumeRoot)] = "2000:2000 2775"
		gomega.NewWithT(t).Expect(Causes(runOf(c))[0].DriverFile).To(gomega.Equal("storageClass: \"fast\"\n" + file))
	}
}

func TestAMountWithTheGroupIsOneCauseAndNoWalk(t *testing.T) {
	const remounted = "root: owner changed, group changed; contents: owner changed, group changed"
	g, oneOwner := gomega.NewWithT(t), []string{"file data", "2000:2000 0644", "new file", "2000:2000 0644"}
	run := runOf(mounted("policy", "csi-none", untouched, remounted, oneOwner...), mounted("read-only", "read-only-source", untouched, remounted))
	g.Expect(Causes(run)).To(gomega.HaveLen(1))
	g.Expect(Hazards(runOf(mounted("access-modes/rwx", "csi-file", walked, remounted)))).To(gomega.BeEmpty())
}

func TestAFileSystemThatCannotAppendIsNamed(t *testing.T) {
	c, key := mounted("policy", "csi-mount-group", untouched, untouched, facts.VendorWrite, "Illegal seek"), facts.PolicyLook.Key(facts.VendorWrite)
	c.Expected[key], c.Undocumented, c.Verdict = string(facts.Allowed), []string{key}, results.Differs
	gomega.NewWithT(t).Expect(Causes(runOf(c))).To(gomega.ConsistOf(gomega.HaveField("Cause", gomega.ContainSubstring("cannot append"))))
}

func TestFilesThatOnlyASecondNodeMissesPointToTopology(t *testing.T) {
	const lost = "root: untouched; contents: lost"
	moved := mounted("second-node/moved", "data-survives", walked, lost)
	for onOneNode, want := range map[string]string{untouched: "accessible_topology", lost: "NodeUnpublishVolume"} {
		groups := Causes(runOf(moved, mounted("no-fs-group", "no-fs-group", untouched, onOneNode)))
		gomega.NewWithT(t).Expect(groups).To(gomega.ConsistOf(gomega.HaveField("Remedy", gomega.ContainSubstring(want))))
	}
}

func TestAVolumeThatIsStagedOnceKeepsItsFirstGroup(t *testing.T) {
	const remounted = "root: group changed; contents: group changed"
	inUse, control := mounted("second-mount/in-use", "csi-mount-group", walked, untouched), mounted("no-fs-group", "no-fs-group", remounted, remounted)
	run := runOf(mounted("policy", "csi-mount-group", walked, walked, "new file", "0:2000 0774"), control, inUse)
	run.Driver.Declared = []string{results.DeclaresMountGroup, results.DeclaresServerOwnership}
	gomega.NewWithT(t).Expect(Causes(run)).To(gomega.ConsistOf(gomega.HaveField("Cause", gomega.ContainSubstring("first mounts the volume"))))
}

func TestWhatTheFileSaysAlreadyIsNotAdvised(t *testing.T) {
	g, run := gomega.NewWithT(t), runOf(mounted("policy", "csi-mount-group", walked, untouched))
	run.Driver.Declared = []string{results.DeclaresMountGroup}
	g.Expect(Causes(run)[0].Explanation).To(gomega.And(
		gomega.HaveField("Cause", gomega.ContainSubstring("does nothing with it")), gomega.HaveField("DriverFile", gomega.BeEmpty())))
	run.Cases[0].KnownFailure = "ticket 12"
	g.Expect(Causes(run)).To(gomega.BeEmpty())
}

func TestHazardsAreFoundInCasesThatPass(t *testing.T) {
	passing := func(id, rule, change string, more ...string) results.Case {
		return mounted(id, rule, change, change, more...)
	}
	for want, cases := range map[string][]results.Case{
		"": {
			passing("policy", "csi-file", walked, "root", "0:2000 2775"), passing("on-root-mismatch/root-matching", "root-matches", untouched),
			passing("access-modes/rwx", "csi-mount-group", walked),
		},
		"fsgroup-ignored root-world-writable":  {passing("policy", "csi-none", untouched, "root", "0:0 0777")},
		"fsgroup-ignored walk-changes-nothing": {passing("policy", "csi-file", untouched)},
		"on-root-mismatch-defeated":            {passing("on-root-mismatch/root-matching", "mount-permissions", "root: untouched; contents: mode widened")},
		"shared-volume-walked":                 {passing("access-modes/rwx", "csi-file", walked)},
	} {
		ids := lists.Map(Hazards(runOf(cases...)), func(h results.Hazard) string { return h.ID })
		gomega.NewWithT(t).Expect(strings.Join(ids, " ")).To(gomega.Equal(want))
	}
}

func TestACaseThatBrokeOffShowsNoHazard(t *testing.T) {
	c := mounted("policy", "csi-none", untouched, untouched)
	c.Verdict = results.Error
	gomega.NewWithT(t).Expect(Hazards(runOf(c))).To(gomega.BeEmpty())
}
