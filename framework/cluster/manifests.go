package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"sigs.k8s.io/e2e-framework/klient/decoder"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/podproof/podproof/fixtures"
)

// kustomize keeps its schema in globals.
var kustomizing sync.Mutex

// Render builds the kustomize base in the named folder of fixtures/, with an overlay on top, into typed objects.
func Render(ctx context.Context, base string, overlay types.Kustomization) ([]k8s.Object, error) {
	return RenderWith(ctx, base, nil, overlay)
}

// RenderWith is Render for a base that lacks some of its files, which are given by name.
func RenderWith(ctx context.Context, base string, given map[string][]byte, overlay types.Kustomization) ([]k8s.Object, error) {
	manifests, err := kustomize(base, given, overlay)
	if err != nil {
		return nil, fmt.Errorf("build fixtures/%s: %w", base, err)
	}
	objects, err := decoder.DecodeAll(ctx, bytes.NewReader(manifests))
	if err != nil {
		return nil, fmt.Errorf("decode fixtures/%s: %w", base, err)
	}
	return objects, nil
}

func kustomize(base string, given map[string][]byte, overlay types.Kustomization) ([]byte, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(fixtures.Files, base, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fixtures.Files.ReadFile(name)
		if err != nil {
			return err
		}
		return files.WriteFile(path.Join("/fixtures", name), content)
	})
	if err != nil {
		return nil, err
	}
	for name, content := range given {
		if err := files.WriteFile(path.Join("/fixtures", base, name), content); err != nil {
			return nil, err
		}
	}
	overlay.Resources = []string{path.Join("../fixtures", base)}
	text, err := yaml.Marshal(overlay)
	if err != nil {
		return nil, err
	}
	if err := files.WriteFile("/overlay/kustomization.yaml", text); err != nil {
		return nil, err
	}
	kustomizing.Lock()
	defer kustomizing.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/overlay")
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}
