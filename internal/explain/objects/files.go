package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/input/kustomization"
)

// limits admit kubectl's JSON for more than 10,000 pods, and the schema of any CRD.
var limits = document.Limits{Bytes: 240 << 20, Depth: 200, Values: 16_000_000}

// mostNotes keeps a fault that each of a thousand objects has from burying the answer.
const mostNotes = 50

// FileOptions say how files are read.
type FileOptions struct {
	// Namespace, if given, goes to the objects that have none, and to charts.
	Namespace string
	// Chart applies to every chart.
	Chart chart.Options
}

// FromFiles reads files, charts, kustomizations, folders of them and document.Stdin.
// They make one set, but for those that define an object in different ways: each of these gets its own.
// Whatever it passes over that could change an answer is in the first set's Notes.
// If only some files of a folder are faulty, it returns the sets of the others along with the error.
func FromFiles(ctx context.Context, paths []string, stdin io.Reader, options FileOptions) ([]*Set, error) {
	options.Chart.Namespace = options.Namespace
	charts, err := chart.NewRenderer(options.Chart, limits)
	if err != nil {
		return nil, err
	}
	r := &fileReader{namespace: options.Namespace, charts: charts, stdin: stdin}
	parts := make([]*part, len(paths))
	for i, path := range paths {
		if parts[i], err = r.readPath(ctx, path); err != nil {
			return nil, err
		}
	}
	if !r.sawChart && options.Chart.Customized() {
		return nil, errors.New("values and a release's name are for a Helm chart, and the files hold none")
	}
	whole, err := r.join(strings.Join(paths, ", "), parts)
	if err != nil {
		return nil, err
	}
	sets := whole.sets(nil)
	if len(r.faults) > 0 && !slices.ContainsFunc(sets, func(s *Set) bool { return len(s.Workloads) > 0 }) {
		return nil, errors.Join(r.faults...)
	}
	sets[0].Notes = r.allNotes()
	return sets, errors.Join(r.faults...)
}

type fileReader struct {
	namespace string
	charts    chart.Renderer
	stdin     io.Reader
	sawChart  bool
	// faults are those of the files in folders.
	faults       []error
	notes        []string
	noted        int
	unknownKinds []string
	// notObjects are the YAML and JSON files of other tools, and unread the other entries of folders.
	notObjects, unread []string
	// unbuilt says why each chart or kustomization was skipped.
	unbuilt []string
}

func (r *fileReader) readPath(ctx context.Context, path string) (*part, error) {
	switch info, err := os.Stat(path); {
	case path == document.Stdin || err != nil:
	case chart.Is(path):
		return r.readChart(ctx, path)
	case info.IsDir():
		return r.readFolder(ctx, path)
	case kustomization.IsFile(path):
		built, err := kustomization.BuildOffline(filepath.Dir(path), limits)
		if err != nil {
			return nil, err
		}
		return r.readBuilt(path, built.Documents)
	}
	file, err := document.Load(path, r.stdin, limits)
	if err != nil {
		return nil, err
	}
	p, err := r.readFile(file)
	p.named = true
	return p, err
}

func (r *fileReader) readChart(ctx context.Context, path string) (*part, error) {
	r.sawChart = true
	documents, err := r.charts.Render(ctx, path)
	if err != nil {
		return nil, err
	}
	return r.readBuilt(path, documents)
}

func (r *fileReader) readBuilt(name string, documents []document.Node) (*part, error) {
	o := &objectReader{fileReader: r, part: newPart(name), built: true}
	return o.done(o.readAll(documents, typeMeta{}))
}

func (r *fileReader) readFile(file document.File) (*part, error) {
	o := &objectReader{fileReader: r, part: newPart(file.Name)}
	return o.done(file.Each(func(node document.Node) error { return o.read(node, typeMeta{}) }))
}

// note words only those that will be shown, since a suggested spelling is costly.
func (r *fileReader) note(notes ...error) {
	for _, note := range notes {
		if r.noted++; r.noted <= mostNotes {
			r.notes = append(r.notes, note.Error())
		}
	}
}

func (r *fileReader) allNotes() []string {
	notes := slices.Concat(r.unbuilt, r.notes)
	if more := r.noted - mostNotes; more > 0 {
		notes = append(notes, fmt.Sprintf("%d more notes on the files are left out", more))
	}
	skipped := func(what string, names []string) {
		if len(names) > 0 {
			notes = append(notes, "skipped "+what+": "+some(slices.Compact(slices.Sorted(slices.Values(names)))))
		}
	}
	skipped("what is hidden, no YAML or JSON file, or used by no kustomization", r.unread)
	skipped("files that hold no Kubernetes object", r.notObjects)
	skipped("kinds that explain does not know, and that may make pods", r.unknownKinds)
	return notes
}

// some lists the first few.
func some(names []string) string {
	const few = 10
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
