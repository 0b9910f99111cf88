// Package speed holds the benchmarks that measure the built command.
package speed

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// BenchmarkExplain runs `explain -A -o json` on pods of real size. Ten pods share a claim, and one of them is pending.
// Their ReplicaSets are missing, so each pod gets an answer and a finding of its own.
func BenchmarkExplain(b *testing.B) {
	program := filepath.Join(b.TempDir(), "podproof")
	out, err := exec.CommandContext(b.Context(), "go", "build", "-o", program, "../../cmd/podproof").CombinedOutput()
	gomega.NewWithT(b).Expect(err).NotTo(gomega.HaveOccurred(), string(out))
	for _, from := range []struct {
		name    string
		prepare func(b *testing.B, pods int) (flag string)
	}{{"json", jsonDump}, {"yaml", yamlDump}, {"cluster", cluster}} {
		for _, pods := range []int{1_000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", from.name, pods), func(b *testing.B) {
				g, flag := gomega.NewWithT(b), from.prepare(b, pods)
				var seconds float64
				var peak int64
				for b.Loop() {
					var walks counter
					var stderr strings.Builder
					command := exec.CommandContext(b.Context(), program, "explain", "-A", "-o", "json", flag)
					command.Stdout, command.Stderr = &walks, &stderr
					g.Expect(command.Run()).To(gomega.Succeed(), stderr.String())
					g.Expect(walks.count).To(gomega.Equal(pods))
					seconds += (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
					peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				}
				b.ReportMetric(seconds/float64(b.N), "CPU-s/op")
				// Linux counts in KiB.
				b.ReportMetric(float64(peak>>10), "peak-MiB")
			})
		}
	}
}

// counter counts the findings of a walk, and keeps no output: a child's peak memory starts at its parent's.
type counter struct {
	count int
	line  []byte
}

func (c *counter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if c.line = append(c.line, part...); bytes.HasSuffix(part, []byte("\n")) {
			c.count, c.line = c.count+bytes.Count(c.line, []byte(`"check": "slow-walk"`)), c.line[:0]
		}
	}
	return len(p), nil
}

// samples gives the objects of testdata/crowd.yaml, whose first is a pod, as a function encodes them.
func samples(b *testing.B, encode func(asJSON []byte) string) (encoded []string) {
	g := gomega.NewWithT(b)
	text, err := os.ReadFile("testdata/crowd.yaml")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for sample := range strings.SplitSeq(string(text), "\n---\n") {
		var object map[string]any
		g.Expect(yaml.Unmarshal([]byte(sample), &object)).To(gomega.Succeed())
		metadata := object["metadata"].(map[string]any)
		metadata["managedFields"] = []map[string]any{
			{"manager": "kube-controller-manager", "operation": "Update", "fieldsV1": managed(map[string]any{"metadata": metadata, "spec": object["spec"]})},
			{"manager": "kubelet", "operation": "Update", "subresource": "status", "fieldsV1": managed(map[string]any{"status": object["status"]})},
		}
		asJSON, err := json.Marshal(object)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		if encoded == nil {
			b.Logf("a pod has %d bytes of JSON", len(asJSON))
		}
		encoded = append(encoded, encode(asJSON))
	}
	return encoded
}

// managed gives a value's fields in the form of managedFields.
func managed(value any) map[string]any {
	fields := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			fields["f:"+key] = managed(inner)
		}
	case []any:
		for i, item := range value {
			fields[fmt.Sprintf(`k:{"name":"item-%d"}`, i)] = managed(item)
		}
	}
	return fields
}

// crowd yields each pod, and the other samples before every tenth.
func crowd(samples []string, pods int, yield func(object string)) {
	for i := range pods {
		phase, due := "Running", samples[:1]
		if i%10 == 0 {
			phase, due = "Pending", samples
		}
		fill := strings.NewReplacer("xPOD", strconv.Itoa(i), "xAPP", strconv.Itoa(i/10), "xNODE", strconv.Itoa(i/10%100), "xPHASE", phase)
		for _, sample := range due {
			yield(fill.Replace(sample))
		}
	}
}

func jsonDump(b *testing.B, pods int) string {
	return dump(b, pods, "{\n \"apiVersion\": \"v1\",\n \"items\": [\n", ",\n", "\n ],\n \"kind\": \"List\"\n}\n", func(object []byte) string {
		indented := bytes.NewBufferString("    ")
		gomega.NewWithT(b).Expect(json.Indent(indented, object, "    ", " ")).To(gomega.Succeed())
		return indented.String()
	})
}

func yamlDump(b *testing.B, pods int) string {
	return dump(b, pods, "apiVersion: v1\nitems:\n", "", "kind: List\n", func(object []byte) string {
		item, err := yaml.JSONToYAML(fmt.Appendf(nil, "[%s]", object))
		gomega.NewWithT(b).Expect(err).NotTo(gomega.HaveOccurred())
		return string(item)
	})
}

func dump(b *testing.B, pods int, head, between, tail string, encode func([]byte) string) string {
	g := gomega.NewWithT(b)
	file, err := os.Create(filepath.Join(b.TempDir(), "dump"))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	defer file.Close()
	out := bufio.NewWriter(file)
	crowd(samples(b, encode), pods, func(object string) {
		fmt.Fprint(out, head, object)
		head = between
	})
	fmt.Fprint(out, tail)
	g.Expect(out.Flush()).To(gomega.Succeed())
	size, _ := file.Seek(0, io.SeekCurrent)
	b.Logf("the dump has %d MB", size/1e6)
	return "--filename=" + file.Name()
}

// cluster serves pages of protobuf from files, so that the server's own work and memory hardly count.
func cluster(b *testing.B, pods int) string {
	g, dir := gomega.NewWithT(b), b.TempDir()
	protobuf, _ := kuberuntime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), kuberuntime.ContentTypeProtobuf)
	save := func(name string, list kuberuntime.Object) {
		page, err := kuberuntime.Encode(scheme.Codecs.EncoderForVersion(protobuf.Serializer, corev1.SchemeGroupVersion), list)
		g.Expect(cmp.Or(err, os.WriteFile(filepath.Join(dir, name), page, 0o644))).To(gomega.Succeed())
	}
	var (
		page    corev1.PodList
		claims  corev1.PersistentVolumeClaimList
		volumes corev1.PersistentVolumeList
		saved   int
	)
	crowd(samples(b, func(object []byte) string { return string(object) }), pods, func(text string) {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(text), nil, nil)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		switch object := object.(type) {
		case *corev1.Pod:
			page.Items = append(page.Items, *object)
		case *corev1.PersistentVolumeClaim:
			claims.Items = append(claims.Items, *object)
		case *corev1.PersistentVolume:
			volumes.Items = append(volumes.Items, *object)
		}
		if len(page.Items) == 500 {
			name := "pods" + page.Continue
			if saved, page.Continue = saved+500, ""; saved < pods {
				page.Continue = strconv.Itoa(saved)
			}
			save(name, &page)
			page.Items = nil
		}
	})
	save("persistentvolumeclaims", &claims)
	save("persistentvolumes", &volumes)
	// An empty list of any kind will do for the others.
	save("others", &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := filepath.Join(dir, path.Base(r.URL.Path)+r.URL.Query().Get("continue"))
		if _, err := os.Stat(name); err != nil {
			name = filepath.Join(dir, "others")
		}
		w.Header().Set("Content-Type", kuberuntime.ContentTypeProtobuf)
		http.ServeFile(w, r, name)
	}))
	b.Cleanup(server.Close)
	kubeconfig := filepath.Join(b.TempDir(), "config")
	g.Expect(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{clusters: [{name: a, cluster: {server: %q}}], contexts: [{name: a, context: {cluster: a}}], current-context: a}", server.URL), 0o600)).To(gomega.Succeed())
	return "--kubeconfig=" + kubeconfig
}
