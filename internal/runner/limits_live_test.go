package runner

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/dns"
	"github.com/podproof/podproof/suites/fsgroup"
)

// census is a suite whose pods are counted while it runs.
type census struct {
	cases.Suite
	// peak counts sandboxes too. driversAtStart is how many driver pods an earlier suite left.
	peak, driversAtStart int
}

func (c *census) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) error {
	env.Cluster.FitInotifyLimit(cluster.UsualInotifyInstances)
	list := func() []corev1.Pod {
		pods, err := env.Cluster.API.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: cluster.RunLabel})
		if err != nil {
			return nil
		}
		return pods.Items
	}
	for _, pod := range list() {
		if strings.HasPrefix(pod.Name, "csi-") {
			c.driversAtStart++
		}
	}
	var counting sync.WaitGroup
	defer counting.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	counting.Go(func() {
		for tick := time.Tick(300 * time.Millisecond); running.Err() == nil; <-tick {
			containers := 0
			for _, pod := range list() {
				containers += len(pod.Spec.Containers) + 1
			}
			c.peak = max(c.peak, containers)
		}
	})
	return c.Suite.Run(ctx, env, ids, report)
}

// The selection needs all thirteen of the catalogue's native drivers, and holds the cases that stock parts once failed.
func TestLiveRunFitsTheUsualLimitsOnStockParts(t *testing.T) {
	if os.Getenv("PODPROOF_LIVE") == "" {
		t.Skip("set PODPROOF_LIVE=1 to create a kind cluster")
	}
	const asRoot, onNode = "fsgroup/volume/empty-dir-memory/as-root", "dns/policy/default/resolv-conf"
	g, volumes, names := gomega.NewWithT(t), &census{Suite: fsgroup.New()}, &census{Suite: dns.New()}
	plan, err := suites.Select([]cases.Suite{volumes, names}, results.Selection{Focus: []string{
		"fsgroup/policy/*/fs-type/rwo", "fsgroup/policy-change/*", "fsgroup/mount-group/*", asRoot, "dns/claim/nslookup/no-upstream", "dns/policy/*",
	}})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	options, err := DefaultOptions()
	g.Expect(err).NotTo(gomega.HaveOccurred())
	options.OutDir, options.Progress = t.TempDir(), func(message string) { t.Log(message) }

	run, err := Run(t.Context(), options, plan, func(*suites.Execution) {})

	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, c := range run.Cases {
		g.Expect(c.Verdict).To(gomega.Equal(results.Pass), "%s: %s\n%s", c.ID, c.Reason, strings.Join(c.Events, "\n"))
	}
	t.Logf("the most containers at once: %d for fsGroup, %d for DNS", volumes.peak, names.peak)
	// An idle node and its host take about 60 of the usual 128 inotify instances.
	g.Expect([]int{volumes.peak, names.peak}).To(gomega.HaveEach(gomega.And(gomega.BeNumerically(">", 0), gomega.BeNumerically("<=", 48))))
	g.Expect(names.driversAtStart).To(gomega.BeZero())
	g.Expect(run.Environment.Images).NotTo(gomega.HaveKey("musl"))
	g.Expect(run.Environment.CoreDNS).To(gomega.MatchRegexp(`^v1\.\d+\.\d+$`))
	observes := func(id, fact, value string) {
		g.Expect(run.Cases).To(gomega.ContainElement(gomega.And(gomega.HaveField("ID", id), gomega.HaveField("Observed", gomega.HaveKeyWithValue(fact, value)))))
	}
	observes(asRoot, "groups of the process", "0 10 2000")
	if run.Environment.ImagePath == string(testbed.ImagesLocal) {
		observes(onNode, "options", "edns0 ndots:0 trust-ad")
		g.Expect(run.Environment.CoreDNS).To(gomega.Equal("v1.12.1"))
		g.Expect(run.Environment.Nodes[0].Runtime).To(gomega.HavePrefix("containerd://2."))
	}
}
