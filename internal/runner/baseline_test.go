package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/report/runs"
)

func TestABaselineRaisesTheStatusAndNeverLowersIt(t *testing.T) {
	const reference = "../../results/testdata/released/1.34"
	changed := func(r *results.Run) { r.Cases[0].Observed = results.Facts{"root": "0:0 0700"} }
	for name, test := range map[string]struct {
		edit      func(*results.Run)
		threshold float64
		want      results.Status
		says      string
	}{
		"same":               {func(*results.Run) {}, 2, results.Passed, "No change."},
		"changed":            {changed, 0, results.Failed, "0:0 0700"},
		"same, but broken":   {func(r *results.Run) { r.TeardownFailed = true }, 0, results.Broken, "itself did not pass"},
		"changed and broken": {func(r *results.Run) { changed(r); r.TeardownFailed = true }, 0, results.Broken, "1 case changed"},
		"a case is gone":     {func(r *results.Run) { r.Cases = r.Cases[1:] }, 0, results.Failed, "1 case missing"},
		"its own filter":     {func(r *results.Run) { r.Cases, r.Selection.Focus = r.Cases[:1], []string{r.Cases[0].ID} }, 0, results.Passed, "No change."},
		"no timing to check": {func(r *results.Run) { r.Timings = nil }, 2, results.Unchecked, "NOT CHECKED"},
	} {
		t.Run(name, func(t *testing.T) {
			g, out := gomega.NewWithT(t), t.TempDir()
			gate, err := ReadBaseline(reference, test.threshold)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			all, err := runs.Read(reference)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			run := all[0]
			test.edit(run)
			run.Baseline = gate.compare(run)
			g.Expect(results.Judge(run).Status).To(gomega.Equal(test.want))
			var printed strings.Builder
			g.Expect(gate.Show(&printed, false, out)).To(gomega.Succeed())
			g.Expect(printed.String()).To(gomega.ContainSubstring(test.says))
			g.Expect(os.ReadFile(filepath.Join(out, report.BaselineFile))).To(gomega.ContainSubstring(test.says))
			g.Expect(report.Save(out, run)).To(gomega.Succeed())
			g.Expect(report.CheckOwn(out)).To(gomega.Succeed(), "podproof knows its own reports")
		})
	}
}
