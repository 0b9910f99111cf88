package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	switch {
	case f.visited[resolved], !isTop && slices.Contains([]string{".git", ".github", "node_modules"}, name):
	case err != nil, info.IsDir() && !isTop && strings.HasPrefix(name, "."), !info.IsDir() && !info.Mode().IsRegular():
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

// mayHoldObjects tells a template or a misnamed manifest, which is worth a note, from source code, prose and pictures.
func mayHoldObjects(path string) bool {
	switch filepath.Ext(path) {
	case ".jsonnet", ".cue":
		return true
	case ".md":
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 64<<10))
	return err != nil || looksLikeObjects(string(start))
}

var topKey = regexp.MustCompile(`(?m)^(apiVersion|kind):`)

func looksLikeObjects(text string) bool {
	return strings.Contains(text, "apiVersion") && strings.Contains(text, "kind") || topKey.MatchString(text)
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
	k := f.buildKustomizations()
	var parts []*part
	for _, file := range f.files {
		var p *part
		var err error
		switch built := k.built[file]; {
		case k.used[f.real[file]]:
		case built.err != nil && filepath.Dir(file) == filepath.Clean(path):
			return nil, built.err
		case kustomization.IsFile(file) && len(built.Documents) == 0 && isComponent(file):
			// It only patches, and no kustomization here uses it.
			r.unread = append(r.unread, file)
		case built.err != nil:
			r.skip(file, built.err)
		case kustomization.IsFile(file):
			p, err = r.readBuilt(file, built.Documents)
		case filepath.Base(file) == chart.File:
			if p, err = r.readChart(ctx, filepath.Dir(file)); err != nil {
				r.skip(file, err)
				continue
			}
		case isManifest(file) && !isBelow(file, k.roots):
			p, err = r.readManifest(file)
		case mayHoldObjects(file):
			r.unread = append(r.unread, file)
		}
		switch {
		case err == nil && p != nil:
			parts = append(parts, p)
		case err == nil:
		case errors.Is(err, document.ErrTemplate):
			r.note(fmt.Errorf("skipped %w", err))
		case placeholder.MatchString(err.Error()):
			r.note(fmt.Errorf("skipped %w; %w", err, document.ErrTemplate))
		default:
			r.faults = append(r.faults, err)
		}
	}
	r.unread = append(r.unread, f.unread...)
	return r.joinBelow(path, parts)
}

// placeholder is a quoted value that envsubst, sed or the reader is meant to replace.
var placeholder = regexp.MustCompile(`"[^" ]*(\$[{(]?\w|\{\{|<[^>]+>|__\w+__)`)

// readManifest gives no part for a file of another tool, such as package.json.
func (r *fileReader) readManifest(path string) (*part, error) {
	file, err := document.Load(path, nil, limits)
	switch {
	case err != nil:
		return nil, err
	case !looksLikeObjects(file.Text):
		r.notObjects = append(r.notObjects, path)
		return nil, nil
	}
	return r.readFile(file)
}

// skip notes a chart or a kustomization that gives no objects. Many need values, secrets or downloads that no repository holds.
func (r *fileReader) skip(file string, err error) {
	// The outer error only names it again.
	why := strings.Join(strings.Fields(cmp.Or(errors.Unwrap(err), err).Error()), " ")
	if here, err := os.Getwd(); err == nil && here != "/" {
		why = strings.ReplaceAll(why, here+string(filepath.Separator), "")
	}
	r.unbuilt = append(r.unbuilt, fmt.Sprintf("skipped %s: %.400s", file, why))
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
