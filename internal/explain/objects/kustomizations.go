package objects

import (
	"path/filepath"
	"slices"

	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/input/kustomization"
)

// kustomizations are those of a folder.
type kustomizations struct {
	built map[string]build
	// used has the real path of each file that is part of one, and roots their folders.
	used, roots map[string]bool
}

type build struct {
	kustomization.Built
	err error
}

// buildKustomizations starts with those that no other names, so that a base need not be built by itself.
func (f *folder) buildKustomizations() kustomizations {
	k := kustomizations{map[string]build{}, map[string]bool{}, map[string]bool{}}
	files := slices.DeleteFunc(slices.Clone(f.files), func(file string) bool { return !kustomization.IsFile(file) })
	named := map[string]bool{}
	for _, file := range files {
		top := topOf(file)
		k.roots[filepath.Dir(file)] = true
		for _, entry := range slices.Concat(find(top, "resources.*"), find(top, "bases.*"), find(top, "components.*")) {
			named[filepath.Join(filepath.Dir(file), entry.Value)] = true
		}
	}
	for _, bases := range []bool{false, true} {
		for _, file := range files {
			if named[filepath.Dir(file)] != bases || k.used[f.real[file]] {
				continue
			}
			built, err := kustomization.BuildOffline(filepath.Dir(file), limits)
			k.built[file] = build{built, err}
			for _, part := range built.Files {
				k.used[part] = k.used[part] || part != f.real[file]
			}
		}
	}
	return k
}

func isComponent(file string) bool { return text(topOf(file), "kind") == "Component" }

// topOf is zero for a file that is faulty, which its build reports.
func topOf(file string) document.Node {
	if documents, _ := document.Read(file, nil, limits); len(documents) > 0 {
		return documents[0]
	}
	return document.Node{}
}
