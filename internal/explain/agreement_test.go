package explain_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/objects"
	"github.com/podproof/podproof/internal/report/runs"
	"github.com/podproof/podproof/suites/fsgroup"
)

// explain gets the objects that each case creates, and is held against what real pods saw in the reference runs.
// The runs' expectations play no part.
func TestPredictionsAgreeWithEveryRecordedObservation(t *testing.T) {
	g, suite := gomega.NewWithT(t), fsgroup.New()
	paths, err := filepath.Glob("../../results/reference/1.*/results.json")
	g.Expect(paths, err).NotTo(gomega.BeEmpty())
	var recorded []*results.Run
	for _, path := range paths {
		read, err := runs.Read(path)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		recorded = append(recorded, read...)
	}
	held, ran := 0, 0
	for _, info := range suite.Cases() {
		t.Run(info.ID, func(t *testing.T) {
			ran++
			g := gomega.NewWithT(t)
			written, err := recipe.Of(t.Context(), suite, info.ID, recipe.Options{})
			g.Expect(err).NotTo(gomega.HaveOccurred())
			observations := 0
			for _, run := range recorded {
				at := slices.IndexFunc(run.Cases, func(c results.Case) bool { return c.ID == info.ID && len(c.Observed) > 0 })
				// A pod that the runtime refuses has seen no volume.
				if at >= 0 && run.Cases[at].Rule != ownership.UserNamespaceNoNFS.Name {
					observations++
					agree(t, written.Starts, &run.Cases[at], version.MustParseGeneric(run.Environment.Kubernetes))
				}
			}
			if observations == 0 {
				t.Skip("no reference run has seen this case's volume")
			}
			held++
		})
	}
	// New cases are few. If most are skipped, the ids or the reading of the runs have changed.
	if ran == len(suite.Cases()) {
		g.Expect(held).To(gomega.BeNumerically(">", ran/2), "cases that a reference run holds")
	}
}

// decidingRules are those of which explain names exactly one for a volume.
var decidingRules = []rules.Rule{
	ownership.NoFSGroup, ownership.UnmanagedVolume, ownership.EmptyDirWalked, ownership.ContentWalked, ownership.LocalWalked,
	ownership.LocalInUse, ownership.ReadOnlySource, ownership.MountGroup, ownership.MountGroupAnyway, ownership.PolicyNone, ownership.PolicyFile,
	ownership.PolicyNoFSType, ownership.PolicyInline, ownership.PolicyRWO, ownership.PolicyRWOP, ownership.PolicyShared,
}

func agree(t *testing.T, starts []recipe.Start, record *results.Case, kubelet *version.Version) {
	t.Helper()
	g := gomega.NewWithT(t)
	var met []rules.Rule
	refutable := false
	for _, start := range starts {
		where := fmt.Sprintf("%s on %s", start.Facts, kubelet)
		options := explain.Options{Kubelet: kubelet, MountGroup: mountGroupDrivers(start)}
		target := objects.Target{Kind: objects.Pod, Name: start.Pod.Name}
		v := volumeOf(newAPI(t, inCluster(start)...).explain(t, options, start.Pod.Namespace, target), start)
		seen := observationOf(record, start)
		g.Expect(seen.contradicts(v)).To(gomega.BeEmpty(), "%s: explain says %s", where, brief(v))
		met = append(met, v.Rule)
		refutable = refutable || slices.ContainsFunc(rivals, func(rival explain.Volume) bool { return seen.contradicts(rival) != "" })

		// The manifests alone may leave explain unable to tell, but never mislead it.
		manifests, err := recipe.Manifest(append(slices.Clip(start.Objects), start.Pod)...)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		switch alone := volumeOf(fromFiles(t, options, string(manifests)), start); {
		case alone.Action == ownership.Unknown:
			g.Expect(alone.Missing).NotTo(gomega.BeEmpty(), where)
		case v.Rule == ownership.LocalInUse:
			// A manifest does not say which pod runs.
			g.Expect(alone.Assumptions).To(gomega.ContainElement(gomega.HavePrefix("No other pod")), where)
		default:
			g.Expect(alone.Action).To(gomega.Equal(v.Action), where)
		}
	}
	if rule := rules.Named(record.Rule, ownership.Rules()); slices.Contains(decidingRules, rule) {
		g.Expect(met).To(gomega.ContainElement(rule))
	}
	g.Expect(refutable).To(gomega.BeTrue(), "the observation would agree with any answer")
}

func volumeOf(answer explain.Answer, start recipe.Start) explain.Volume {
	pod := answer.Pods[slices.IndexFunc(answer.Pods, func(p explain.Pod) bool { return p.Name == start.Pod.Name })]
	return pod.Volumes[slices.IndexFunc(pod.Volumes, func(v explain.Volume) bool { return v.Name == start.Volume })]
}

// rivals are fixed answers. Each case must refute one, or its agreement would prove nothing.
var rivals = []explain.Volume{
	{Action: ownership.None},
	{Action: ownership.Walk, Modes: &explain.Modes{Group: new(int64(2000)), FilesGain: 0o660, DirectoriesGain: 0o2770}},
}
