package objects

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/input/kustomization"
	"github.com/podproof/podproof/framework/lists"
)

// folder is what lies in and below a folder.
type folder struct {
	// files has, of a chart, only its Chart.yaml.
	files []string
	// unread are the entries that may hold objects, and are left alone.
	unread []string
	// real gives a file's path without symlinks, and visited holds such paths, so that a circle of links ends.
	real    map[string]string
	visited map[string]bool
}

func (f *folder) walk(path string, isTop bool) error {
	info, err := os.Stat(path)
	// Neither call fails where Stat works.
	absolute, _ := filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(absolute)
	name := filepath.Base(path)
	hidden := !isTop && strings.HasPrefix(name, ".")
	switch {
	case f.visited[resolved], hidden && name == ".git":
	case err != nil, info.IsDir() && hidden, !info.IsDir() && !info.Mode().IsRegular():
		f.unread = append(f.unread, path)
	case !info.IsDir():
		f.files, f.real[path] = append(f.files, path), resolved
	case chart.Is(path):
		f.visited[resolved], f.files = true, append(f.files, filepath.Join(path, chart.File))
	default:
		f.visited[resolved] = true
		entries, err := os.ReadDir(path)
		for i := 0; err == nil && i < len(entries); i++ {
			err = f.walk(filepath.Join(path, entries[i].Name()), false)
		}
		return err
	}
	return nil
}

func isManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// isAside tells the files that lie beside manifests and hold none, such as README.md and .gitignore.
func isAside(path string) bool {
	name := filepath.Base(path)
	return !isManifest(name) && (strings.HasPrefix(name, ".") || filepath.Ext(name) == ".md" || name == "LICENSE")
}

// readFolder renders each chart, builds each kustomization that is no part of another, and reads the manifests outside them.
func (r *fileReader) readFolder(ctx context.Context, path string) (*part, error) {
	f := folder{real: map[string]string{}, visited: map[string]bool{}}
	if err := f.walk(path, true); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(f.files, func(file string) bool { return isManifest(file) || kustomization.IsFile(file) }) {
		return nil, fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	built, failed, used, roots := map[string]kustomization.Built{}, map[string]error{}, map[string]bool{}, map[string]bool{}
	for _, file := range f.files {
		if kustomization.IsFile(file) {
			built[file], failed[file] = kustomization.BuildOffline(filepath.Dir(file), limits)
			roots[filepath.Dir(file)] = true
			for _, part := range built[file].Files {
				used[part] = used[part] || part != f.real[file]
			}
		}
	}
	var parts []*part
	for _, file := range f.files {
		var p *part
		err := failed[file]
		switch {
		case used[f.real[file]], isAside(file):
			continue
		case err != nil && filepath.Dir(file) == filepath.Clean(path):
			return nil, err
		case err != nil:
		case filepath.Base(file) == chart.File:
			// Many a chart needs values of its own, so its fault is not the repository's.
			if p, err = r.readChart(ctx, filepath.Dir(file)); err != nil {
				r.note(fmt.Errorf("skipped a chart: %.400s", strings.Join(strings.Fields(err.Error()), " ")))
				continue
			}
		case kustomization.IsFile(file):
			p, err = r.readBuilt(file, built[file].Documents)
		case !isManifest(file), isBelow(file, roots):
			f.unread = append(f.unread, file)
		default:
			p, err = r.readManifest(file)
		}
		switch {
		case err == nil && p != nil:
			parts = append(parts, p)
		case err == nil:
		case errors.Is(err, document.ErrTemplate), errors.Is(err, kustomization.ErrNotOffline):
			r.note(fmt.Errorf("skipped %w", err))
		case placeholder.MatchString(err.Error()):
			r.note(fmt.Errorf("skipped %w; %w", err, document.ErrTemplate))
		case kustomization.IsFile(file) && isComponent(file):
			r.note(fmt.Errorf("skipped %s, a component that no kustomization here uses", file))
		default:
			r.faults = append(r.faults, err)
		}
	}
	r.unread = append(r.unread, f.unread...)
	return r.joinBelow(path, parts)
}

var (
	objectKeys = regexp.MustCompile(`(?m)^kind:`)
	// placeholder is a quoted value that envsubst, sed or the reader is meant to replace.
	placeholder = regexp.MustCompile(`"[^" ]*(\$[{(]?\w|\{\{|<[^>]+>|__\w+__)`)
)

// readManifest gives no part for a file of another tool, such as package.json.
func (r *fileReader) readManifest(path string) (*part, error) {
	file, err := document.Load(path, nil, limits)
	switch {
	case err != nil:
		return nil, err
	case !strings.Contains(file.Text, "apiVersion") && !objectKeys.MatchString(file.Text):
		r.notObjects = append(r.notObjects, path)
		return nil, nil
	}
	return r.readFile(file)
}

func isComponent(path string) bool {
	documents, _ := document.Read(path, nil, limits)
	return len(documents) > 0 && text(documents[0], "kind") == "Component"
}

func isBelow(path string, dirs map[string]bool) bool {
	dir := filepath.Dir(path)
	return dirs[dir] || dir != path && isBelow(dir, dirs)
}

// joinBelow joins the parts folder by folder, so that those of one environment stay together when it clashes with another.
func (r *fileReader) joinBelow(dir string, parts []*part) (*part, error) {
	entryOf := func(p *part) string {
		relative, _ := filepath.Rel(dir, p.name) // Its name starts with dir.
		entry, _, _ := strings.Cut(relative, string(filepath.Separator))
		return entry
	}
	var joined []*part
	for _, group := range lists.GroupBy(parts, entryOf) {
		p, err := group[0], error(nil)
		if len(group) > 1 {
			p, err = r.joinBelow(filepath.Join(dir, entryOf(p)), group)
		}
		if err != nil {
			return nil, err
		}
		joined = append(joined, p)
	}
	return r.join(dir, joined)
}
