package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/lists"
)

const shop = "testdata/shop"

func render(t *testing.T, path string, options Options) ([]document.Node, error) {
	renderer, err := NewRenderer(options, document.Limits{Bytes: 1 << 20, Depth: 20, Values: 1000})
	if err != nil {
		return nil, err
	}
	return renderer.Render(t.Context(), path)
}

func names(t *testing.T, path string, options Options) ([]string, error) {
	objects, err := render(t, path, options)
	return lists.Map(objects, func(object document.Node) string {
		metadata, _ := object.Field("metadata")
		name, _ := metadata.Field("name")
		return name.Value
	}), err
}

func TestAChartGivesItsObjects(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	chart, err := loader.Load(shop)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	packaged, err := chartutil.Save(chart, dir)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, path := range []string{shop, shop + "/Chart.yaml", packaged} {
		g.Expect(Is(path)).To(gomega.BeTrue())
		g.Expect(names(t, path, Options{})).To(gomega.HaveExactElements("shop-cache", "migrate", "uninstall", "shop-web"))
	}
	g.Expect(Is("testdata")).To(gomega.BeFalse())
	g.Expect(names(t, shop, Options{Install: true, Release: "a"})).To(gomega.HaveExactElements("carts.shop.test", "a-cache", "migrate", "a-web"))
}

func TestValuesApplyInHelmsOrder(t *testing.T) {
	g, values := gomega.NewWithT(t), filepath.Join(t.TempDir(), "values.yaml")
	g.Expect(os.WriteFile(values, []byte("\ufeffsecurity: {fsGroup: 2, runAsUser: 1000660000}\r\ncache: {enabled: false}"), 0o644)).To(gomega.Succeed())
	objects, err := render(t, shop, Options{
		ValuesFiles: []string{values}, Set: []string{"security.fsGroup=3"}, Namespace: "prod", Kubernetes: version.MustParseGeneric("1.31"),
	})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(objects).To(gomega.HaveLen(3))
	pod, _, err := document.Decode[map[string]any](objects[2])
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(fmt.Sprint(pod["spec"].(map[string]any)["securityContext"], pod["metadata"])).To(gomega.Equal(
		"map[fsGroup:3 runAsUser:1000660000] map[labels:map[address: found:0 kubernetes:v1.31.0] name:shop-web namespace:prod]"))
}

func TestNodesHaveTheLinesOfTheirTemplate(t *testing.T) {
	g := gomega.NewWithT(t)
	objects, err := render(t, shop, Options{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(objects[0].Top().String()).To(gomega.Equal(shop + "/charts/cache/templates/pod.yaml:1"))
	spec := objects[3].Top().Key("spec")
	for line, place := range map[int]document.Place{
		2: objects[3].Top(), 13: spec.Key("securityContext", "fsGroup"), 15: spec.Key("volumes"), 20: spec.Key("volumes").Item(0),
		22: spec.Key("volumes").Item(1), 23: spec.Key("volumes").Item(1).Key("emptyDir"),
	} {
		g.Expect(place.String()).To(gomega.Equal(fmt.Sprintf("%s/templates/web.yaml:%d", shop, line)))
	}
}

func TestAChartMayLeanOnHelmsHabits(t *testing.T) {
	g := gomega.NewWithT(t)
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"lib/Chart.yaml":          "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
		"lib/templates/_name.tpl": `{{ define "name" }}shared{{ end }}`,
		"app/Chart.yaml":          "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, version: 1.x, repository: 'file://../lib'}]}",
		"app/templates/all.yaml": `metadata: {name: {{ include "name" . }} }
{{- range list "policy/v1" "policy/v1/PodDisruptionBudget" "policy/v1beta1" }}
---
{{- if $.Capabilities.APIVersions.Has . -}}
metadata: {name: {{ . }} }
{{- end }}
{{- end }}`,
		"loop/Chart.yaml": "{apiVersion: v2, name: loop, version: 1.0.0, dependencies: [{name: loop, repository: 'file://.'}]}",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(gomega.Succeed())
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(gomega.Succeed())
	}
	g.Expect(names(t, "app", Options{})).To(gomega.HaveExactElements("shared", "policy/v1", "policy/v1/PodDisruptionBudget"))
	g.Expect(names(t, "loop", Options{})).Error().To(gomega.MatchError(gomega.HaveSuffix("loop depends on itself")))
}

func TestFaultsSayWhatToDo(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list.yaml")
	gomega.NewWithT(t).Expect(os.WriteFile(list, []byte("- a"), 0o644)).To(gomega.Succeed())
	for want, options := range map[string]Options{
		"lacks db, and podproof downloads nothing; run `helm dependency build testdata/shop`": {Set: []string{"db.enabled=true"}},
		"set as KEY=VALUE":                        {Set: []string{"security"}},
		"nowhere.yaml: no such file":              {ValuesFiles: []string{"nowhere.yaml"}},
		"NOTES.txt:1: bad YAML":                   {ValuesFiles: []string{shop + "/templates/NOTES.txt"}},
		"these are no values for a chart":         {ValuesFiles: []string{list}},
		"give security":                           {Set: []string{"security=null"}},
		"web.yaml, as rendered:":                  {Namespace: "a: b"},
		"cannot be the name of a release":         {Release: "A b"},
		"is for Kubernetes >=1.30.0, not v1.29.0": {Install: true, Kubernetes: version.MustParseGeneric("1.29")},
	} {
		gomega.NewWithT(t).Expect(render(t, shop, options)).Error().To(gomega.MatchError(gomega.ContainSubstring(want)))
	}
}
