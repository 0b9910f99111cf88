package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/suites"
)

const (
	shopFile      = "testdata/explain/shop.yaml"
	measuredWalks = "../../results/reference/1.34/results.json"
)

// kubeconfigFor writes a kubeconfig whose namespace is shop.
func kubeconfigFor(t *testing.T, server *rest.Config, token string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	gomega.NewWithT(t).Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.Host, CertificateAuthorityData: server.CAData, TLSServerName: server.ServerName}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: "shop"}},
		CurrentContext: "test",
	}, path)).To(gomega.Succeed())
	return path
}

func TestExplainPrintsThePromisedJSON(t *testing.T) {
	g := gomega.NewWithT(t)
	code, stdout, stderr := podproof(t, suites.All, "explain", "-f", shopFile, "-o", "json")
	g.Expect(code).To(gomega.Equal(0), stderr)
	// This keeps the promised fields, and drops the rest.
	var promised struct {
		Pods []struct {
			Name    string `json:"name"`
			Volumes []struct {
				Name   string `json:"name"`
				Action string `json:"action"`
				Rule   string `json:"rule"`
			} `json:"volumes"`
		} `json:"pods"`
	}
	g.Expect(json.Unmarshal([]byte(stdout), &promised)).To(gomega.Succeed())
	g.Expect(json.Marshal(promised)).To(gomega.MatchJSON(`{"pods": [
		{"name": "web", "volumes": [{"name": "uploads", "action": "walk", "rule": "csi-file"}, {"name": "tls", "action": "walk", "rule": "api-content"}]},
		{"name": "thumbnails", "volumes": [{"name": "uploads", "action": "walk-unless-root-matches", "rule": "csi-file"}]}]}`))
	g.Expect(stdout).NotTo(gomega.ContainSubstring("estimates"))
}

func TestExplainReadsStandardInput(t *testing.T) {
	g, command := gomega.NewWithT(t), explainCommand()
	var out strings.Builder
	command.SetIn(strings.NewReader("---\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n"))
	command.SetOut(&out)
	command.SetArgs([]string{"-f", "-", "-o", "json"})
	g.Expect(command.ExecuteContext(t.Context())).To(gomega.Succeed())
	g.Expect(out.String()).To(gomega.MatchJSON(`{"pods": []}`))
}

func TestTheManualShowsWhatExplainPrints(t *testing.T) {
	g := gomega.NewWithT(t)
	manual, err := os.ReadFile("../../docs/explain.md")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, what := range []string{"deploy/web", "-A"} {
		code, stdout, stderr := podproof(t, suites.All, "explain", what, "-f", shopFile)
		g.Expect(code).To(gomega.Equal(0), stderr)
		g.Expect(string(manual)).To(gomega.ContainSubstring(stdout))
	}
}

func TestEstimatesScaleTheUsersMeasurements(t *testing.T) {
	g := gomega.NewWithT(t)
	estimate := func(files string) []explain.Estimate {
		code, stdout, stderr := podproof(t, suites.All, "explain", "-f", shopFile, "-o", "json", "--results", measuredWalks, "--files", files)
		g.Expect(code).To(gomega.Equal(0), stderr)
		var answer explain.Answer
		g.Expect(json.Unmarshal([]byte(stdout), &answer)).To(gomega.Succeed())
		return answer.Estimates
	}
	few, many := estimate("1000"), estimate("5000000")
	g.Expect(few).To(gomega.ContainElement(gomega.HaveField("Series", "local")))
	for i := range few {
		g.Expect(few[i].Seconds).To(gomega.BeNumerically(">", 0))
		g.Expect(many[i].Seconds / few[i].Seconds).To(gomega.BeNumerically("~", 5000, 0.01))
	}
	_, stdout, _ := podproof(t, suites.All, "explain", "-f", shopFile, "--results", measuredWalks, "--files", "5000000")
	g.Expect(stdout).To(gomega.MatchRegexp(`(?m)^  local on .* extrapolated from \d+ walks`))
}

func TestExplainExitCodes(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "broken.yaml")
	if err := os.WriteFile(broken, []byte("a: 1\r\nb:\r\n\t- c\r\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = w.Write([]byte(`{"apiVersion": "v1", "kind": "PodList", "items": []}`))
		}))
		t.Cleanup(server.Close)
		return kubeconfigFor(t, &rest.Config{Host: server.URL}, "")
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, c := range []struct {
		code int
		want string
		args []string
	}{
		{2, "name a pod or workload", nil},
		{2, "is not one of deployment", []string{"svc/web"}},
		{2, "takes no name", []string{"-A", "deploy/web"}},
		{2, "takes no --kubeconfig", []string{"-f", shopFile, "--context", "x"}},
		{2, "only once", []string{"-f", "-", "-f", "-"}},
		{2, "name of a namespace", []string{"web", "-n", "../x"}},
		{2, "write it as 1.34", []string{"-f", shopFile, "--kubelet-version", "new"}},
		{2, "needs --results", []string{"-f", shopFile, "--files", "10"}},
		{2, "needs --files", []string{"-f", shopFile, "--results", measuredWalks}},
		{2, shopFile, []string{"-f", shopFile, "--results", shopFile, "--files", "10"}},
		{2, broken + ":3: bad YAML", []string{"-f", shopFile, "-f", broken}},
		{2, "absent.yaml: no such file", []string{"-f", "absent.yaml"}},
		{2, "the files hold no pod/web; there is a deployment/web", []string{"web", "-f", shopFile}},
		{2, "there is no kubeconfig", []string{"deploy/web"}},
		{2, "has no deployment/web in namespace shop", []string{"deploy/web", "--kubeconfig", answering(http.StatusOK)}},
		{3, "podproof: read ", []string{"deploy/web", "--kubeconfig", answering(http.StatusUnauthorized)}},
	} {
		t.Run(c.want, func(t *testing.T) {
			g := gomega.NewWithT(t)
			code, stdout, stderr := podproof(t, suites.All, append([]string{"explain"}, c.args...)...)
			g.Expect(stderr).To(gomega.ContainSubstring(c.want))
			g.Expect(code).To(gomega.Equal(c.code))
			g.Expect(stdout).To(gomega.BeEmpty())
		})
	}
}
