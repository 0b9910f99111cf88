package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/suites"
)

func podproof(t *testing.T, all catalogue, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	code = execute(t.Context(), all, args, &out, &errs)
	return code, out.String(), errs.String()
}

func TestBadInputExitsWith2AndCreatesNothing(t *testing.T) {
	taken := t.TempDir()
	earlier := filepath.Join(taken, "results.json")
	if err := os.WriteFile(earlier, []byte("earlier"), 0o644); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"unknown command":                   {"walk"},
		"unknown flag":                      {"run", "--fokus", "x"},
		"one of auto, registry, local":      {"run", "--images", "remote"},
		"one of 1.29, 1.30, 1.31":           {"run", "--k8s", "1.2"},
		"the roles are node, shell":         {"run", "--image", "nfs=x"},
		"shell=REFERENCE":                   {"run", "--image", "shell"},
		"none of the others can be":         {"run", "--reuse", "x", "--k8s", "1.31"},
		"give one of them":                  {"run", "--k8s", "1.31", "--k8s-binaries", "bin"},
		"needs --images local":              {"run", "--images", "registry", "--k8s-binaries", "bin"},
		"name a file in place of -":         {"run", "--k8s", "1.31,1.32", "--driver", "-"},
		"name a file, single-node or multi": {"run", "--kind-config", "two-nodes"},
		"--kind-config: ":                   {"run", "--kind-config", earlier, "--dry-run"},
		"needs --baseline":                  {"run", "--timing-threshold", "2"},
		"--baseline: ":                      {"run", "--baseline", earlier},
		"given twice":                       {"run", "--image", "shell=a", "--image", "shell=b"},
		"no selected case matches":          {"run", "--focus", "nothing/*"},
		"there is no suite":                 {"list", "--suite", "storage"},
		"no-such-fault":                     {"run", "--lab-fault", "no-such-fault"},
		`no cluster "../x"; it has: none`:   {"run", "--reuse", "../x"},
		`no cluster "kind"; it has: none`:   {"cleanup", "kind"},
		"holds the results of another run":  {"run", "--out", taken},
		"name another with --out":           {"run", "--out", filepath.Join(earlier, "below")},
	} {
		t.Run(want, func(t *testing.T) {
			g, work := gomega.NewWithT(t), t.TempDir()
			t.Chdir(work)
			t.Setenv("PODPROOF_CACHE", filepath.Join(work, "cache"))
			t.Setenv("PODPROOF_IMAGES", "local")
			code, stdout, stderr := podproof(t, suites.All, args...)
			g.Expect(stderr).To(gomega.ContainSubstring(want))
			g.Expect(code).To(gomega.Equal(2))
			g.Expect(stdout).To(gomega.BeEmpty())
			g.Expect(filepath.Glob("results/runs/*")).To(gomega.BeEmpty())
			g.Expect("cache").NotTo(gomega.BeAnExistingFile())
			g.Expect(os.ReadFile(earlier)).To(gomega.BeEquivalentTo("earlier"))
		})
	}
}

func TestTheEnvironmentSetsTheImagePathUnlessAFlagDoes(t *testing.T) {
	g := gomega.NewWithT(t)
	t.Setenv("PODPROOF_IMAGES", "local")
	_, stdout, _ := podproof(t, suites.All, "images", "--resolve-path")
	g.Expect(stdout).To(gomega.Equal("local\n"))
	_, stdout, _ = podproof(t, suites.All, "images", "--resolve-path", "--images", "registry")
	g.Expect(stdout).To(gomega.Equal("registry\n"))
	t.Setenv("PODPROOF_IMAGES", "lab")
	code, _, stderr := podproof(t, suites.All, "images")
	g.Expect(code).To(gomega.Equal(2))
	g.Expect(stderr).To(gomega.ContainSubstring(`PODPROOF_IMAGES is "lab"`))
}

func TestListPrintsAnArrayOfCases(t *testing.T) {
	g := gomega.NewWithT(t)
	code, stdout, _ := podproof(t, suites.All, "list", "-o", "json", "--focus", "fsgroup/volume/empty-dir")
	g.Expect(code).To(gomega.Equal(0))
	var listed []cases.Info
	g.Expect(json.Unmarshal([]byte(stdout), &listed)).To(gomega.Succeed())
	g.Expect(listed).To(gomega.ConsistOf(gomega.HaveField("ID", "fsgroup/volume/empty-dir")))
}
