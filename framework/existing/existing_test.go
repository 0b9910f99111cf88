package existing

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/storage"
)

func granted(t *testing.T, files ...string) []string {
	t.Helper()
	g := gomega.NewWithT(t)
	var rights []string
	for _, file := range files {
		documents, err := document.Read(filepath.Join("../../deploy", file), nil, document.Limits{Bytes: 1 << 20, Depth: 10, Values: 1000})
		g.Expect(err).NotTo(gomega.HaveOccurred())
		for _, doc := range documents {
			role, _, err := document.Decode[rbacv1.Role](doc)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			for _, rule := range role.Rules {
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						rights = append(rights, right{verb: verb, resource: strings.TrimSuffix(resource+"."+rule.APIGroups[0], "."), namespace: role.Namespace}.String())
					}
				}
			}
		}
	}
	return rights
}

func TestTheShippedRolesGrantWhatThePreflightAsksForAndNoMore(t *testing.T) {
	asked := func(retains bool) (rights []string) {
		all := needs{options: cluster.Options{Namespace: "podproof"}, subject: &storage.Subject{Class: "c"}, retains: retains}.rights()
		for _, op := range storage.Operations() {
			all = append(all, operationRights(op, "podproof", storage.SnapshotClass{Retains: retains})...)
		}
		for _, r := range all {
			r.purpose = ""
			rights = append(rights, r.String())
		}
		return rights
	}
	g := gomega.NewWithT(t)
	g.Expect(granted(t, "rbac.yaml")).To(gomega.ConsistOf(asked(false)))
	g.Expect(granted(t, "rbac.yaml", "rbac-retain.yaml")).To(gomega.ConsistOf(asked(true)))
}

func TestOnlyANamedClusterIsUsed(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	ambient, empty := filepath.Join(dir, "ambient"), filepath.Join(dir, "empty")
	g.Expect(os.WriteFile(empty, nil, 0o600)).To(gomega.Succeed())
	g.Expect(os.WriteFile(ambient, []byte(`
current-context: production
clusters: [{name: p, cluster: {server: "https://production.invalid"}}, {name: t, cluster: {server: "https://test.invalid"}}]
contexts: [{name: production, context: {cluster: p}}, {name: test, context: {cluster: t, namespace: mine}}]
`), 0o600)).To(gomega.Succeed())
	t.Setenv("KUBECONFIG", ambient)

	for _, path := range []string{"", empty, filepath.Join(dir, "missing")} {
		_, _, err := FromKubeconfig(path, "")
		g.Expect(err).To(gomega.HaveOccurred(), path)
	}
	_, _, err := FromKubeconfig("", "tset")
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("one of: production, test")))
	config, namespace, err := FromKubeconfig("", "test")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect([]string{config.Host, namespace}).To(gomega.Equal([]string{"https://test.invalid", "mine"}))
}

func TestAFailedConnectionSaysWhatToDo(t *testing.T) {
	g := gomega.NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	_, err := connect(t.Context(), &rest.Config{Host: server.URL})
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("log in again")))
	server.Close()
	_, err = connect(t.Context(), &rest.Config{Host: server.URL})
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("HTTPS_PROXY")))
}

func TestAPullSecretIsCopiedOnlyIntoNewNamespaces(t *testing.T) {
	g := gomega.NewWithT(t)
	bare, elsewhere := types.NamespacedName{Name: "s"}, types.NamespacedName{Namespace: "other", Name: "s"}
	g.Expect(pullSecretFor(bare, "mine")).To(gomega.Equal(bare))
	g.Expect(pullSecretFor(elsewhere, "other")).To(gomega.Equal(bare))
	g.Expect(pullSecretFor(elsewhere, "")).To(gomega.Equal(elsewhere))
	g.Expect(pullSecretFor(bare, "")).Error().To(gomega.MatchError(gomega.ContainSubstring("NAMESPACE/s")))
	g.Expect(pullSecretFor(elsewhere, "mine")).Error().To(gomega.HaveOccurred())
}

func TestTheRegistryAndOverridesRedirectEveryImage(t *testing.T) {
	g := gomega.NewWithT(t)
	n := needs{options: cluster.Options{Images: map[cluster.Role]string{cluster.RoleMusl: "mirror.example/own:1"}}}
	g.Expect(n.images("mirror.example/team/")).To(gomega.Equal(map[cluster.Role]string{cluster.RoleShell: "mirror.example/team/library/busybox:1.37.0"}))
	n.options.Privileged = true
	g.Expect(n.images("mirror.example")).To(gomega.And(
		gomega.HaveEach(gomega.HavePrefix("mirror.example/")), gomega.HaveKeyWithValue(cluster.RoleMusl, "mirror.example/own:1"), gomega.HaveKey(cluster.RoleCoreDNS)))
}
