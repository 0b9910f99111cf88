// Package kustomization builds a user's kustomization as `kustomize build` does, within limits and without plugins.
package kustomization

import (
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/podproof/podproof/framework/input/document"
)

// IsFile reports whether a file of this name makes its folder a kustomization.
func IsFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// Built is what came of a kustomization.
type Built struct {
	Documents []document.Node
	// Files are those that were read, by absolute paths without symlinks.
	Files []string
}

// Build builds the kustomization in the folder, and fetches the remote resources that it names.
// Its documents have the lines of kustomize's output.
func Build(dir string, limits document.Limits) (Built, error) {
	files := &guardedFiles{FileSystem: filesys.MakeFsOnDisk(), limits: limits}
	resources, err := files.build(dir)
	var text []byte
	if err == nil {
		text, err = resources.AsYaml()
	}
	if err != nil {
		return Built{}, err
	}
	documents, err := document.Parse("the kustomization in "+dir, text, limits)
	return Built{documents, files.read}, err
}

// BuildOffline is Build with no network. Each document has the file and the lines of the resource that it was made from.
func BuildOffline(dir string, limits document.Limits) (Built, error) {
	files := &guardedFiles{FileSystem: filesys.MakeFsOnDisk(), limits: limits, offline: true, roots: map[string]string{}}
	resources, err := files.build(dir)
	if err != nil {
		return Built{}, err
	}
	documents, err := atOrigins(resources, dir, limits)
	return Built{documents, files.read}, err
}

// guardedFiles looks at each file before kustomize gets it, which has no limits and no option to stay offline.
type guardedFiles struct {
	filesys.FileSystem
	limits  document.Limits
	offline bool
	read    []string
	// roots gives the folder of each kustomization's file, which a symlink may have put elsewhere under another name.
	roots map[string]string
	// checking are the kustomizations whose plugins are being looked at.
	checking []string
	// refusal is kept, since kustomize buries an error in its own or passes over it.
	refusal error
}

func (f *guardedFiles) build(dir string) (resources resmap.ResMap, err error) {
	// kustomize panics on some input, such as a comma in a name.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize crashed on %s; check its names and namespaces: %v", dir, cause)
		}
	}()
	// kustomize would take a relative path such as github.com/a/b for a repository.
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resources, err = krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(f, absolute)
	switch {
	case f.refusal != nil:
		return nil, f.refusal
	case err != nil:
		return nil, fmt.Errorf("build the kustomization in %s: %w", dir, err)
	}
	return resources, nil
}

// CleanedAbs is how kustomize resolves each path before it reads the file.
func (f *guardedFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	dir, name, err := f.FileSystem.CleanedAbs(path)
	if f.offline && IsFile(path) {
		f.roots[dir.Join(name)] = filepath.Dir(path)
	}
	return dir, name, err
}

func (f *guardedFiles) ReadFile(path string) (text []byte, err error) {
	if err := f.limits.Check(path); err != nil {
		f.refusal = err
		return nil, err
	}
	if text, err = f.FileSystem.ReadFile(path); err != nil {
		return nil, err
	}
	f.read = append(f.read, path)
	if f.roots[path] == "" {
		return text, nil
	}
	if err := f.checkLocal(path, text); err != nil {
		f.refusal = err
		return nil, err
	}
	return withOrigins(text), nil
}
