package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/podproof/podproof/suites"
)

const classless = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  template:
    spec:
      securityContext: {fsGroup: 999}
      containers: [{name: db, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce]}
`

// inRepository changes to a new folder with these files.
func inRepository(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		gomega.NewWithT(t).Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(gomega.Succeed())
		gomega.NewWithT(t).Expect(os.WriteFile(name, []byte(text), 0o644)).To(gomega.Succeed())
	}
}

func TestAFindingHasThePromisedFields(t *testing.T) {
	g := gomega.NewWithT(t)
	inRepository(t, map[string]string{"db.yaml": classless})
	_, stdout, stderr := podproof(t, suites.All, "explain", "-f", "db.yaml", "-n", "shop", "-o", "json")
	var answer struct{ Findings []map[string]json.RawMessage }
	g.Expect(json.Unmarshal([]byte(stdout), &answer)).To(gomega.Succeed(), stderr)
	g.Expect(answer.Findings).To(gomega.HaveLen(1))
	found := answer.Findings[0]
	g.Expect(string(found["message"])).To(gomega.HavePrefix(`"The kubelet changes`))
	g.Expect(string(found["fix"])).To(gomega.MatchRegexp(`^"Set fsGroupChangePolicy.*\\nkubectl patch .*\\nRisk: `))
	delete(found, "message")
	delete(found, "fix")
	g.Expect(json.Marshal(found)).To(gomega.MatchJSON(`{"check": "slow-walk", "severity": "warning", "namespace": "shop",
		"workload": "statefulset/db", "volume": "data", "container": "", "file": "db.yaml", "line": 10}`))
}

func TestOnlyFailOnTurnsAFindingIntoAnExitCode(t *testing.T) {
	inRepository(t, map[string]string{
		"warning.yaml":  classless,
		"error.yaml":    strings.Replace(classless, "fsGroup", "fsgroup", 1),
		"silenced.yaml": strings.Replace(classless, "{name: db}", "{name: db, annotations: {ignore.podproof.dev/slow-walk: It is small.}}", 1),
		"empty.yaml":    "", "mixed/db.yaml": classless, "mixed/bad.yaml": strings.Replace(classless, "999", "-1", 1),
	})
	for args, want := range map[string]int{
		"error.yaml": 0, "error.yaml --fail-on error": 1, "error.yaml --fail-on warning -o sarif": 1,
		"warning.yaml --fail-on error": 0, "warning.yaml --fail-on warning": 1, "warning.yaml -A --fail-on warning -o json": 1,
		"warning.yaml --fail-on warning --provisioner gp3": 1, "warning.yaml --fail-on warning --provisioner rancher.io/local-path": 0,
		"error.yaml -f empty.yaml -A": 0, "silenced.yaml --fail-on warning": 0, "mixed --fail-on warning": 2,
	} {
		code, stdout, stderr := podproof(t, suites.All, strings.Fields("explain -f "+args)...)
		gomega.NewWithT(t).Expect(code).To(gomega.Equal(want), "%s\n%s%s", args, stdout, stderr)
		gomega.NewWithT(t).Expect(stdout).To(gomega.ContainSubstring(map[bool]string{false: "statefulset/db", true: "1 more silenced"}[strings.HasPrefix(args, "silenced")]))
	}
}

func TestSARIFNamesTheRuleAndTheLine(t *testing.T) {
	g := gomega.NewWithT(t)
	inRepository(t, map[string]string{"my app/db.yaml": strings.Replace(classless, "{name: db}", `{name: "{0}[a](b)"}`, 1)})
	file, err := filepath.Abs("my app/db.yaml")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	_, stdout, stderr := podproof(t, suites.All, "explain", "-f", file, "-o", "sarif")
	var log struct {
		Version string
		Runs    []struct {
			Tool struct {
				Driver struct{ Rules []struct{ ID string } }
			}
			Results []struct {
				RuleID, Level string
				RuleIndex     int
				Message       struct{ Text string }
				Locations     []struct{ PhysicalLocation json.RawMessage }
			}
		}
	}
	g.Expect(json.Unmarshal([]byte(stdout), &log)).To(gomega.Succeed(), stderr)
	g.Expect(log.Version).To(gomega.Equal("2.1.0"))
	g.Expect(log.Runs[0].Results).To(gomega.HaveLen(1))
	result := log.Runs[0].Results[0]
	g.Expect([]string{result.RuleID, log.Runs[0].Tool.Driver.Rules[result.RuleIndex].ID, result.Level}).To(gomega.HaveExactElements("slow-walk", "slow-walk", "warning"))
	g.Expect(result.Message.Text).To(gomega.HavePrefix("statefulset/{{0}}[a] (b): The kubelet"))
	g.Expect([]byte(result.Locations[0].PhysicalLocation)).To(gomega.MatchJSON(`{"artifactLocation": {"uri": "my%20app/db.yaml"}, "region": {"startLine": 10}}`))

	g.Expect(stdout).To(gomega.ContainSubstring(`"executionSuccessful": true`))

	g.Expect(os.WriteFile("bad.yaml", []byte("kind: a: b"), 0o644)).To(gomega.Succeed())
	_, stdout, _ = podproof(t, suites.All, "explain", "-f", ".", "-o", "sarif")
	g.Expect(stdout).To(gomega.And(gomega.ContainSubstring(`"executionSuccessful": false`), gomega.ContainSubstring("bad.yaml:1: ")))

	_, stdout, _ = podproof(t, suites.All, "explain", "-A", "-o", "sarif", "--kubeconfig", kubeconfigFor(t, clusterWith(t, true, ""), ""))
	g.Expect(stdout).To(gomega.And(gomega.ContainSubstring(`"shop/deployment/web"`), gomega.Not(gomega.ContainSubstring("physicalLocation"))))
}

func TestTheHookChecksAWholeRepository(t *testing.T) {
	g := gomega.NewWithT(t)
	var hooks []struct {
		Entry string   `json:"entry"`
		Args  []string `json:"args"`
	}
	text, err := os.ReadFile("../../.pre-commit-hooks.yaml")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &hooks)).To(gomega.Succeed())
	for want, manifest := range []string{classless, strings.Replace(classless, "fsGroup", "fsgroup", 1)} {
		inRepository(t, map[string]string{"deploy/db.yaml": manifest, ".pre-commit-config.yaml": "repos: []", "main.go": "package main"})
		code, stdout, stderr := podproof(t, suites.All, append(strings.Fields(hooks[0].Entry)[1:], hooks[0].Args...)...)
		g.Expect(code).To(gomega.Equal(want), stdout+stderr)
	}
}
