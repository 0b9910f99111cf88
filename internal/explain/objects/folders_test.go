package objects

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/lists"
)

const (
	web    = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  securityContext: {fsGroup: 7}\n  containers: [{name: app}]\n"
	driver = "# Ours.\napiVersion: storage.k8s.io/v1\nkind: CSIDriver\nmetadata: {name: d}\nspec: {fsGroupPolicy: File}\n"
)

// inFolder makes the files in a new working directory. A text that starts with "-> " is a symlink's target.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	g := gomega.NewWithT(t)
	t.Chdir(t.TempDir())
	for path, text := range files {
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(gomega.Succeed())
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			g.Expect(os.Symlink(target, path)).To(gomega.Succeed())
		} else {
			g.Expect(os.WriteFile(path, []byte(text), 0o755)).To(gomega.Succeed())
		}
	}
}

func TestAFolderIsReadThroughLinksAndNamesWhatIsNot(t *testing.T) {
	g := gomega.NewWithT(t)
	inFolder(t, map[string]string{
		"elsewhere/web.yaml": web, "top/linked": "-> ../elsewhere", "top/circle": "-> .", "top/gone.yaml": "-> nowhere", "top/d.yaml": driver,
		"top/helm.yaml": "{{- if .Values.on }}\nkind: Pod\n{{- end }}\n", "top/db.yaml.j2": web, "top/.old/db.yaml": web,
		"top/package.json": "[1,", "top/env.yaml": strings.Replace(web, "7", "$GROUP", 1),
		"top/README.md": "text", "top/.gitignore": "*", "top/.git/a.json": "{", "top/main.go": "package main",
		"top/.github/pod.yaml": web, "top/node_modules/a/pod.yaml": web,
	})
	set, err := read(t, "", "", "top")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(set.Workloads).To(gomega.ConsistOf(gomega.HaveField("Name", "web")))
	g.Expect(set.Notes).To(gomega.ConsistOf(
		gomega.MatchRegexp(`^skipped top/env.yaml:5: .* render it first$`), gomega.HaveSuffix("no Kubernetes object: top/package.json"),
		gomega.MatchRegexp(`^skipped top/helm.yaml:1: .* render it first$`), gomega.HaveSuffix(": top/.old, top/db.yaml.j2, top/gone.yaml")))
	g.Expect(besides(t, "top", "{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: d, labels: {a: b}}}")).To(gomega.MatchError(gomega.HavePrefix("top/d.yaml:2 and ")))
	g.Expect(read(t, "", "", "top/helm.yaml")).Error().To(gomega.MatchError(gomega.HaveSuffix("render it first")))

	inFolder(t, map[string]string{"web.yaml": web, "broken.yaml": "kind: b: c"})
	set, err = read(t, "", "", ".")
	g.Expect(err).To(gomega.MatchError(gomega.HavePrefix("broken.yaml:1: ")))
	g.Expect(set.Workloads).To(gomega.HaveLen(1))
}

func TestNamedFilesMustAgreeOnAnObject(t *testing.T) {
	g := gomega.NewWithT(t)
	inFolder(t, map[string]string{"a/x.yaml": driver, "b/x.yaml": "\n" + driver, "c/x.yaml": strings.Replace(driver, "File", "None", 1)})
	g.Expect(read(t, "", "", "a", "b")).To(gomega.HaveField("Notes", gomega.BeEmpty()))
	g.Expect(read(t, "", "", "b/x.yaml", "c/x.yaml")).Error().To(gomega.MatchError(gomega.HavePrefix("b/x.yaml:3 and c/x.yaml:2 each have the csidriver d")))
}

func TestWhatClashesInARepositoryIsKeptApart(t *testing.T) {
	const about = "{apiVersion: v2, name: shop, version: 1.0.0}"
	g, other := gomega.NewWithT(t), strings.Replace(driver, "File", "None", 1)
	inFolder(t, map[string]string{
		"class.yaml": "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}}", "job.yaml": strings.Replace(web, "web", "job", 1),
		"charts/a/Chart.yaml": about, "charts/a/templates/web.yaml": strings.Replace(web, "7", "{{ .Values.group }}", 1),
		"charts/b/Chart.yaml": about, "charts/b/templates/web.yaml": `{{ fail "give a key" }}`,
		"envs/prod/apps/web.yaml": web, "envs/prod/storage/d.yaml": driver,
		"envs/test/apps/web.yaml": strings.Replace(web, "7", "8", 1), "envs/test/storage/d.yaml": other,
		"k/base/kustomization.yaml": "resources: [web.yaml]", "k/base/web.yaml": web,
		"k/one/kustomization.yaml": "resources: [../base]", "k/two/kustomization.yaml": "resources: [../base, d.yaml]", "k/two/d.yaml": other,
		"k/remote/kustomization.yaml": "helmCharts: [{name: a}]", "k/secret/kustomization.yaml": "secretGenerator: [{name: a, envs: [.env]}]",
		"k/unused/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namePrefix: a}",
	})
	sets, err := FromFiles(t.Context(), []string{"."}, nil, FileOptions{Chart: chart.Options{Set: []string{"group=9"}}})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(lists.Map(sets, func(s *Set) string {
		g.Expect(s.Classes).To(gomega.HaveKey("fast"))
		words := s.Source
		for _, w := range s.Workloads {
			words += fmt.Sprint(" ", w.SpecPosition("securityContext"), "=", *w.Spec.SecurityContext.FSGroup)
		}
		for _, d := range s.Drivers {
			words += " " + string(*d.Spec.FSGroupPolicy)
		}
		return words
	})).To(gomega.HaveExactElements(
		". charts/a/templates/web.yaml:5=9 job.yaml:5=7", "envs/prod envs/prod/apps/web.yaml:5=7 File", "envs/test envs/test/apps/web.yaml:5=8 None",
		"k/one/kustomization.yaml k/base/web.yaml:5=7", "k/two/kustomization.yaml k/base/web.yaml:5=7 None",
	))
	g.Expect(sets[0].Notes).To(gomega.ConsistOf(gomega.MatchRegexp("^skipped charts/b/Chart.yaml: .*give a key"),
		gomega.HavePrefix("skipped k/remote/kustomization.yaml: k/remote/kustomization.yaml runs helm"), gomega.MatchRegexp("^skipped k/secret/kustomization.yaml: .*'k/secret/.env'"),
		gomega.HaveSuffix("used by no kustomization: k/unused/kustomization.yaml")))
	g.Expect(Select(sets, "", []Target{{Pod, "job"}})).To(gomega.HaveExactElements(gomega.HaveLen(1), gomega.BeEmpty(), gomega.BeEmpty(), gomega.BeEmpty(), gomega.BeEmpty()))
	g.Expect(FromFiles(t.Context(), []string{"envs"}, nil, FileOptions{Chart: chart.Options{Release: "a"}})).Error().To(gomega.MatchError(gomega.HaveSuffix("the files hold none")))
}

func TestAKustomizationIsBuilt(t *testing.T) {
	inFolder(t, map[string]string{
		"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web,
		"prod/kustomization.yaml": "resources: [../base]\nnamespace: prod\npatches: [{path: host.yaml}]",
		"prod/host.yaml":          "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {hostname: h}}",
		"prod/stray.yaml":         driver,
	})
	for _, path := range []string{"prod", "prod/kustomization.yaml", "."} {
		g := gomega.NewWithT(t)
		set, err := read(t, "", "", path)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(set.Workloads).To(gomega.ConsistOf(gomega.And(
			gomega.HaveField("Spec.Hostname", "h"), gomega.HaveField("Spec.SecurityContext.FSGroup", new(int64(7))))), path)
		g.Expect(set.Drivers).To(gomega.BeEmpty())
		g.Expect(besides(t, path, "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: prod}, spec: {}}")).To(gomega.MatchError(gomega.HavePrefix("base/web.yaml:1 and ")))
		if filepath.Ext(path) != ".yaml" {
			g.Expect(set.Notes).To(gomega.ConsistOf(gomega.HaveSuffix(": prod/stray.yaml")))
		}
	}
}

func TestAKustomizationThatCrashesKustomizeIsAnError(t *testing.T) {
	inFolder(t, map[string]string{"kustomization.yaml": "resources: [web.yaml]\nnamespace: a,b\nnamePrefix: c", "web.yaml": web})
	gomega.NewWithT(t).Expect(read(t, "", "", ".")).Error().To(gomega.MatchError(gomega.HavePrefix("kustomize crashed on .; check its names")))
}

func TestAKustomizationFetchesAndRunsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { t.Errorf("%s was fetched", request.URL) }))
	defer server.Close()
	const patcher = `{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: "URL/patch.yaml"}`
	const function = "apiVersion: a.test/v1\nkind: A\nmetadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ./plugin}'}}"
	for text, want := range map[string]string{
		"resources: [URL/web.yaml]":                          "is not fetched",
		"resources: [URL/org/repo.git//base]":                "is not fetched",
		"components: ['ssh://git@HOST/org/repo']":            "is not fetched",
		"patches: [{path: URL/patch.yaml}]":                  "is not fetched",
		"generators: [function.yaml]":                        "runs the plugin",
		"Bases: [URL/org/repo.git]":                          "is not fetched",
		"secretGenerator: [{name: a, files: [key=URL/key]}]": "is not fetched",
		"transformers: [patcher.yaml]":                       "is not fetched",
		"transformers: [patchers]":                           "is not fetched",
		"transformers: ['" + patcher + "']":                  "is not fetched",
		"resources: [linked]":                                "is not fetched",
		"transformers: [.]":                                  "a part of its own plugins",
		"helmCharts: [{name: a, repo: URL/charts}]":          "--enable-helm",
	} {
		g, local := gomega.NewWithT(t), strings.NewReplacer("URL", server.URL, "HOST", server.Listener.Addr().String()).Replace
		inFolder(t, map[string]string{
			"kustomization.yaml": local(text), "function.yaml": function, "plugin": "#!/bin/sh\n: >ran", "patcher.yaml": local(patcher),
			"patchers/kustomization.yaml": "resources: [a.yaml]", "patchers/a.yaml": local(patcher),
			"linked/kustomization.yaml": "-> prod.yaml", "linked/prod.yaml": local("resources: [URL/web.yaml]"),
		})
		g.Expect(read(t, "", "", "kustomization.yaml")).Error().To(gomega.MatchError(gomega.ContainSubstring(want)), text)
		g.Expect("ran").NotTo(gomega.BeAnExistingFile())
	}
}

// besides reads the path and then an object that differs from one of its own. The error says where that one stands.
func besides(t *testing.T, path, object string) error {
	_, err := read(t, "---\n"+object, "", path, "-")
	return err
}
