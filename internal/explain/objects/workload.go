package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Workload is a pod, or anything with a template for pods.
type Workload struct {
	Kind Kind
	Key
	// Spec holds, of a StatefulSet, a volume for each claim template too.
	Spec *corev1.PodSpec
	// Pods are those that it owns at any remove, newest first. A pod has itself.
	Pods []*corev1.Pod
	// Owner is the topmost workload above it, if one was read.
	Owner *Workload
	// Settled is true if all its pods were made from the present template.
	Settled bool
	// Update is how an edit of the template reaches the pods.
	Update Update
	// Ignored names the keys in its file that look like an fsGroup setting and are none.
	Ignored []string
	// ScalingDeletesClaims is true of a StatefulSet that deletes the claims of the pods that it is scaled down by.
	ScalingDeletesClaims bool

	meta           *metav1.ObjectMeta
	claimTemplates []corev1.PersistentVolumeClaim
	// ordinals are the first of a StatefulSet's pods and their number.
	firstOrdinal, ordinals int
}

// Target names the workload within its namespace.
func (w *Workload) Target() Target { return Target{w.Kind, w.Name} }

// Top is the workload's owner, or else itself.
func (w *Workload) Top() *Workload { return cmp.Or(w.Owner, w) }

// Meta is the workload's own metadata.
func (w *Workload) Meta() *metav1.ObjectMeta { return w.meta }

// OfPod is a pod taken by itself.
func OfPod(pod *corev1.Pod) *Workload { return workloadOf(pod) }

func workloadOf(object runtime.Object) *Workload {
	of := func(kind Kind, meta *metav1.ObjectMeta, spec *corev1.PodSpec, settled bool) *Workload {
		return &Workload{Kind: kind, Key: KeyOf(meta), meta: meta, Spec: spec, Settled: settled}
	}
	rolledOut := func(generation, observed int64, pods, updated int32) bool {
		return generation == observed && pods > 0 && pods == updated
	}
	switch o := object.(type) {
	case *corev1.Pod:
		w := of(Pod, &o.ObjectMeta, &o.Spec, true)
		w.Pods = []*corev1.Pod{o}
		return w
	case *appsv1.Deployment:
		settled := rolledOut(o.Generation, o.Status.ObservedGeneration, o.Status.Replicas, o.Status.UpdatedReplicas)
		w := of(Deployment, &o.ObjectMeta, &o.Spec.Template.Spec, settled)
		w.Update = deploymentUpdate(&o.Spec)
		return w
	case *appsv1.StatefulSet:
		settled := rolledOut(o.Generation, o.Status.ObservedGeneration, o.Status.Replicas, o.Status.UpdatedReplicas)
		w := of(StatefulSet, &o.ObjectMeta, &o.Spec.Template.Spec, settled)
		w.Update = statefulSetUpdate(&o.Spec)
		return w.withClaimTemplates(&o.Spec)
	case *appsv1.DaemonSet:
		settled := rolledOut(o.Generation, o.Status.ObservedGeneration, o.Status.CurrentNumberScheduled, o.Status.UpdatedNumberScheduled)
		w := of(DaemonSet, &o.ObjectMeta, &o.Spec.Template.Spec, settled)
		if o.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
			w.Update = Replaces
		}
		return w
	case *appsv1.ReplicaSet:
		return of(ReplicaSet, &o.ObjectMeta, &o.Spec.Template.Spec, o.Generation == 1)
	case *corev1.ReplicationController:
		return of(ReplicationController, &o.ObjectMeta, &cmp.Or(o.Spec.Template, &corev1.PodTemplateSpec{}).Spec, o.Generation == 1)
	case *batchv1.Job:
		return of(Job, &o.ObjectMeta, &o.Spec.Template.Spec, true)
	case *batchv1.CronJob:
		return of(CronJob, &o.ObjectMeta, &o.Spec.JobTemplate.Spec.Template.Spec, o.Generation == 1)
	}
	return nil
}

// withClaimTemplates does what the controller does: a claim template replaces a volume of its name.
func (w *Workload) withClaimTemplates(spec *appsv1.StatefulSetSpec) *Workload {
	w.claimTemplates, w.ordinals = spec.VolumeClaimTemplates, max(int(ptr.Deref(spec.Replicas, 1)), 1)
	if policy := spec.PersistentVolumeClaimRetentionPolicy; policy != nil {
		w.ScalingDeletesClaims = policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	}
	if spec.Ordinals != nil {
		w.firstOrdinal = int(spec.Ordinals.Start)
	}
	for i := range w.claimTemplates {
		name := w.claimTemplates[i].Name
		w.Spec.Volumes = append(slices.DeleteFunc(w.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }), corev1.Volume{
			Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}},
		})
	}
	return w
}

// mostOrdinals bounds the search for a StatefulSet's claims.
const mostOrdinals = 10_000

// Claims names the claims that may stand behind the volume. If claims are made for it, it returns their template too.
func (w *Workload) Claims(volume *corev1.Volume) (names []string, template *corev1.PersistentVolumeClaim) {
	if at := slices.IndexFunc(w.claimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == volume.Name }); at >= 0 {
		for i := range min(w.ordinals, mostOrdinals) {
			names = append(names, fmt.Sprintf("%s-%s-%d", volume.Name, w.Name, w.firstOrdinal+i))
		}
		return names, &w.claimTemplates[at]
	}
	switch {
	case volume.PersistentVolumeClaim != nil:
		return []string{volume.PersistentVolumeClaim.ClaimName}, nil
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		for _, pod := range w.Pods {
			names = append(names, pod.Name+"-"+volume.Name)
		}
		from := volume.Ephemeral.VolumeClaimTemplate
		return names, &corev1.PersistentVolumeClaim{ObjectMeta: from.ObjectMeta, Spec: from.Spec}
	}
	return nil, nil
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
	reference := metav1.GetControllerOfNoCopy(w.meta)
	// The group of a custom resource has a dot.
	if reference == nil || !slices.Contains(makers[w.Kind], Kind(reference.Kind)) || strings.Contains(reference.APIVersion, ".") {
		return nil
	}
	owner := s.byName[Kind(reference.Kind)][Key{w.Namespace, reference.Name}]
	if owner != nil && (owner.meta.UID == "" || reference.UID == "" || owner.meta.UID == reference.UID) {
		return owner
	}
	// A file of pods and deployments lacks the ReplicaSets between them.
	if name, hashed := strings.CutSuffix(reference.Name, "-"+w.meta.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed && Kind(reference.Kind) == ReplicaSet {
		return s.byName[Deployment][Key{w.Namespace, name}]
	}
	return nil
}
