package explain_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/objects"
)

// served are the kinds that the mock has, by the path of their list.
var served = func() map[string]schema.GroupVersionKind {
	kinds := map[string]schema.GroupVersionKind{}
	for group, names := range map[string]string{
		"":               "Pod ReplicationController PersistentVolumeClaim PersistentVolume Node Event Service",
		"apps":           "Deployment StatefulSet DaemonSet ReplicaSet",
		"batch":          "Job CronJob",
		"storage.k8s.io": "StorageClass CSIDriver",
	} {
		for name := range strings.FieldsSeq(names) {
			kind := schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			root := "/apis/" + group
			if group == "" {
				root = "/api"
			}
			kinds[root+"/v1/"+resource.Resource] = kind
		}
	}
	return kinds
}()

// api is an API server on loopback that gets and lists, in pages and in protobuf.
type api struct {
	objects map[string][]runtime.Object
	// forbidden are kinds, and metrics is what every kubelet answers.
	forbidden []string
	metrics   string

	mu       sync.Mutex
	requests []string
}

func newAPI(t testing.TB, all ...runtime.Object) *api {
	t.Helper()
	a := &api{objects: map[string][]runtime.Object{}}
	for _, object := range all {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
		a.objects[kinds[0].Kind] = append(a.objects[kinds[0].Kind], object)
	}
	return a
}

// apiWith serves YAML documents.
func apiWith(t testing.TB, documents ...string) *api {
	t.Helper()
	all := make([]runtime.Object, len(documents))
	for i, document := range documents {
		var err error
		all[i], _, err = scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+document), nil, nil)
		gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred(), document)
	}
	return newAPI(t, all...)
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.requests = append(a.requests, r.Method+" "+r.URL.Path)
	a.mu.Unlock()
	root, path, _ := strings.Cut(r.URL.Path, "/v1/")
	parts, namespace := strings.Split(path, "/"), ""
	if parts[0] == "namespaces" {
		namespace, parts = parts[1], parts[2:]
	}
	kind, known := served[root+"/v1/"+parts[0]]
	switch {
	case !known || r.Method != http.MethodGet:
		http.Error(w, "not served", http.StatusBadRequest)
		return
	case slices.Contains(a.forbidden, kind.Kind):
		http.Error(w, "forbidden", http.StatusForbidden)
		return
	case strings.HasSuffix(path, "/proxy/metrics"):
		fmt.Fprint(w, a.metrics)
		return
	}
	matching := slices.DeleteFunc(slices.Clone(a.objects[kind.Kind]), func(object runtime.Object) bool {
		m := object.(metav1.Object)
		return namespace != "" && m.GetNamespace() != namespace || len(parts) > 1 && m.GetName() != parts[1]
	})
	var answer runtime.Object
	switch {
	case len(parts) == 1:
		answer = page(kind, matching, r)
	case len(matching) == 0:
		http.NotFound(w, r)
		return
	default:
		answer = matching[0].DeepCopyObject()
		answer.GetObjectKind().SetGroupVersionKind(kind)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(answer, w); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func page(kind schema.GroupVersionKind, items []runtime.Object, r *http.Request) runtime.Object {
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	to := min(from+cmp.Or(limit, len(items)), len(items))
	kind.Kind += "List"
	list, err := scheme.Scheme.New(kind)
	if err == nil {
		err = meta.SetList(list, items[from:to])
	}
	if err != nil {
		panic(err)
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	if to < len(items) {
		list.(metav1.ListInterface).SetContinue(strconv.Itoa(to))
	}
	return list
}

func (a *api) read(t testing.TB, namespace string, targets ...objects.Target) (*objects.Set, error) {
	server := httptest.NewServer(a)
	defer server.Close()
	return objects.FromCluster(t.Context(), &rest.Config{Host: server.URL}, namespace, targets)
}

func (a *api) explain(t testing.TB, options explain.Options, namespace string, targets ...objects.Target) explain.Answer {
	t.Helper()
	set, err := a.read(t, namespace, targets...)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	options.Namespace, options.Targets = namespace, targets
	return answerFor(t, []*objects.Set{set}, options)
}

func answerFor(t testing.TB, sets []*objects.Set, options explain.Options) explain.Answer {
	t.Helper()
	answer, err := explain.Explain(sets, options)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return answer
}

func fromFiles(t testing.TB, options explain.Options, documents ...string) explain.Answer {
	t.Helper()
	sets, err := objects.FromFiles(t.Context(), []string{"-"}, strings.NewReader("---\n"+strings.Join(documents, "\n---\n")), objects.FileOptions{})
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return answerFor(t, sets, options)
}

func textOf(t testing.TB, answer explain.Answer, verbose bool) string {
	var text strings.Builder
	gomega.NewWithT(t).Expect(answer.Write(&text, verbose)).To(gomega.Succeed())
	return text.String()
}
