package objects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/input/document"
)

// Workload is a pod, or anything with a template for pods.
type Workload struct {
	Kind Kind
	Key
	// Object is the Pod, the Deployment or the like. Of a Custom kind it is only the metadata.
	Object metav1.Object
	Custom bool
	// Spec holds a volume for each claim template too. SpecPath gives the keys that lead to it from the top of the object.
	Spec     *corev1.PodSpec
	SpecPath []string
	// Annotations are the object's and its pod template's.
	Annotations map[string]string
	// Pods are those that it owns at any remove, newest first. A pod has itself.
	Pods []*corev1.Pod
	// Owner is the topmost workload above it, if one was read.
	Owner *Workload
	// Settled is true if all its pods were made from the present template.
	Settled bool
	// Ignored are the settings in its file that have no effect where they stand.
	Ignored []IgnoredKey

	claimTemplates []corev1.PersistentVolumeClaim
	// node is zero for an object of a cluster, and far down a long file.
	node document.Node
	at   Position
}

func (w *Workload) identity() identity {
	if w.Custom {
		return identity{w.Kind, w.Key, strings.Join(w.SpecPath, ".")}
	}
	return identity{kind: w.Kind, key: w.Key}
}

// Target names the workload within its namespace.
func (w *Workload) Target() Target { return Target{w.Kind, w.Name} }

// Top is the workload's owner, or else itself.
func (w *Workload) Top() *Workload { return cmp.Or(w.Owner, w) }

// OfPod is a pod taken by itself.
func OfPod(pod *corev1.Pod) *Workload {
	return &Workload{
		Kind: Pod, Key: KeyOf(pod), Object: pod, Spec: &pod.Spec, SpecPath: []string{"spec"}, Annotations: pod.Annotations,
		Pods: []*corev1.Pod{pod}, Settled: true,
	}
}

// workloadOf is nil for an object that makes no pods.
func workloadOf(object metav1.Object) *Workload {
	of := func(kind Kind, template *corev1.PodTemplateSpec, settled bool, claims ...corev1.PersistentVolumeClaim) *Workload {
		w := &Workload{Kind: kind, Object: object, Spec: &template.Spec, SpecPath: strings.Split(kind.info().specPath, "."), Settled: settled, claimTemplates: claims}
		w.complete(template.Annotations)
		return w
	}
	rolledOut := func(observed int64, pods, updated int32) bool {
		return object.GetGeneration() == observed && pods > 0 && pods == updated
	}
	switch o := object.(type) {
	case *corev1.Pod:
		return OfPod(o)
	case *appsv1.Deployment:
		return of(Deployment, &o.Spec.Template, rolledOut(o.Status.ObservedGeneration, o.Status.Replicas, o.Status.UpdatedReplicas))
	case *appsv1.StatefulSet:
		return of(StatefulSet, &o.Spec.Template, rolledOut(o.Status.ObservedGeneration, o.Status.Replicas, o.Status.UpdatedReplicas), o.Spec.VolumeClaimTemplates...)
	case *appsv1.DaemonSet:
		return of(DaemonSet, &o.Spec.Template, rolledOut(o.Status.ObservedGeneration, o.Status.CurrentNumberScheduled, o.Status.UpdatedNumberScheduled))
	case *appsv1.ReplicaSet:
		return of(ReplicaSet, &o.Spec.Template, o.Generation == 1)
	case *corev1.ReplicationController:
		return of(ReplicationController, cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{}), o.Generation == 1)
	case *batchv1.Job:
		return of(Job, &o.Spec.Template, true)
	case *batchv1.CronJob:
		return of(CronJob, &o.Spec.JobTemplate.Spec.Template, o.Generation == 1)
	}
	return nil
}

// complete adds what follows from the other fields. As for the controller, a claim template replaces a volume of its name.
func (w *Workload) complete(templateAnnotations map[string]string) {
	w.Key, w.Annotations = KeyOf(w.Object), map[string]string{}
	maps.Copy(w.Annotations, templateAnnotations)
	maps.Copy(w.Annotations, w.Object.GetAnnotations())
	for _, claim := range w.claimTemplates {
		w.Spec.Volumes = append(slices.DeleteFunc(w.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
			Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}},
		})
	}
}

// claimTemplate is nil for a volume that has none.
func (w *Workload) claimTemplate(volume string) *corev1.PersistentVolumeClaim {
	if at := slices.IndexFunc(w.claimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == volume }); at >= 0 {
		return &w.claimTemplates[at]
	}
	return nil
}

// mostOrdinals bounds the search for a StatefulSet's claims.
const mostOrdinals = 10_000

// ClaimsOf names the claims that may stand behind the volume, whether they exist or not.
// If claims are made for the volume, it returns their template too.
func (s *Set) ClaimsOf(w *Workload, volume *corev1.Volume) (keys []Key, template *corev1.PersistentVolumeClaim) {
	if template = w.claimTemplate(volume.Name); template != nil {
		if set, ok := w.Object.(*appsv1.StatefulSet); ok {
			first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
			for i := range min(max(int(ptr.Deref(set.Spec.Replicas, 1)), 1), mostOrdinals) {
				keys = append(keys, s.claimKey(w, fmt.Sprintf("%s-%s-%d", volume.Name, w.Name, first+i)))
			}
		}
		return keys, template
	}
	switch {
	case volume.PersistentVolumeClaim != nil:
		return []Key{s.claimKey(w, volume.PersistentVolumeClaim.ClaimName)}, nil
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		for _, pod := range w.Pods {
			keys = append(keys, s.claimKey(w, pod.Name+"-"+volume.Name))
		}
		from := volume.Ephemeral.VolumeClaimTemplate
		return keys, &corev1.PersistentVolumeClaim{ObjectMeta: from.ObjectMeta, Spec: from.Spec}
	}
	return nil, nil
}

// claimKey finds the workload's claim of that name. Charts name the namespace in some files and not in others.
func (s *Set) claimKey(w *Workload, name string) Key {
	own, unplaced, usual := Key{Namespace: w.Namespace, Name: name}, Key{Name: name}, Key{Namespace: metav1.NamespaceDefault, Name: name}
	switch {
	case s.Claims[own] != nil || s.Live():
	case s.Claims[unplaced] != nil:
		return unplaced
	case w.Namespace == "" && len(s.claimsByName[name]) == 1:
		return s.claimsByName[name][0]
	case w.Namespace == "" && s.Claims[usual] != nil:
		return usual
	}
	return own
}

// makers are the kinds whose template becomes an object of a kind. Any other owner, such as an operator's Deployment,
// says nothing about the pods, so what it owns is a workload of its own.
var makers = map[Kind][]Kind{
	Pod:        {ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job},
	ReplicaSet: {Deployment},
	Job:        {CronJob},
}

// link gives each workload its owner, its pods, and the ignored keys of what it owns.
func (s *Set) link() {
	for _, w := range s.Workloads {
		for above := s.parent(w); above != nil; above = s.parent(above) {
			w.Owner = above
			if w.Kind == Pod {
				above.Pods = append(above.Pods, w.Pods[0])
			}
		}
	}
	for _, w := range s.Workloads {
		// Only the owner gets an answer, unless another is named.
		if w.Owner != nil {
			w.Owner.Ignored = append(w.Owner.Ignored, w.Ignored...)
		}
		slices.SortStableFunc(w.Pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	}
}

func (s *Set) parent(w *Workload) *Workload {
	reference := metav1.GetControllerOfNoCopy(w.Object)
	// The group of a custom resource has a dot.
	if reference == nil || !slices.Contains(makers[w.Kind], Kind(reference.Kind)) || strings.Contains(reference.APIVersion, ".") {
		return nil
	}
	owner := s.workloads[identity{kind: Kind(reference.Kind), key: Key{Namespace: w.Namespace, Name: reference.Name}}]
	if owner != nil && (owner.Object.GetUID() == "" || reference.UID == "" || owner.Object.GetUID() == reference.UID) {
		return owner
	}
	// A file of pods and deployments lacks the ReplicaSets between them.
	if name, hashed := strings.CutSuffix(reference.Name, "-"+w.Object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); hashed && Kind(reference.Kind) == ReplicaSet {
		return s.workloads[identity{kind: Deployment, key: Key{Namespace: w.Namespace, Name: name}}]
	}
	return nil
}
