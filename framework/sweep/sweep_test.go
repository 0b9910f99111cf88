package sweep

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podproof/podproof/framework/cluster"
)

var listKinds = map[string]string{
	"pods": "Pod", "persistentvolumeclaims": "PersistentVolumeClaim", "services": "Service", "configmaps": "ConfigMap", "secrets": "Secret",
	"leases": "Lease", "namespaces": "Namespace", "persistentvolumes": "PersistentVolume", "storageclasses": "StorageClass",
	"csidrivers": "CSIDriver", "clusterrolebindings": "ClusterRoleBinding", "clusterroles": "ClusterRole",
}

// apiServer holds objects of run abc123, by resource, and notes each deletion.
type apiServer struct {
	mu        sync.Mutex
	objects   map[string][]string
	forbidden []string
	deleted   []string
}

func object(namespace, name, spec string) string {
	return fmt.Sprintf(`{"metadata": {"namespace": %q, "name": %q, "uid": "uid-%[2]s"}, "spec": {%s}}`, namespace, name, spec)
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	last := path.Base(r.URL.Path)
	if r.Method == http.MethodDelete {
		resource, uid := path.Base(path.Dir(r.URL.Path)), `"uid-`+last+`"`
		if body, _ := io.ReadAll(r.Body); !json.Valid(body) || !strings.Contains(string(body), uid) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.deleted = append(s.deleted, r.URL.Path)
		s.objects[resource] = slices.DeleteFunc(s.objects[resource], func(text string) bool { return strings.Contains(text, uid) })
		return
	}
	if slices.Contains(s.forbidden, last) || last != "persistentvolumes" && r.URL.Query().Get("labelSelector") != cluster.RunLabel+"=abc123" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	group, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/apis/"), "/api/"), "v1/")
	fmt.Fprintf(w, `{"apiVersion": "%sv1", "kind": "%sList", "items": [%s]}`, group, listKinds[last], strings.Join(s.objects[last], ","))
}

func (s *apiServer) run(t *testing.T, namespace string) Run {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return Run{
		API: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), ID: "abc123", Namespace: namespace,
		Timeouts: cluster.Timeouts{PodDelete: time.Minute, VolumeDelete: time.Minute},
	}
}

func newAPIServer(forbidden ...string) *apiServer {
	return &apiServer{forbidden: forbidden, objects: map[string][]string{
		"pods":                   {object("ns", "server", ""), object("ns", "client", `"volumes": [{"name": "v", "nfs": {}}]`)},
		"persistentvolumeclaims": {object("ns", "claim", "")},
		"leases":                 {object("ns", "lease", "")},
		"csidrivers":             {object("", "driver", "")},
		"namespaces":             {object("", "ns", "")},
	}}
}

func TestRemoveTakesClientsAndClaimsFirstAndTheLeaseAndNamespaceLast(t *testing.T) {
	g, server := gomega.NewWithT(t), newAPIServer()
	g.Expect(server.run(t, "").Remove(t.Context())).To(gomega.Succeed())
	g.Expect(server.deleted).To(gomega.Equal([]string{
		"/api/v1/namespaces/ns/pods/client", "/api/v1/namespaces/ns/persistentvolumeclaims/claim", "/api/v1/namespaces/ns/pods/server",
		"/apis/storage.k8s.io/v1/csidrivers/driver", "/apis/coordination.k8s.io/v1/namespaces/ns/leases/lease", "/api/v1/namespaces/ns",
	}))
}

func TestRemoveLeavesAPreparedNamespaceAndWhatTheAccountMayNotList(t *testing.T) {
	g, server := gomega.NewWithT(t), newAPIServer("csidrivers", "secrets")
	g.Expect(server.run(t, "ns").Remove(t.Context())).To(gomega.Succeed())
	g.Expect(server.deleted).To(gomega.And(gomega.HaveLen(4), gomega.HaveEach(gomega.ContainSubstring("/namespaces/ns/"))))

	server = newAPIServer("persistentvolumeclaims")
	g.Expect(server.run(t, "ns").Remove(t.Context())).To(gomega.MatchError(gomega.ContainSubstring("list persistentvolumeclaims")))
	g.Expect(server.deleted).To(gomega.Equal([]string{"/api/v1/namespaces/ns/pods/client"}), "the server stays while a claim may")
}

func TestDiscardDeletesOnlyWhatIsClusterWide(t *testing.T) {
	g, server := gomega.NewWithT(t), newAPIServer()
	server.objects["persistentvolumes"] = []string{object("", "pv", "")}
	g.Expect(server.run(t, "").Discard(t.Context())).To(gomega.Succeed())
	g.Expect(server.deleted).To(gomega.ConsistOf("/apis/storage.k8s.io/v1/csidrivers/driver", "/api/v1/namespaces/ns", "/api/v1/persistentvolumes/pv"))
}

func TestWhatIsKeptStaysWithItsNamespace(t *testing.T) {
	g, server := gomega.NewWithT(t), newAPIServer()
	server.objects["pods"] = append(server.objects["pods"], object("ns", "failed", `"volumes": [{"name": "v", "nfs": {}}]`))
	run := server.run(t, "")
	run.Kept = []string{"failed", "claim"}
	g.Expect(run.Remove(t.Context())).To(gomega.Succeed())
	g.Expect(run.Discard(t.Context())).To(gomega.Succeed())
	g.Expect(server.deleted).To(gomega.ConsistOf("/api/v1/namespaces/ns/pods/client"))
}

func TestRemoveVolumesLeavesTheClaimsThatAreNotPicked(t *testing.T) {
	g, server := gomega.NewWithT(t), newAPIServer()
	server.objects["persistentvolumeclaims"] = append(server.objects["persistentvolumeclaims"], object("ns", "in-use", ""))
	run := server.run(t, "")
	run.Only = func(claim string) bool { return claim == "claim" }
	g.Expect(run.RemoveVolumes(t.Context())).To(gomega.Succeed())
	g.Expect(server.deleted).To(gomega.ConsistOf("/api/v1/namespaces/ns/persistentvolumeclaims/claim"))
}

func TestAWaitThatRunsOutSaysWhatItWasFor(t *testing.T) {
	err := Run{}.awaitGone(t.Context(), time.Millisecond, "pods", func() ([]string, error) { return []string{"a", "b"}, nil })
	gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring("for these pods to go: a, b; a pod stays until its volumes are unmounted")))
}
