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
	noControlPlane := filepath.Join(t.TempDir(), "kind.yaml")
	if err := os.WriteFile(noControlPlane, []byte("{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: worker}]}"), 0o644); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		`label "disruptiv"; did you mean "disruptive"`: {"run", "--label-filter", "claims && !disruptiv"},
		`label "/nothing/"`:                            {"list", "--label-filter", "claims || /nothing/"},
		"does not parse":                               {"list", "--label-filter", "nfs) || (csi", "--label-filter", "csi"},
		"--baseline is empty":                          {"run", "--baseline", ""},
		"--k8s-binaries is empty":                      {"run", "--k8s-binaries="},
		"has no control plane":                         {"run", "--kind-config", noControlPlane},
		"cannot open the archive":                      {"run", "--image", "shell=./missing.tar"},
		"like 1000, 10k or 1e6":                        {"run", "--files", "1.5"},
		"unknown command":                              {"walk"},
		"unknown flag":                                 {"run", "--fokus", "x"},
		"one of auto, registry, local":                 {"run", "--images", "remote"},
		"one of 1.29, 1.30, 1.31":                      {"run", "--k8s", "1.2"},
		"the roles are node, shell":                    {"run", "--image", "nfs=x"},
		"shell=REFERENCE":                              {"run", "--image", "shell"},
		"none of the others can be":                    {"run", "--reuse", "x", "--k8s", "1.31"},
		"give one of them":                             {"run", "--k8s", "1.31", "--k8s-binaries", "bin"},
		"needs --images local":                         {"run", "--images", "registry", "--k8s-binaries", "bin"},
		"name a file in place of -":                    {"run", "--k8s", "1.31,1.32", "--driver", "-"},
		"name a file, single-node, multi":              {"run", "--kind-config", "two-nodes"},
		"--kind-config: ":                              {"run", "--kind-config", earlier, "--dry-run"},
		"needs --baseline":                             {"run", "--timing-threshold", "2"},
		"--baseline: ":                                 {"run", "--baseline", earlier},
		"given twice":                                  {"run", "--image", "shell=a", "--image", "shell=b"},
		"no selected case matches":                     {"run", "--focus", "nothing/*"},
		"there is no suite":                            {"list", "--suite", "storage"},
		"no-such-fault":                                {"run", "--lab-fault", "no-such-fault"},
		`no cluster "../x"; it has: none`:              {"run", "--reuse", "../x"},
		`no cluster "kind"; it has: none`:              {"cleanup", "kind"},
		"holds the results of another run":             {"run", "--out", taken},
		"name another with --out":                      {"run", "--out", filepath.Join(earlier, "below")},
	} {
		t.Run(want, func(t *testing.T) {
			g, work := gomega.NewWithT(t), t.TempDir()
			t.Chdir(work)
			t.Setenv("PODPROOF_CACHE", filepath.Join(work, "cache"))
			t.Setenv("PODPROOF_IMAGES", "local")
			code, stdout, stderr := podproof(t, suites.All, args...)
			g.Expect(stderr).To(gomega.ContainSubstring(want))
			if args[0] == "run" {
				dryCode, _, dryErrors := podproof(t, suites.All, append(args, "--dry-run")...)
				g.Expect(dryErrors).To(gomega.ContainSubstring(want), "a dry run refuses the same")
				g.Expect(dryCode).To(gomega.Equal(2))
			}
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
	_, stdout, _ = podproof(t, suites.All, "images", "--resolve-path", "--images", "auto", "--registry", "mirror.example")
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

func TestOutOverwritesNoFileOfAnothers(t *testing.T) {
	t.Setenv("PODPROOF_IMAGES", "local")
	for _, name := range []string{"junit.xml", "report.html", "baseline.md", "logs/ginkgo.log"} {
		for _, versions := range []string{"1.34", "1.33,1.34"} {
			g, out := gomega.NewWithT(t), t.TempDir()
			file := filepath.Join(out, name)
			if name == "logs/ginkgo.log" && versions != "1.34" {
				file = filepath.Join(out, "1.34", name)
			}
			g.Expect(os.MkdirAll(filepath.Dir(file), 0o755)).To(gomega.Succeed())
			g.Expect(os.WriteFile(file, []byte("<testsuites>"), 0o644)).To(gomega.Succeed())
			code, _, stderr := podproof(t, suites.All, "run", "--out", out, "--k8s", versions)
			g.Expect(stderr).To(gomega.And(gomega.ContainSubstring(file), gomega.ContainSubstring("would be overwritten")))
			g.Expect(code).To(gomega.Equal(2))
			g.Expect(os.ReadFile(file)).To(gomega.BeEquivalentTo("<testsuites>"))
		}
	}
}

func TestFlagsAreReadAsPeopleWriteThem(t *testing.T) {
	for _, alike := range [][2]string{
		{"--version", "version"},
		{"list --suite scale --files 1e3,10k --files 1M", "list --suite scale --files 1000,10000,1000000"},
		{"list --label-filter nfs||disruptive --label-filter !claims", "list --label-filter (NFS||/^disr/)&&!claims"},
		{"list --storage-class c --label-filter !nfs,nfs", "list --storage-class c"},
		{"images --k8s v1.31", "images --k8s 1.31"},
		{"show fsgroup/volume/local --k8s v1.31", "show fsgroup/volume/local --k8s 1.31"},
	} {
		g := gomega.NewWithT(t)
		code, got, stderr := podproof(t, suites.All, strings.Fields(alike[0])...)
		_, want, _ := podproof(t, suites.All, strings.Fields(alike[1])...)
		g.Expect(code).To(gomega.BeZero(), stderr)
		g.Expect(got).To(gomega.And(gomega.Not(gomega.BeEmpty()), gomega.Equal(want)), alike[0])
	}
}

func TestEachFlagOfRunIsListedUnderATask(t *testing.T) {
	g := gomega.NewWithT(t)
	_, help, _ := podproof(t, suites.All, "run", "--help")
	_, others, _ := strings.Cut(help, "Other flags:\n")
	g.Expect(others).To(gomega.MatchRegexp(`^ +-h, --help[^\n]*\n$`))
	g.Expect(help).To(gomega.MatchRegexp(`Choose the cases:\n +--cases`))
}

func TestAnErrorCannotCommandTheLog(t *testing.T) {
	_, _, stderr := podproof(t, suites.All, "report", "a\n::error::b\u202e")
	gomega.NewWithT(t).Expect(stderr).To(gomega.ContainSubstring("a\n:\\u003aerror::b\\u202e"))
}

func TestTheGuardLeavesPagesAndScriptsAlone(t *testing.T) {
	for _, line := range []string{"report ../../results/reference/1.34 -o html", "completion bash", "completion zsh", "completion fish", "completion powershell"} {
		root := rootCommand(suites.All)
		var raw strings.Builder
		root.SetOut(&raw)
		root.SetArgs(strings.Fields(line))
		err := root.ExecuteContext(t.Context())
		if _, guarded, _ := podproof(t, suites.All, strings.Fields(line)...); err != nil || guarded == "" || guarded != raw.String() {
			t.Errorf("%s is changed on its way out (%v)", line, err)
		}
	}
}
