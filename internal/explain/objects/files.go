package objects

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podproof/podproof/internal/document"
)

// limits admit kubectl's YAML for some 10,000 pods, and the schema of any CRD.
var limits = document.Limits{Bytes: 128 << 20, Depth: 200, Values: 8_000_000}

// FromFiles reads files, folders and document.Stdin. A namespace, if given, goes to the objects that have none.
func FromFiles(paths []string, stdin io.Reader, namespace string) (*Set, error) {
	reader := fileReader{newSet(), namespace}
	for _, path := range paths {
		files, err := manifestsAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			documents, err := document.Read(file, stdin, limits)
			if err != nil {
				return nil, err
			}
			if len(documents) == 0 {
				reader.set.Notes = append(reader.set.Notes, document.Name(file)+" is empty")
			}
			if err := reader.readAll(documents, typeMeta{}); err != nil {
				return nil, err
			}
		}
	}
	reader.set.link()
	return reader.set, nil
}

// manifestsAt gives the YAML and JSON files in and below a folder, or else the path itself.
func manifestsAt(path string) ([]string, error) {
	if info, err := os.Stat(path); path == document.Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	// The separator has the walk follow a symlink to a folder.
	top := filepath.Clean(path) + string(filepath.Separator)
	err := filepath.WalkDir(top, func(file string, entry os.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != top && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return files, err
}

type fileReader struct {
	set       *Set
	namespace string
}

type typeMeta struct{ apiVersion, kind string }

// readAll reads objects, whose type may be implied by the list that holds them.
func (r fileReader) readAll(nodes []document.Node, implied typeMeta) error {
	for _, node := range nodes {
		if err := r.read(node, implied); err != nil {
			return err
		}
	}
	return nil
}

func (r fileReader) read(node document.Node, implied typeMeta) error {
	switch {
	case node.IsNull():
		return nil
	case node.IsList():
		return r.readAll(node.Items(), implied)
	case !node.IsMapping():
		return node.Errorf("%.40q is not a Kubernetes object; kubectl get needs -o yaml or -o json", node.Value)
	}
	is := typeMeta{cmp.Or(text(node, "apiVersion"), implied.apiVersion), cmp.Or(text(node, "kind"), implied.kind)}
	if of, listed := strings.CutSuffix(is.kind, "List"); listed {
		items, found := at(node, "items")
		if _, known := Kind(of).info(); !found || !known && of != "" {
			return nil
		}
		if !items.IsList() {
			return items.Errorf("items must be a list")
		}
		// The API server's own lists say the kind only once.
		return r.readAll(items.Items(), typeMeta{is.apiVersion, of})
	}
	if is.kind == "" {
		if _, found := node.Field("metadata"); found {
			return node.Errorf("this object has no kind")
		}
		r.note(node, "skipped a document that has no kind")
		return nil
	}
	info, known := Kind(is.kind).info()
	if known && is.apiVersion == "" {
		return node.Errorf("this %s has no apiVersion", is.kind)
	}
	if !known || !info.servedAt(is.apiVersion) {
		return r.skip(node, is)
	}
	return r.readObject(node, info)
}

// skip passes over an unrelated kind, but not over a known one that is misspelt.
func (r fileReader) skip(node document.Node, is typeMeta) error {
	_, hasPods := at(node, "spec", "template", "spec", "containers")
	group, _, _ := strings.Cut(is.apiVersion, "/")
	// The group of a custom resource has a dot.
	custom := strings.Contains(group, ".") && !strings.EqualFold(group, storagev1.GroupName)
	alike := slices.ContainsFunc(kinds, func(info kindInfo) bool { return strings.EqualFold(string(info.kind), is.kind) })
	switch {
	case !custom && (hasPods || alike):
		return node.Errorf("Kubernetes has no kind %.40q in %.40q", is.kind, is.apiVersion)
	case hasPods:
		r.note(node, fmt.Sprintf("skipped a %s of %s, whose pods explain does not know; give it one of the pods", is.kind, is.apiVersion))
	}
	return nil
}

// servedAt tells a kind from a custom resource of the same name. It admits the groups that the kind has had.
func (k kindInfo) servedAt(apiVersion string) bool {
	group, _, found := strings.Cut(apiVersion, "/")
	if !found {
		group = ""
	}
	return group == k.group || group == "" || group == "extensions" || group == eventsv1.GroupName
}

func (r fileReader) readObject(node document.Node, info kindInfo) error {
	object, err := info.decode(node)
	if err != nil {
		return err
	}
	if err := check(node, info); err != nil {
		return err
	}
	if accessor, err := meta.Accessor(object); err == nil && info.namespaced && accessor.GetNamespace() == "" {
		accessor.SetNamespace(r.namespace)
	}
	if w := r.set.add(object); w != nil {
		spec, _ := at(node, info.kind.SpecPath()...)
		defaultVolumes(spec, w.Spec)
		w.Ignored = ignoredKeys(node, info.kind)
	}
	return nil
}

func (r fileReader) note(node document.Node, message string) {
	r.set.Notes = append(r.set.Notes, node.Errorf("%s", message).Error())
}

// defaultVolumes makes an emptyDir of a volume that has only a name, as the API server does.
// One with a key that no source has stays without a source, and so of an unknown type.
func defaultVolumes(node document.Node, spec *corev1.PodSpec) {
	volumes, _ := node.Field("volumes")
	bare := map[string]bool{}
	for _, volume := range volumes.Items() {
		name := text(volume, "name")
		bare[name] = true
		for key, value := range volume.Pairs() {
			bare[name] = bare[name] && (key.Value == "name" || value.IsNull())
		}
	}
	for i := range spec.Volumes {
		if volume := &spec.Volumes[i]; bare[volume.Name] && volume.VolumeSource == (corev1.VolumeSource{}) {
			volume.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
}

// decodeEvent takes an event of either API group.
func decodeEvent(node document.Node) (runtime.Object, error) {
	if _, newer := node.Field("regarding"); !newer {
		return decode[corev1.Event](node)
	}
	from, err := document.Decode[eventsv1.Event](node)
	event := &corev1.Event{
		ObjectMeta: from.ObjectMeta, InvolvedObject: from.Regarding, Reason: from.Reason, Message: from.Note, Type: from.Type,
		EventTime: from.EventTime, LastTimestamp: from.DeprecatedLastTimestamp,
	}
	if from.Series != nil {
		event.Series = &corev1.EventSeries{LastObservedTime: from.Series.LastObservedTime}
	}
	return event, err
}

// at follows keys down from a node.
func at(node document.Node, keys ...string) (document.Node, bool) {
	for _, key := range keys {
		var found bool
		if node, found = node.Field(key); !found || node.IsNull() {
			return document.Node{}, false
		}
	}
	return node, true
}

func text(node document.Node, keys ...string) string {
	if field, found := at(node, keys...); found {
		return field.Value
	}
	return ""
}
