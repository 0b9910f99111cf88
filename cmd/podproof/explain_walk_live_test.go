package main

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/walkmeter"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
)

// The kubelet gives each file's whole path to the kernel, so deep files cost it far more than they cost to make.
var deepDirectory = strings.Repeat("d/", 500)

const (
	firstFiles      = 3000
	longWalkSeconds = 60
	walkTimeout     = 10 * time.Minute
)

func (w ward) longWalk(t *testing.T) {
	if !ownership.ReportsProgress(w.Cluster.Node().Kubelet, ownership.Local) {
		t.Skip("this kubelet sends no event for a walk")
	}
	g, volume := gomega.NewWithT(t), w.volume(t, storage.Spec{Kind: storage.Local})
	_, metric := manualRoles(t)
	w.grant(t, metric)
	w.onDisk(t, volume, `mkdir -p "$1"`, deepDirectory)
	defer w.onDisk(t, volume, `cd "$1"; ls | xargs -r rm`, deepDirectory)
	w.deploy(t, "web", w.pod(t, "", volume.Source).Spec)
	w.current(t, "web")

	stuck, earlier := w.getStuck(t, volume)
	overview := w.run(t, g, "-A", "--verbose")
	t.Log("\n" + overview)
	g.Expect(earlier).To(gomega.ContainElement(explain.CannotTell), "before the kubelet's event")
	data := stuck.Volumes[0]
	g.Expect(data.Action).To(gomega.Equal(ownership.Walk))
	g.Expect(data.Evidence).To(gomega.ConsistOf(gomega.ContainSubstring("VolumePermissionChangeInProgress"), gomega.MatchRegexp(`\d finished walks? in`)))
	g.Expect(overview).To(gomega.ContainSubstring("error: slow-walk: deployment/web"))
	g.Expect(overview).To(gomega.MatchRegexp(`deployment/web +2000 +data +walk +local +pod web-\S+: fsGroup`))

	// Once the walk is over, the change that explain gave must spare the next pod one.
	g.Eventually(w.ready, walkTimeout, time.Second).WithArguments(t, "web").Should(gomega.BeTrue())
	before := w.localWalks(t)
	w.fix(t, "web", finding.SlowWalk)
	g.Expect(w.localWalks(t)).To(gomega.Equal(before))
	healed := w.answer(t, g, "deploy/web").Pods[0]
	g.Expect(healed.Diagnoses).To(gomega.BeEmpty())
	g.Expect(healed.Volumes[0].Action).To(gomega.Equal(ownership.WalkUnlessRootMatches))
}

// getStuck adds files and restarts web until explain finds its pod in a walk. Each walk that was too short sizes the next.
// It returns that answer, and the verdicts before it.
func (w ward) getStuck(t *testing.T, volume *storage.Volume) (stuck explain.Pod, earlier []explain.Verdict) {
	g := gomega.NewWithT(t)
	walking := func(d explain.Diagnosis) bool {
		earlier = append(earlier, d.Verdict)
		return d.Verdict == explain.FSGroup && strings.HasPrefix(d.Detail, "The kubelet is walking volume data")
	}
	for made, files := 0, firstFiles; ; {
		w.onDisk(t, volume, `cd "$1"; seq "$2" "$3" | xargs touch`, deepDirectory, strconv.Itoa(made+1), strconv.Itoa(files))
		before, found := w.localWalks(t), false
		w.restart(t, "web")
		g.Eventually(func() bool {
			stuck = w.answer(t, g, "deploy/web").Pods[0]
			found = slices.ContainsFunc(stuck.Diagnoses, walking)
			return found || w.ready(t, "web")
		}, walkTimeout, 2*time.Second).Should(gomega.BeTrue())
		if found {
			t.Logf("the pod is stuck on %d files", files)
			return stuck, earlier
		}
		took := w.localWalks(t).Seconds - before.Seconds
		t.Logf("%d files took %.1f s", files, took)
		g.Expect(took).To(gomega.And(gomega.BeNumerically(">", 0), gomega.BeNumerically("<", 45)), "explain must not miss a walk that is clearly over 30 s")
		made, files = files, int(float64(files)*longWalkSeconds/took)
	}
}

func (w ward) localWalks(t *testing.T) walkmeter.Reading {
	readings, err := walkmeter.Read(t.Context(), w.Cluster.API, w.Cluster.Node().Name)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return readings["kubernetes.io/local-volume"]
}
