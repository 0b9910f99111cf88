package report

import (
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

func TestSeveralDriversGetARowEach(t *testing.T) {
	g := gomega.NewWithT(t)
	runOn := func(driver results.Driver, verdict results.Verdict, emulated bool) *results.Run {
		return &results.Run{
			Driver: &driver, Environment: results.Environment{Kubernetes: "v1.34.3"},
			Cases: []results.Case{{ID: "fsgroup/class/read-only", Labels: []string{results.LabelClass}, Verdict: verdict, Emulated: emulated}},
		}
	}
	csi := runOn(results.Driver{Name: "a.example", Class: "fast", Version: "v2", FSGroupPolicy: "File"}, results.Fail, true)
	plain := runOn(results.Driver{Name: "b.example/path", Class: "slow", NotCSI: true}, results.Pass, false)

	g.Expect(newMatrix([]*results.Run{csi}).Drivers().Empty()).To(gomega.BeTrue())
	g.Expect(lists.Map(newMatrix([]*results.Run{csi, plain}).Drivers().Rows, markdownRow)).To(gomega.ConsistOf(
		"| a.example | fast | v2 | File | not shown | 1 fail | none | - | v1.34.3, emulated |",
		"| b.example/path | slow | not recorded | not CSI | not shown | 1 pass | none | - | v1.34.3 |",
	))
}
