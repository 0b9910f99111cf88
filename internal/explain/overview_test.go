package explain_test

import (
	"slices"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/report/runs"
)

const allClear = "0 workloads exposed"

var exposedOnly = explain.Options{ExposedOnly: true}

func overview(t *testing.T, answer explain.Answer) string { return textOf(t, answer, true) }

func TestAnAllClearNeedsTheRightToListEverything(t *testing.T) {
	g, server := gomega.NewWithT(t), apiWith(t, deployment("plain", mounting))
	g.Expect(overview(t, server.explain(t, exposedOnly, ""))).To(gomega.HavePrefix(allClear))
	server.forbidden = []string{"CronJob"}
	answer := server.explain(t, exposedOnly, "")
	g.Expect(answer.Incomplete).To(gomega.BeTrue())
	g.Expect(overview(t, answer)).To(gomega.MatchRegexp(`(?s)^Cannot tell.*note: the account may not read cronjobs`))

	server = apiWith(t, deployment("web", usual))
	server.forbidden = []string{"CronJob"}
	g.Expect(overview(t, server.explain(t, exposedOnly, ""))).To(gomega.ContainSubstring("1 workload exposed to a walk for fsGroup. There may be more"))
}

func TestTheOverviewDropsNoWarning(t *testing.T) {
	denied := `phase: Running, containerStatuses: [{name: app, state: {terminated: {exitCode: 1, message: "/data: permission denied"}}}]`
	for want, document := range map[string]string{
		"statefulset/db in shop: standard input:4: fsGroup has no": object("apps/v1", "StatefulSet", in("db"), "spec: {template: {spec: {}}}") + "\n---\n" +
			pod(in("db-0")+ownedBy("StatefulSet", "db"), "containers: [{securityContext: {fsGroup: 1}}]", ""),
		"deployment/web in shop: Init container fix runs chown":       deployment("web", "initContainers: [{name: fix, command: [chown, -R, '1', /d]}]"),
		"deployment/web in shop: volume data: The API server refuses": with("secret: {defaultMode: 644}"),
		"pod/web in shop: pod web: not started (permission-denied)":   pod(in("web"), mounting+", "+onClaim, denied),
	} {
		t.Run(want, func(t *testing.T) {
			g, answer := gomega.NewWithT(t), fromFiles(t, exposedOnly, document)
			g.Expect(answer.Pods).To(gomega.BeEmpty())
			g.Expect(answer.Warnings).To(gomega.ConsistOf(gomega.HavePrefix(want)))
			g.Expect(overview(t, answer)).To(gomega.And(gomega.ContainSubstring("warning: "+want), gomega.Not(gomega.ContainSubstring(allClear))))
		})
	}
}

func TestAnOwnerHidesNothingThatIsExposed(t *testing.T) {
	harmless := object("apps/v1", "StatefulSet", in("db"), "spec: {template: {spec: {"+grouped+"}}}")
	for name, c := range map[string]struct {
		want      []string
		documents []string
	}{
		"an operator's":    {[]string{"web"}, []string{deployment("operator", mounting), workload("StatefulSet", ownedBy("Deployment", "operator"), "")}},
		"owners in a ring": {[]string{"web"}, []string{workload("Deployment", ownedBy("ReplicaSet", "web"), ""), workload("ReplicaSet", ownedBy("Deployment", "web"), "")}},
		"an added volume":  {[]string{"db-0"}, []string{harmless, pod(in("db-0")+ownedBy("StatefulSet", "db"), usual, "phase: Running")}},
		"it has ended":     {nil, []string{harmless, pod(in("db-0")+ownedBy("StatefulSet", "db"), usual, "phase: Succeeded")}},
	} {
		t.Run(name, func(t *testing.T) {
			var names []string
			for _, p := range apiWith(t, append(c.documents, bound, csiPV(rwx, ""), fileDriver)...).explain(t, exposedOnly, "").Pods {
				names = append(names, p.Name)
			}
			gomega.NewWithT(t).Expect(names).To(gomega.Equal(c.want))
		})
	}
}

func TestExtrapolatingTakesThreeRungs(t *testing.T) {
	g := gomega.NewWithT(t)
	// ladder is a reference run, cut down in memory to the rungs of up to that many files.
	ladder := func(most int) []results.WalkCost {
		measured, err := runs.Read("../../results/testdata/released/1.34/results.json")
		g.Expect(err).NotTo(gomega.HaveOccurred())
		measured[0].Timings = slices.DeleteFunc(measured[0].Timings, func(t results.Timing) bool { return t.Files > most })
		return report.WalkCosts(measured...)
	}
	estimates, notes := explain.Estimates(ladder(100_000), 5_000_000)
	g.Expect(estimates).To(gomega.ContainElement(gomega.HaveField("Series", "local")))
	g.Expect(notes).NotTo(gomega.ContainElement(gomega.ContainSubstring("from local on")))
	estimates, notes = explain.Estimates(ladder(10_000), 5_000_000)
	g.Expect(estimates).To(gomega.BeEmpty())
	g.Expect(notes).To(gomega.ContainElement(gomega.MatchRegexp("^no estimate from local on .*: it has 2 rungs")))
	estimates, _ = explain.Estimates(ladder(10_000), 10_000)
	g.Expect(estimates).To(gomega.ContainElement(gomega.HaveField("Series", "local")), "a measured size needs no extrapolation")
}
