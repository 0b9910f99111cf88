// Package results holds recorded runs. Every later version must read those in testdata/released whole.
package results

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

func storedRuns(t *testing.T) (paths []string) {
	t.Helper()
	for _, folder := range []string{"reference", "release-candidate", "rehearsal", "csi-driver-nfs", "drivers", "testdata/released"} {
		found, err := filepath.Glob(folder + "/*/results.json")
		if err != nil || len(found) == 0 {
			t.Fatalf("found no run in %s (%v)", folder, err)
		}
		paths = append(paths, found...)
	}
	return paths
}

func TestStoredRunsAreWholeAndConsistent(t *testing.T) {
	for _, path := range storedRuns(t) {
		t.Run(path, func(t *testing.T) {
			g := gomega.NewWithT(t)
			text, err := os.ReadFile(path)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			g.Expect(string(text)).NotTo(gomega.MatchRegexp(`/(root|home|Users|work)/|\.tar\b`), "a local path")

			var run results.Run
			decoder := json.NewDecoder(strings.NewReader(string(text)))
			decoder.DisallowUnknownFields()
			g.Expect(decoder.Decode(&run)).To(gomega.Succeed())
			g.Expect(run.Interrupted).To(gomega.BeFalse())
			g.Expect(run.Complete).To(gomega.Equal(run.Count(results.NotRun)+run.Count(results.Error) == 0))
			for _, record := range run.Cases {
				if record.Verdict == results.Pass {
					g.Expect(record.Expected).NotTo(gomega.BeEmpty(), record.ID)
					g.Expect(results.Compare(record.Expected, record.Observed)).To(gomega.BeEmpty(), record.ID)
					continue
				}
				if run.Driver != nil && record.WentWrong() {
					page, err := os.ReadFile("drivers/README.md")
					_, causes, _ := strings.Cut(string(page), "## Why a case did not pass")
					g.Expect(causes, err).To(gomega.ContainSubstring("`%s`", strings.TrimPrefix(record.ID, "fsgroup/class/")), "the page gives its cause")
					continue
				}
				g.Expect(record.Verdict).To(gomega.BeElementOf(results.NotRun, results.NotApplicable), record.ID)
				g.Expect(record.Reason).NotTo(gomega.BeEmpty(), record.ID)
				g.Expect(record.Claims).To(gomega.BeEmpty(), "%s leaves a claim unproved", record.ID)
			}
		})
	}
}
