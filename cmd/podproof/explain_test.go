package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/suites"
)

const (
	shopFile      = "testdata/explain/shop.yaml"
	measuredWalks = "../../results/testdata/released/1.34/results.json"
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
	g.Expect(out.String()).To(gomega.MatchJSON(`{"findings": [], "pods": []}`))
}

func TestTheManualShowsWhatExplainPrints(t *testing.T) {
	g := gomega.NewWithT(t)
	manual, err := os.ReadFile("../../docs/explain.md")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	t.Chdir(filepath.Dir(shopFile))
	for _, check := range finding.Checks {
		g.Expect(string(manual)).To(gomega.MatchRegexp(`(?m)^\| .%s. \|.*%s`, check.Name, check.Case))
		code, _, stderr := podproof(t, suites.All, "show", check.Case)
		g.Expect(code).To(gomega.Equal(0), stderr)
	}
	code, stdout, stderr := podproof(t, suites.All, "explain", "-f", "shop.yaml", "deploy/web")
	g.Expect(code).To(gomega.Equal(0), stderr)
	first, _, _ := strings.Cut(stdout, "\n\n")
	g.Expect(string(manual)).To(gomega.ContainSubstring("```text\n" + first + "\n```"))
}

func TestWhatExplainPrintsOfTheSample(t *testing.T) {
	g := gomega.NewWithT(t)
	t.Chdir(filepath.Dir(shopFile))
	for what, file := range map[string]string{"deploy/web": "shop-web.txt", "-A --if-policy nfs.csi.k8s.io=None": "shop-if-policy.txt"} {
		want, err := os.ReadFile(file)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		code, stdout, stderr := podproof(t, suites.All, append([]string{"explain", "-f", "shop.yaml"}, strings.Fields(what)...)...)
		g.Expect(code).To(gomega.Equal(0), stderr)
		g.Expect(stdout).To(gomega.HavePrefix(string(want)))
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
	g.Expect(len(few)).To(gomega.BeNumerically(">", 1))
	// The other series have too few rungs to extrapolate from.
	g.Expect(many).To(gomega.ConsistOf(gomega.HaveField("Series", "local")))
	g.Expect(few).To(gomega.ContainElement(gomega.And(
		gomega.HaveField("Series", "local"), gomega.HaveField("Seconds", gomega.And(gomega.BeNumerically(">", 0), gomega.BeNumerically("~", many[0].Seconds/5000, 1e-6))))))
	_, stdout, _ := podproof(t, suites.All, "explain", "-f", shopFile, "--results", measuredWalks, "--files", "5000000")
	g.Expect(stdout).To(gomega.MatchRegexp(`(?m)^  local on .* extrapolated from \d+ walks`))
	g.Expect(stdout).To(gomega.MatchRegexp(`(?m)^note: no estimate from csi-nfs.* it has 1 rung,`))
}

// clusterWith serves a deployment with a walked volume, or none, and refuses to list one resource.
func clusterWith(t *testing.T, exposed bool, forbidden string) *rest.Config {
	lists := map[string]string{"csidrivers": `"storage.k8s.io/v1", "kind": "CSIDriverList", "items": [{"metadata": {"name": "nfs.csi.k8s.io"}, "spec": {"fsGroupPolicy": "File"}}]`}
	if exposed {
		lists["deployments"] = `"apps/v1", "kind": "DeploymentList", "items": [{"metadata": {"name": "web", "namespace": "shop"}, "spec": {"template": {"spec": {
			"securityContext": {"fsGroup": 1}, "containers": [{"volumeMounts": [{"name": "v"}]}], "volumes": [{"name": "v", "csi": {"driver": "nfs.csi.k8s.io"}}]}}}}]`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource := path.Base(r.URL.Path)
		if resource == forbidden {
			http.Error(w, "no, with token=hunter2", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": %s}`, cmp.Or(lists[resource], `"v1", "kind": "PodList", "items": []`))
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestPrintedCommandsNameTheClusterThatWasRead(t *testing.T) {
	g, kubeconfig := gomega.NewWithT(t), filepath.Join(t.TempDir(), "my $config")
	config, err := clientcmd.LoadFromFile(kubeconfigFor(t, clusterWith(t, true, ""), ""))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	config.Contexts["it's prod"] = config.Contexts["test"]
	g.Expect(clientcmd.WriteToFile(*config, kubeconfig)).To(gomega.Succeed())
	printed := func(args ...string) string {
		code, stdout, stderr := podproof(t, suites.All, append([]string{"explain"}, args...)...)
		g.Expect(code).To(gomega.Equal(0), stderr)
		return stdout
	}
	flags := "--kubeconfig '" + kubeconfig + `' --context 'it'"'"'s prod'`
	g.Expect(printed("deploy/web", "--kubeconfig", kubeconfig, "--context", "it's prod")).To(gomega.ContainSubstring("kubectl " + flags + " patch deployment/web -n shop"))
	g.Expect(printed("-A", "-v", "--kubeconfig", kubeconfig, "--context", "it's prod")).To(gomega.ContainSubstring("-n NAMESPACE --verbose " + flags))
	t.Setenv("KUBECONFIG", kubeconfig)
	g.Expect(printed("deploy/web")).To(gomega.ContainSubstring("kubectl --context test patch"))
}

func TestAnEmptyAnswerExitsZeroOnlyIfAllWasRead(t *testing.T) {
	g := gomega.NewWithT(t)
	all := func(exposed bool, forbidden string, args ...string) (int, string) {
		code, stdout, stderr := podproof(t, suites.All, append([]string{"explain", "-A", "--kubeconfig", kubeconfigFor(t, clusterWith(t, exposed, forbidden), "")}, args...)...)
		g.Expect(stderr).NotTo(gomega.ContainSubstring("hunter2"))
		return code, stdout
	}
	code, stdout := all(false, "")
	g.Expect(code).To(gomega.Equal(0))
	g.Expect(stdout).To(gomega.HavePrefix("There is no pod"))
	code, stdout = all(false, "cronjobs", "-o", "json")
	g.Expect(code).To(gomega.Equal(3))
	g.Expect(stdout).To(gomega.MatchJSON(`{"findings": [], "pods": [], "notes": ["the account may not read cronjobs"], "incomplete": true}`))
	code, _ = all(true, "cronjobs")
	g.Expect(code).To(gomega.Equal(0))
	code, _ = all(true, "pods")
	g.Expect(code).To(gomega.Equal(3))

	custom := filepath.Join(t.TempDir(), "custom.yaml")
	g.Expect(os.WriteFile(custom, []byte("apiVersion: example.test/v1\nkind: Database\nmetadata: {name: db}\nspec: {securityContext: {fsGroup: 1}}\n"), 0o644)).To(gomega.Succeed())
	code, stdout, _ = podproof(t, suites.All, "explain", "-f", custom)
	g.Expect(code).To(gomega.Equal(2))
	g.Expect(stdout).To(gomega.MatchRegexp(`(?s)^Nothing was explained.*Database`))
}

// manualRoles are the role of explain, and the one that adds the kubelet's metric.
func manualRoles(t *testing.T) (usual, metric *rbacv1.ClusterRole) {
	g := gomega.NewWithT(t)
	manual, err := os.ReadFile("../../docs/explain.md")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	blocks := regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindAllSubmatch(manual, -1)
	g.Expect(blocks).To(gomega.HaveLen(2))
	g.Expect(yaml.UnmarshalStrict(blocks[0][1], &usual)).To(gomega.Succeed())
	g.Expect(yaml.UnmarshalStrict(blocks[1][1], &metric)).To(gomega.Succeed())
	return usual, metric
}

func TestTheManualsRoleOnlyReadsObjects(t *testing.T) {
	usual, _ := manualRoles(t)
	gomega.NewWithT(t).Expect(usual.Rules).To(gomega.HaveEach(gomega.And(
		gomega.HaveField("Verbs", gomega.HaveEach(gomega.BeElementOf("get", "list"))),
		gomega.HaveField("Resources", gomega.HaveEach(gomega.Not(gomega.MatchRegexp(`[/*]|secrets`)))))))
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
		{2, "write it as 1.34 or", []string{"-f", shopFile, "--if-kubelet-version", "2.0"}},
		{2, "write DRIVER=File|None|", []string{"-f", shopFile, "--if-policy", "File"}},
		{2, "one of ebs.csi.aws.com, ", []string{"-f", shopFile, "--provisioner", "ebs"}},
		{2, "one of error, warning", []string{"-f", shopFile, "--fail-on", "info"}},
		{2, "are for a chart", []string{"-A", "--set", "a=b"}},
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
