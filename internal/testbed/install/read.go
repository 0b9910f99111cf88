// Package install puts a vendor's driver on a kind cluster of podproof's own.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/input/kustomization"
	"github.com/podproof/podproof/internal/testbed/images"
)

// An operator's CRDs run to megabytes.
var limits = document.Limits{Bytes: 32 << 20, Depth: 200, Values: 2_000_000}

// Driver is manifests, and the archives of their images.
type Driver struct {
	objects []*unstructured.Unstructured
	// Archives have been checked to hold named images.
	Archives []string
}

// Read reads manifests, folders of them, kustomizations and charts, and checks the archives. Every error is a fault in one of them.
func Read(ctx context.Context, paths, archives []string, release chart.Options) (*Driver, error) {
	d := &Driver{Archives: archives}
	release.Install = true
	charts, err := chart.NewRenderer(release, limits)
	switch namespace := release.Namespace; {
	case err != nil:
		return nil, err
	case (release.Customized() || namespace != "") && !slices.ContainsFunc(paths, chart.Is):
		return nil, errors.New("values and a release are for a Helm chart, and --install names none")
	case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
		return nil, fmt.Errorf("%.70q cannot be the name of a namespace", namespace)
	case namespace != "":
		// It comes first, so that a manifest's own Namespace, with its labels, replaces it.
		d.objects = []*unstructured.Unstructured{{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": namespace}}}}
	}
	for _, path := range paths {
		before := len(d.objects)
		if chart.Is(path) {
			err = d.addChart(ctx, charts, path)
		} else {
			err = d.addManifests(path)
		}
		if err != nil {
			return nil, err
		}
		if len(d.objects) == before {
			return nil, document.Error{File: path, Problem: "it holds no Kubernetes object"}
		}
	}
	for _, archive := range archives {
		if err := images.CheckNamed(ctx, archive); err != nil {
			return nil, fmt.Errorf("%s: %w", archive, err)
		}
	}
	return d, nil
}

// addChart gives the release's namespace to each object that names none. The API server drops it from a kind that has none.
func (d *Driver) addChart(ctx context.Context, charts chart.Renderer, path string) error {
	before := len(d.objects)
	documents, err := charts.Render(ctx, path)
	if err := cmp.Or(err, d.add(documents)); err != nil {
		return err
	}
	for _, object := range d.objects[before:] {
		object.SetNamespace(cmp.Or(object.GetNamespace(), charts.Namespace))
	}
	return nil
}

func (d *Driver) addManifests(path string) error {
	documents, err := documentsAt(path)
	return cmp.Or(err, d.add(documents))
}

func documentsAt(path string) ([]document.Node, error) {
	entries, err := os.ReadDir(path)
	switch {
	case kustomization.IsFile(path):
		return kustomize(filepath.Dir(path))
	case err != nil:
		// It is a file, or else Read says what is wrong with it.
		return document.Read(path, os.Stdin, limits)
	case slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return kustomization.IsFile(entry.Name()) }):
		return kustomize(path)
	}
	var all []document.Node
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if !isManifest || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		documents, err := document.Read(filepath.Join(path, entry.Name()), nil, limits)
		if err != nil {
			return nil, err
		}
		all = append(all, documents...)
	}
	return all, nil
}

func kustomize(dir string) ([]document.Node, error) {
	built, err := kustomization.Build(dir, limits)
	return built.Documents, err
}

func (d *Driver) add(documents []document.Node) error {
	for _, doc := range documents {
		object := &unstructured.Unstructured{}
		err := doc.CheckOneObject()
		if err == nil && doc.IsMapping() {
			object.Object, _, err = document.Decode[map[string]any](doc)
		}
		items, hasItems := doc.Field("items")
		switch {
		case err != nil:
		case hasItems && strings.HasSuffix(object.GetKind(), "List"):
			err = d.add(items.Items())
		case object.GetAPIVersion() != "" && object.GetKind() != "" && object.GetName() == "":
			err = doc.Errorf("this %.70s has no metadata.name", object.GetKind())
		case object.GetAPIVersion() == "" || object.GetKind() == "":
			err = doc.Errorf("this is no Kubernetes object, which has apiVersion, kind and metadata.name")
		default:
			preferLoadedImages(object)
			d.objects = append(d.objects, object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// preferLoadedImages keeps a kubelet from pulling what an archive has supplied, as it would for Always or the tag latest.
func preferLoadedImages(object *unstructured.Unstructured) {
	podSpec := []string{"spec", "template", "spec"}
	if object.GetKind() == "Pod" {
		podSpec = podSpec[:1]
	}
	for _, list := range []string{"initContainers", "containers"} {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, append(slices.Clip(podSpec), list)...)
		containers, _ := field.([]any)
		for _, container := range containers {
			if fields, ok := container.(map[string]any); ok && fields["imagePullPolicy"] != "Never" {
				fields["imagePullPolicy"] = "IfNotPresent"
			}
		}
	}
}

func (d *Driver) named(kind string) []string {
	var names []string
	for _, object := range d.objects {
		if object.GetKind() == kind {
			names = append(names, object.GetName())
		}
	}
	return names
}

// Classes names the storage classes among the manifests.
func (d *Driver) Classes() []string { return d.named("StorageClass") }
