package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/podproof/podproof/framework/input/document"
)

// objectReader reads the documents of one file, chart or kustomization.
type objectReader struct {
	*fileReader
	part  *part
	built bool
	// objects counts those of any kind.
	objects, workloads int
}

func (r *objectReader) done(err error) (*part, error) {
	if err == nil && r.objects == 0 {
		r.note(fmt.Errorf("%s is empty", r.part.name))
	}
	return r.part, err
}

type typeMeta struct{ apiVersion, kind string }

// readAll reads objects, whose type may be implied by the list that holds them.
func (r *objectReader) readAll(nodes []document.Node, implied typeMeta) error {
	for _, node := range nodes {
		if err := r.read(node, implied); err != nil {
			return err
		}
	}
	return nil
}

func (r *objectReader) read(node document.Node, implied typeMeta) error {
	switch {
	case node.IsNull():
		return nil
	case node.IsList():
		return r.readAll(node.Items(), implied)
	case !node.IsMapping():
		return node.Errorf("%.40q is not a Kubernetes object; kubectl get needs -o yaml or -o json", node.Value)
	}
	if err := node.CheckOneObject(); err != nil {
		return err
	}
	is := typeMeta{cmp.Or(text(node, "apiVersion"), implied.apiVersion), cmp.Or(text(node, "kind"), implied.kind)}
	if of, listed := strings.CutSuffix(is.kind, "List"); listed && (of == "" || isBuiltIn(typeMeta{is.apiVersion, of})) {
		items, found := node.Field("items")
		if !found || !items.IsList() && !items.IsNull() {
			return node.Top().Key("items").Errorf("must be a list")
		}
		// The API server's own lists say the kind only once.
		return r.readAll(items.Items(), typeMeta{is.apiVersion, of})
	}
	r.objects++
	switch info := Kind(is.kind).info(); {
	case is.kind == "" && text(node, "metadata.name") != "":
		return node.Errorf("this object has no kind")
	case is.kind == "":
		r.note(node.Errorf("skipped a document that has no kind"))
	case info.kind != "" && is.apiVersion == "":
		return node.Errorf("this %s has no apiVersion", is.kind)
	case info.servedAt(is.apiVersion):
		return r.readKnown(node, info)
	case !isBuiltIn(is):
		return r.readCustom(node, is)
	}
	return nil
}

// isBuiltIn tells the kinds of Kubernetes itself. Those that explain does not read make no pods.
func isBuiltIn(is typeMeta) bool {
	kind := schema.FromAPIVersionAndKind(is.apiVersion, is.kind)
	return Kind(is.kind).info().servedAt(is.apiVersion) || scheme.Scheme.Recognizes(kind) ||
		kind.Group == "apiextensions.k8s.io" || kind.Group == "apiregistration.k8s.io"
}

// servedAt tells a kind from a custom resource of the same name. It admits the groups that the kind has had.
func (k kindInfo) servedAt(apiVersion string) bool {
	group, _, grouped := strings.Cut(apiVersion, "/")
	return k.kind != "" && (!grouped || slices.Contains([]string{k.group, "", "extensions", eventsv1.GroupName}, group))
}

func (r *objectReader) readKnown(node document.Node, info kindInfo) error {
	object, dropped, err := info.decode(node)
	if info.kind == Service && err != nil {
		// No answer needs more of a Service than that it exists.
		object, err = &corev1.Service{ObjectMeta: metaOf(node)}, nil
	}
	if err := cmp.Or(err, check(node, info)); err != nil {
		return err
	}
	// A cluster writes events and each status, so what is unknown there is only new.
	dropped = slices.DeleteFunc(dropped, func(err error) bool {
		key, unknown := errors.AsType[document.UnknownKey](err)
		return info.kind == Event || info.kind == Service || unknown && key.Path[0] == "status"
	})
	if info.namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), r.namespace))
	} else {
		object.SetNamespace("")
	}
	if w := workloadOf(object); w != nil {
		w.Ignored = w.ignoredKeys(nil, dropped)
		// These become findings.
		dropped = slices.DeleteFunc(dropped, func(err error) bool {
			key, unknown := errors.AsType[document.UnknownKey](err)
			return unknown && slices.ContainsFunc(w.Ignored, func(k IgnoredKey) bool { return slices.Equal(k.Path, key.Path) })
		})
		r.keepWorkload(w, node, at(node, info.specPath))
	} else {
		r.keep(&entry{identity: identity{kind: info.kind, key: KeyOf(object)}, object: object}, node)
	}
	r.note(dropped...)
	return nil
}

func metaOf(node document.Node) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: text(node, "metadata.name"), Namespace: text(node, "metadata.namespace")}
}

// mostKept is how many of a file's workloads keep the lines of their fields, which take ten times their own memory.
const mostKept = 200

func (r *objectReader) keepWorkload(w *Workload, node, spec document.Node) {
	defaultVolumes(spec, w.Spec)
	w.at = positionOf(node)
	if r.workloads++; r.workloads <= mostKept {
		w.node = node.Clone()
	}
	r.keep(&entry{identity: w.identity(), object: w.Object, workload: w}, node)
}

func (r *objectReader) keep(e *entry, node document.Node) {
	e.at, e.built = positionOf(node), r.built
	if earlier := r.part.add(e); earlier != nil && !e.same(earlier) {
		r.note(fmt.Errorf("%s: this %s replaces a different one at %s, as it would for kubectl apply", e.at, e.identity, earlier.at))
	}
}

// defaultVolumes makes an emptyDir of a volume that has only a name, as the API server does.
// One with a key that no source has stays without a source, and so of an unknown type.
func defaultVolumes(node document.Node, spec *corev1.PodSpec) {
	bare := map[string]bool{}
	for _, volume := range find(node, "volumes.*") {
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
func decodeEvent(node document.Node) (metav1.Object, []error, error) {
	if _, newer := node.Field("regarding"); !newer {
		return decode[corev1.Event](node)
	}
	from, dropped, err := document.Decode[eventsv1.Event](node)
	event := &corev1.Event{
		ObjectMeta: from.ObjectMeta, InvolvedObject: from.Regarding, Reason: from.Reason, Message: from.Note, Type: from.Type,
		EventTime: from.EventTime, LastTimestamp: from.DeprecatedLastTimestamp,
	}
	if from.Series != nil {
		event.Series = &corev1.EventSeries{LastObservedTime: from.Series.LastObservedTime}
	}
	return event, dropped, err
}
