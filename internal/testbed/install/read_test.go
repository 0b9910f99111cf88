package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/lists"
)

const (
	class     = "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: fast}\nprovisioner: x\n"
	daemonSet = `{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "node"}, "spec": {"template": {"spec": {"containers": [{"image": "x:latest"}]}}}}`
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestManifestsAreReadInEachForm(t *testing.T) {
	plain := folder(t, map[string]string{"a.yaml": "\ufeff# none\r\n---\r\n" + class, "b.json": daemonSet, "README.md": "# text"})
	list := folder(t, map[string]string{"all": `{"kind": "List", "items": [` + daemonSet + "]}\n", "class": class})
	kustomized := folder(t, map[string]string{"a.yaml": class, "b.json": daemonSet, "unused.yaml": "x: y", "kustomization.yaml": "resources: [a.yaml, b.json]"})
	for name, paths := range map[string][]string{
		"folder": {plain}, "files": {filepath.Join(list, "class"), filepath.Join(list, "all")},
		"kustomization": {kustomized}, "kustomization's file": {filepath.Join(kustomized, "kustomization.yaml")},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			driver, err := Read(t.Context(), paths, nil, chart.Options{})
			g.Expect(err).NotTo(gomega.HaveOccurred())
			g.Expect(driver.Classes()).To(gomega.Equal([]string{"fast"}))
			g.Expect(driver.objects).To(gomega.HaveLen(2))
			g.Expect(driver.objects[1].MarshalJSON()).To(gomega.ContainSubstring(`"imagePullPolicy":"IfNotPresent"`))
		})
	}
}

func TestAChartIsInstalledWithItsCRDsInItsNamespace(t *testing.T) {
	g := gomega.NewWithT(t)
	dir := folder(t, map[string]string{
		"chart/Chart.yaml":            "{apiVersion: v2, name: disk, version: 1.0.0}",
		"chart/values.yaml":           "{class: false, account: plain}",
		"chart/crds/pool.yaml":        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pools.disk.test}}",
		"chart/templates/class.yaml":  "{{ if .Values.class }}\n" + class + "{{ end }}",
		"chart/templates/node.yaml":   daemonSet,
		"chart/templates/rights.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: '{{ .Release.Name }}-{{ .Release.Namespace }}-{{ .Values.account }}', namespace: kube-system}}",
		"chart/templates/remove.yaml": "{apiVersion: batch/v1, kind: Job, metadata: {name: wipe, annotations: {helm.sh/hook: pre-delete}}}",
		"values.yaml":                 "class: true",
		"secret.yaml":                 "{apiVersion: v1, kind: Secret, metadata: {name: key}}",
	})
	paths := []string{filepath.Join(dir, "chart"), filepath.Join(dir, "secret.yaml")}
	placed := func(release chart.Options) []string {
		driver, err := Read(t.Context(), paths, nil, release)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		return lists.Map(driver.objects, func(object *unstructured.Unstructured) string {
			if slices.Contains([]string{"Namespace", "CustomResourceDefinition", "StorageClass"}, object.GetKind()) {
				return object.GetName()
			}
			return inCluster(object).GetNamespace() + "/" + object.GetName()
		})
	}
	g.Expect(placed(chart.Options{})).To(gomega.HaveExactElements("pools.disk.test", "default/node", "kube-system/disk-default-plain", "default/key"))
	g.Expect(placed(chart.Options{ValuesFiles: []string{filepath.Join(dir, "values.yaml")}, Set: []string{"account=set"}, Release: "a", Namespace: "csi"})).
		To(gomega.HaveExactElements("csi", "pools.disk.test", "fast", "csi/node", "kube-system/a-csi-set", "default/key"))
	g.Expect(Read(t.Context(), paths, nil, chart.Options{Namespace: "A"})).Error().To(gomega.MatchError(gomega.ContainSubstring("name of a namespace")))
	g.Expect(Read(t.Context(), paths[1:], nil, chart.Options{Set: []string{"a=b"}})).Error().To(gomega.MatchError(gomega.HaveSuffix("--install names none")))
}

func TestBadManifestsAndArchivesAreRefused(t *testing.T) {
	g := gomega.NewWithT(t)
	dir := folder(t, map[string]string{"values.yaml": class + "---\nreplicas: 2\n", "empty.yaml": "# none", "list.yaml": "[1]", "images.tar": "text", "joined.yaml": class + class,
		"nameless.yaml": strings.Replace(class, "fast", "", 1)})
	for file, want := range map[string]string{
		"values.yaml": "values.yaml:6: this is no Kubernetes object", "list.yaml": "no Kubernetes object", "nameless.yaml": "this StorageClass has no metadata.name",
		"joined.yaml": "is a --- missing", "empty.yaml": "holds no Kubernetes object", "missing.yaml": "no such file", "kustomization.yaml": "build the kustomization",
	} {
		g.Expect(Read(t.Context(), []string{filepath.Join(dir, file)}, nil, chart.Options{})).Error().To(gomega.MatchError(gomega.ContainSubstring(want)))
	}
	g.Expect(Read(t.Context(), nil, []string{filepath.Join(dir, "images.tar")}, chart.Options{})).Error().To(gomega.MatchError(gomega.ContainSubstring("not a tar archive")))
}

func TestAKustomizationsFilesAreHeldToTheLimits(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x]"
	for i := 1; i <= 12; i++ {
		aliases += fmt.Sprintf(", a%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, files := range map[string]map[string]string{
		"a resource":      {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": class + "x: {" + aliases + "}"},
		"in flow style":   {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": "{kind: X, apiVersion: v1, metadata: {name: a}, " + aliases + "}"},
		"the file itself": {"kustomization.yaml": "x: {" + aliases + "}"},
		"an inline patch": {"kustomization.yaml": "resources: [a.yaml]\npatches: [{patch: '{kind: X, apiVersion: v1, metadata: {name: a}, " + aliases + "}'}]", "a.yaml": class},
	} {
		gomega.NewWithT(t).Expect(Read(t.Context(), []string{folder(t, files)}, nil, chart.Options{})).Error().
			To(gomega.MatchError(gomega.MatchRegexp(`\.yaml:\d+: it expands to more than the limit`)), name)
	}
	generated := folder(t, map[string]string{"kustomization.yaml": "configMapGenerator: [{name: a, files: [blob]}]", "blob": "\x00\xff: ["})
	gomega.NewWithT(t).Expect(Read(t.Context(), []string{generated}, nil, chart.Options{})).Error().NotTo(gomega.HaveOccurred(), "a file that is no YAML")
	script := folder(t, map[string]string{"kustomization.yaml": "configMapGenerator: [{name: a, literals: ['run=ls * && true', 'b={a: &a 1, b: *a}']}]"})
	gomega.NewWithT(t).Expect(Read(t.Context(), []string{script}, nil, chart.Options{})).Error().NotTo(gomega.HaveOccurred(), "strings that only look like aliases")
}
