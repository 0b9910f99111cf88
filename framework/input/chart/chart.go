// Package chart renders a user's Helm chart as `helm template` does, with Helm's own library and no network.
package chart

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/podproof/podproof/framework/input/document"
)

// File makes its folder a chart.
const File = chartutil.ChartfileName

// Options are those of `helm template`.
type Options struct {
	// ValuesFiles and then Set, such as persistence.enabled=true, apply in their order.
	ValuesFiles, Set []string
	// Release is the chart's name if empty, and Namespace is default.
	Release, Namespace string
	// Kubernetes, if nil, is the version of podproof's client library.
	Kubernetes *version.Version
	// Install asks for what `helm install` applies: the CRDs first, and no hook of an upgrade, a rollback or a deletion.
	Install bool
}

// Customized reports whether the options say anything that only a chart can use.
func (o Options) Customized() bool { return len(o.ValuesFiles)+len(o.Set) > 0 || o.Release != "" }

// Is reports whether the path is a chart's folder, its Chart.yaml, or a packaged chart.
func Is(path string) bool {
	_, err := os.Stat(filepath.Join(path, File))
	return err == nil || filepath.Base(path) == File || strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")
}

// Renderer renders any number of charts with the same values.
type Renderer struct {
	Options
	values map[string]any
	limits document.Limits
}

// NewRenderer reads the values. The limits hold for their files, and for what each template gives.
func NewRenderer(options Options, limits document.Limits) (Renderer, error) {
	r := Renderer{options, map[string]any{}, limits}
	if options.Release != "" {
		if err := chartutil.ValidateReleaseName(options.Release); err != nil {
			return r, fmt.Errorf("%.70q cannot be the name of a release; use up to 53 small letters, digits and dashes", options.Release)
		}
	}
	for _, path := range options.ValuesFiles {
		file, err := document.Load(path, os.Stdin, limits)
		if err != nil {
			return r, err
		}
		more, err := loader.LoadValues(strings.NewReader(file.Text))
		if err != nil {
			// Of a syntax error, this one gives the line and the likely cause.
			_, syntax := document.Parse(file.Name, []byte(file.Text), limits)
			return r, cmp.Or[error](syntax, document.Error{File: file.Name, Problem: "these are no values for a chart: " + err.Error()})
		}
		r.values = loader.MergeMaps(r.values, more)
	}
	for _, set := range options.Set {
		if err := strvals.ParseInto(set, r.values); err != nil {
			return r, fmt.Errorf("a chart's value is set as KEY=VALUE: %w", err)
		}
	}
	return r, nil
}

// separator is a --- that a template has joined to the next line. Helm splits there, though YAML would not.
var separator = regexp.MustCompile(`(?m)^---[ \t]*(\S)`)

// Render gives the chart's objects, but for its tests. Each node has the path of its template, and a line there.
func (r Renderer) Render(ctx context.Context, source string) ([]document.Node, error) {
	if filepath.Base(source) == File {
		source = filepath.Dir(source)
	}
	chart, err := load(source)
	var rendered map[string]string
	if err == nil {
		rendered, err = r.execute(ctx, chart, source)
	}
	if err != nil {
		return nil, fmt.Errorf("render the chart %s: %w", source, err)
	}
	names, templates := slices.Sorted(maps.Keys(rendered)), templatesOf(chart)
	if r.Install {
		for _, crd := range slices.Backward(chart.CRDObjects()) {
			names, rendered[crd.Filename], templates[crd.Filename] = slices.Insert(names, 0, crd.Filename), string(crd.File.Data), string(crd.File.Data)
		}
	}
	var all []document.Node
	for _, name := range names {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		file := filepath.Join(source, strings.TrimPrefix(name, chart.Name()))
		documents, err := document.Parse(file+", as rendered", separator.ReplaceAll([]byte(rendered[name]), []byte("---\n$1")), r.limits)
		if err != nil {
			return nil, err
		}
		locate(documents, templates[name])
		for _, doc := range slices.DeleteFunc(documents, r.leavesOut) {
			all = append(all, document.Node{Node: doc.Node, File: file})
		}
	}
	return all, nil
}

// execute has no cluster, so lookup finds nothing, and the engine resolves no name.
func (r Renderer) execute(ctx context.Context, chart *helm.Chart, source string) (map[string]string, error) {
	if err := chartutil.ProcessDependencies(chart, r.values); err != nil {
		return nil, err
	}
	if missing := missingDependencies(chart); len(missing) > 0 {
		return nil, fmt.Errorf("its charts folder lacks %s, and podproof downloads nothing; run `helm dependency build %s`", strings.Join(missing, ", "), source)
	}
	capabilities, err := r.capabilities()
	if err != nil {
		return nil, err
	}
	if wanted, given := chart.Metadata.KubeVersion, capabilities.KubeVersion.String(); r.Install && r.Kubernetes != nil && wanted != "" && !chartutil.IsCompatibleRange(wanted, given) {
		return nil, fmt.Errorf("it is for Kubernetes %s, not %s", wanted, given)
	}
	release := common.ReleaseOptions{Name: cmp.Or(r.Release, chart.Name()), Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	// A schema may refer to others by URL, which Helm would fetch.
	const skipSchema = true
	top, err := util.ToRenderValuesWithSchemaValidation(chart, r.values, release, capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	return engine.Engine{}.RenderWithContext(ctx, chart, top)
}

// capabilities are those of a cluster with default settings, which also lists its kinds, and serves no alpha or beta API.
func (o Options) capabilities() (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.APIVersions = nil
	for kind := range scheme.Scheme.AllKnownTypes() {
		if stable.MatchString(kind.Version) {
			capabilities.APIVersions = append(capabilities.APIVersions, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	capabilities.APIVersions = slices.Compact(slices.Sorted(slices.Values(capabilities.APIVersions)))
	if v := o.Kubernetes; v != nil {
		kubernetes, err := common.ParseKubeVersion(fmt.Sprintf("v%d.%d.%d", v.Major(), v.Minor(), v.Patch()))
		if err != nil {
			return nil, err
		}
		capabilities.KubeVersion = *kubernetes
	}
	return capabilities, nil
}

var stable = regexp.MustCompile(`^v\d+$`)

// templatesOf gives the text of each template, by the name that the engine gives it.
func templatesOf(chart *helm.Chart) map[string]string {
	templates := map[string]string{}
	for _, template := range chart.Templates {
		templates[path.Join(chart.ChartFullPath(), template.Name)] = string(template.Data)
	}
	for _, dependency := range chart.Dependencies() {
		maps.Copy(templates, templatesOf(dependency))
	}
	return templates
}

func (o Options) leavesOut(object document.Node) bool {
	metadata, _ := object.Field("metadata")
	annotations, _ := metadata.Field("annotations")
	hooks, isHook := annotations.Field("helm.sh/hook")
	return isHook && (strings.Contains(hooks.Value, "test") || o.Install && !strings.Contains(hooks.Value, "install"))
}
