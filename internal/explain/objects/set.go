// Package objects gathers the Kubernetes objects that explain works from, out of files or a cluster.
package objects

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/podproof/podproof/framework/walkmeter"
)

// Key names an object. Namespace is empty for an object of a file that gives none.
type Key = cache.ObjectName

// KeyOf gives an object's key.
func KeyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: cmp.Or(object.GetName(), object.GetGenerateName())}
}

// Set is the objects of a cluster, or of files that belong together.
type Set struct {
	// Source names the files, the chart or the kustomization. It is empty for a cluster.
	Source string
	// Now is when a cluster was read. It is zero for files.
	Now time.Time
	// Workloads, pods included, are in the order in which they were read.
	Workloads []*Workload
	Claims    map[Key]*corev1.PersistentVolumeClaim
	Volumes   map[string]*corev1.PersistentVolume
	Classes   map[string]*storagev1.StorageClass
	Drivers   map[string]*storagev1.CSIDriver
	Nodes     map[string]*corev1.Node
	Services  map[Key]*corev1.Service
	// Walks holds the kubelet's metric for the few nodes that were asked.
	Walks map[string]walkmeter.Readings
	// Unmetered says why a metric is not in Walks. No answer turns on one.
	Unmetered []string
	// Notes say what was skipped or could not be read.
	Notes []string

	// namespace is the one that was read from a cluster, or empty for all.
	namespace string
	// unreadable holds the resources that the cluster would not show.
	unreadable sets.Set[string]
	workloads  map[identity]*Workload
	events     map[Key][]*corev1.Event
	// claimsByName serves the files that name no namespace.
	claimsByName map[string][]Key
}

type identity struct {
	kind Kind
	key  Key
	// template tells apart the pod templates of one custom resource.
	template string
}

func (i identity) String() string { return i.kind.Word() + " " + i.key.String() }

func newSet() *Set {
	return &Set{
		Claims: map[Key]*corev1.PersistentVolumeClaim{}, Volumes: map[string]*corev1.PersistentVolume{},
		Classes: map[string]*storagev1.StorageClass{}, Drivers: map[string]*storagev1.CSIDriver{}, Nodes: map[string]*corev1.Node{},
		Services: map[Key]*corev1.Service{}, Walks: map[string]walkmeter.Readings{}, unreadable: sets.New[string](),
		workloads: map[identity]*Workload{}, events: map[Key][]*corev1.Event{}, claimsByName: map[string][]Key{},
	}
}

// add lets a later object replace an earlier one of its name, as kubectl apply does. w is nil if it makes no pods.
func (s *Set) add(object metav1.Object, w *Workload) {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		if s.Claims[KeyOf(o)] == nil {
			s.claimsByName[o.Name] = append(s.claimsByName[o.Name], KeyOf(o))
		}
		s.Claims[KeyOf(o)] = o
	case *corev1.PersistentVolume:
		s.Volumes[o.Name] = o
	case *storagev1.StorageClass:
		s.Classes[o.Name] = o
	case *storagev1.CSIDriver:
		s.Drivers[o.Name] = o
	case *corev1.Node:
		s.Nodes[o.Name] = o
	case *corev1.Service:
		s.Services[KeyOf(o)] = o
	case *corev1.Event:
		if about := o.InvolvedObject; about.Kind == string(Pod) {
			key := Key{Namespace: cmp.Or(about.Namespace, o.Namespace), Name: about.Name}
			s.events[key] = append(s.events[key], o)
		}
	}
	if w == nil {
		return
	}
	if earlier := s.workloads[w.identity()]; earlier != nil && w.Object.GetName() != "" {
		*earlier = *w
	} else {
		s.workloads[w.identity()], s.Workloads = w, append(s.Workloads, w)
	}
}

// Live reports whether the objects come from a cluster.
func (s *Set) Live() bool { return !s.Now.IsZero() }

// Whole reports whether an object of the kind that the set lacks does not exist. Files never show that.
func (s *Set) Whole(kind Kind) bool { return s.Live() && !s.unreadable.Has(kind.resource()) }

// WholeIn is Whole for a kind that has namespaces, of which only one is read for a target.
func (s *Set) WholeIn(namespace string, kind Kind) bool {
	return s.Whole(kind) && (s.namespace == "" || s.namespace == namespace)
}

// Events returns the pod's events, oldest first. Those of an earlier pod of its name are left out.
func (s *Set) Events(pod *corev1.Pod) []*corev1.Event {
	events := slices.DeleteFunc(slices.Clone(s.events[KeyOf(pod)]), func(event *corev1.Event) bool {
		return event.InvolvedObject.UID != "" && pod.UID != "" && event.InvolvedObject.UID != pod.UID
	})
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return LastSeen(a).Compare(LastSeen(b)) })
	return events
}

// LastSeen is when the event last happened. Old and new recorders fill in different fields.
func LastSeen(event *corev1.Event) time.Time {
	times := []time.Time{event.LastTimestamp.Time, event.EventTime.Time, event.FirstTimestamp.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return cmp.Or(slices.MaxFunc(times, time.Time.Compare), event.CreationTimestamp.Time)
}

// NotFoundError is a target that does not exist.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// Select is the function of that name for one set.
func (s *Set) Select(namespace string, targets []Target) ([]*Workload, error) {
	selected, err := Select([]*Set{s}, namespace, targets)
	return slices.Concat(selected...), err
}

// Select returns the targets in each set, or without any the workloads that no other owns. An empty namespace stands for all.
func Select(all []*Set, namespace string, targets []Target) ([][]*Workload, error) {
	selected := make([][]*Workload, len(all))
	take := func(wanted func(*Workload) bool) (found bool) {
		for i, s := range all {
			for _, w := range s.Workloads {
				if (namespace == "" || w.Namespace == namespace) && wanted(w) {
					selected[i], found = append(selected[i], w), true
				}
			}
		}
		return found
	}
	if len(targets) == 0 {
		take(func(w *Workload) bool { return w.Owner == nil })
	}
	for _, target := range targets {
		if !take(func(w *Workload) bool { return w.Target() == target }) {
			return nil, all[0].notFound(namespace, target)
		}
	}
	return selected, nil
}

func (s *Set) notFound(namespace string, target Target) error {
	message := "the files hold no " + target.String()
	if s.Live() {
		message = "the cluster has no " + target.String()
	}
	if namespace != "" {
		message += " in namespace " + namespace
	}
	for _, w := range s.Workloads {
		if w.Name == target.Name && w.Kind != target.Kind {
			return NotFoundError(fmt.Sprintf("%s; there is a %s", message, w.Target()))
		}
	}
	if s.Live() {
		message += "; -n names another namespace"
	}
	return NotFoundError(message)
}
