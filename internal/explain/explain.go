// Package explain says from Kubernetes objects which volumes a kubelet walks for fsGroup, and whether that is what
// holds a pod up. It uses the suite's rules, and reads nothing itself.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// Options hold what the user knows and the objects do not show.
type Options struct {
	// Kubelet, if set, stands for the version of every node.
	Kubelet *version.Version
	// MountGroup names further CSI drivers that have the node capability VOLUME_MOUNT_GROUP.
	MountGroup []string
	// ExposedOnly leaves out the workloads none of whose lasting volumes can be walked.
	ExposedOnly bool
	// ClusterFlags choose the cluster that was read, and go into every printed command.
	ClusterFlags []string
}

type explainer struct {
	*objects.Set
	Options
	unboundPVs []*corev1.PersistentVolume
	// users mount each claim, and are in the order of their groups.
	users map[objects.Key][]claimUser
	// placed are the pods that mount each claim, have a node and have not ended.
	placed map[objects.Key][]*corev1.Pod
	// allKubelets has one version for each minor that the nodes run.
	allKubelets []*version.Version
}

// Explain answers for each of the workloads, which are the set's.
func Explain(set *objects.Set, workloads []*objects.Workload, options Options) Answer {
	e := &explainer{Set: set, Options: options, unboundPVs: unboundPVs(set)}
	e.findUsers()
	for name := range set.Nodes {
		e.allKubelets = withMinor(e.allKubelets, e.kubeletOf(name))
	}
	answer := Answer{Pods: []Pod{}, Notes: slices.Concat(set.Notes, set.Unmetered), Incomplete: len(set.Notes) > 0, clusterFlags: options.ClusterFlags}
	for _, kubelet := range withMinor(e.allKubelets, options.Kubelet) {
		if note := ownership.VersionNote(kubelet); note != "" {
			answer.Notes = append(answer.Notes, note)
		}
	}
	for _, w := range workloads {
		pod := e.explain(w)
		if options.ExposedOnly {
			answer.Warnings = append(answer.Warnings, pod.beyondRows()...)
			if pod.stray != nil {
				pod = e.explain(pod.stray)
			}
		}
		if !options.ExposedOnly || pod.exposed() {
			answer.Pods = append(answer.Pods, pod)
		}
	}
	return answer
}

// beyondRows gives what needs attention and has no row among the exposed volumes.
func (p *Pod) beyondRows() []string {
	warnings := slices.Clone(p.Warnings)
	for _, d := range p.Diagnoses {
		if d.Cause == CauseDenied || d.Verdict == CannotTell && !p.exposed() {
			warnings = append(warnings, fmt.Sprintf("pod %s: %s. %s", d.Pod, d.words(), d.Detail))
			break
		}
	}
	for _, v := range p.Volumes {
		for _, warning := range v.Warnings {
			if !v.exposed() {
				warnings = append(warnings, fmt.Sprintf("volume %s: %s", v.Name, warning))
			}
		}
	}
	for i := range warnings {
		warnings[i] = p.title() + ": " + warnings[i]
	}
	return warnings
}

// subject is a workload with the settings that its pods get.
type subject struct {
	*objects.Workload
	settings ownership.Pod
	// kubelets are the versions that may run it. It is empty if none is known.
	kubelets []*version.Version
	windows  bool
}

func (e *explainer) explain(w *objects.Workload) Pod {
	s, warning := e.subjectOf(w)
	pod := Pod{
		Name: w.Name, Namespace: w.Namespace, Kind: w.Kind, FSGroup: s.settings.FSGroup, ChangePolicy: s.settings.ChangePolicy,
		Volumes: e.volumes(s),
	}
	if warning != "" {
		pod.Warnings = append(pod.Warnings, warning)
	}
	pod.Warnings = append(pod.Warnings, podWarnings(s, pod.Volumes)...)
	for i := range pod.Volumes {
		v := &pod.Volumes[i]
		v.Modes, v.Evidence = modesOf(s, v), append(v.Evidence, e.meterEvidence(s, v)...)
		v.Warnings = e.sharingWarnings(s, v)
		v.shared = len(v.Warnings) > 0
		v.Warnings, v.Changes = slices.Concat(v.Warnings, e.volumeWarnings(s, v), modeWarnings(v.spec)), e.changesFor(s, v)
	}
	for _, live := range w.Pods {
		if d := e.diagnose(live); d != nil && (d.Verdict != Started || w.Kind == objects.Pod) {
			pod.Diagnoses = append(pod.Diagnoses, *d)
		}
	}
	// What fsGroup does is the question, so it comes first.
	slices.SortStableFunc(pod.Diagnoses, func(a, b Diagnosis) int {
		order := []Verdict{FSGroup, CannotTell, NotStarted, NotFSGroup, Started}
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
	if w.Kind != objects.Pod && !pod.exposed() {
		if pod.stray = e.exposedPod(w); pod.stray != nil && warning == "" {
			pod.Warnings = append(pod.Warnings, fmt.Sprintf("Pod %[1]s differs from the template, and may be walked; explain pod/%[1]s says why.", pod.stray.Name))
		}
	}
	e.redact(&pod)
	return pod
}

// exposedPod looks at the pods themselves: one may be from an older template, or have a volume that admission added.
func (e *explainer) exposedPod(w *objects.Workload) *objects.Workload {
	for _, pod := range w.Pods {
		if settingsOf(&pod.Spec).FSGroup == nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		alone := objects.OfPod(pod)
		alone.Owner = w.Top()
		if s, _ := e.subjectOf(alone); slices.ContainsFunc(e.volumes(s), Volume.mayTakeLong) {
			return alone
		}
	}
	return nil
}

// subjectOf also warns if the pods differ from their template, as where admission gives them an fsGroup.
func (e *explainer) subjectOf(w *objects.Workload) (s subject, warning string) {
	s = subject{Workload: w, settings: settingsOf(w.Spec), kubelets: withMinor(nil, e.Kubelet)}
	s.windows = w.Spec.OS != nil && w.Spec.OS.Name == corev1.Windows || w.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
	for _, pod := range w.Pods {
		s.kubelets = withMinor(s.kubelets, e.kubeletOf(pod.Spec.NodeName))
	}
	if len(s.kubelets) == 0 {
		s.kubelets = e.allKubelets
	}
	if len(w.Pods) == 0 {
		return s, ""
	}
	newest := w.Pods[0]
	actual := settingsOf(&newest.Spec)
	if ptr.Equal(actual.FSGroup, s.settings.FSGroup) && actual.ChangePolicy == s.settings.ChangePolicy {
		return s, ""
	}
	differs := fmt.Sprintf("The template has %s, but pod %s has %s", describeSettings(s.settings), newest.Name, describeSettings(actual))
	if !w.Settled {
		return s, fmt.Sprintf("%s. This answer is for the template; explain pod/%s gives the pod's.", differs, newest.Name)
	}
	s.settings = actual
	return s, differs + ". No rollout is under way, so admission sets that, and this answer follows the pod."
}

func settingsOf(spec *corev1.PodSpec) ownership.Pod {
	shared := ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	settings := ownership.Pod{FSGroup: shared.FSGroup, ChangePolicy: ptr.Deref(shared.FSGroupChangePolicy, "")}
	for i, container := range containersOf(spec) {
		user := cmp.Or(ptr.Deref(container.SecurityContext, corev1.SecurityContext{}).RunAsUser, shared.RunAsUser)
		if i > 0 && !ptr.Equal(user, settings.RunAsUser) {
			settings.RunAsUser = nil
			break
		}
		settings.RunAsUser = user
	}
	return settings
}

func describeSettings(settings ownership.Pod) string {
	switch {
	case settings.FSGroup == nil:
		return "no fsGroup"
	case settings.ChangePolicy == "":
		return fmt.Sprintf("fsGroup %d", *settings.FSGroup)
	default:
		return fmt.Sprintf("fsGroup %d with %s", *settings.FSGroup, settings.ChangePolicy)
	}
}

func containersOf(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// kubeletOf is nil if neither the user nor the node says.
func (e *explainer) kubeletOf(name string) *version.Version {
	node := e.Nodes[name]
	if e.Kubelet != nil || node == nil {
		return e.Kubelet
	}
	kubelet, _ := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	return kubelet
}

// withMinor adds the version to a sorted list, unless it is nil or its minor is there.
func withMinor(versions []*version.Version, v *version.Version) []*version.Version {
	if v == nil {
		return versions
	}
	at, found := slices.BinarySearchFunc(versions, v, func(a, b *version.Version) int {
		return cmp.Or(cmp.Compare(a.Major(), b.Major()), cmp.Compare(a.Minor(), b.Minor()))
	})
	if found {
		return versions
	}
	return slices.Insert(slices.Clone(versions), at, version.MajorMinor(v.Major(), v.Minor()))
}

func (p *Pod) exposed() bool {
	return slices.ContainsFunc(p.Volumes, Volume.exposed) ||
		slices.ContainsFunc(p.Diagnoses, func(d Diagnosis) bool { return d.Verdict == FSGroup })
}

// exposed reports whether the volume may cost a long walk, or be taken over by another group.
func (v Volume) exposed() bool {
	return v.mayTakeLong() || v.Action == ownership.Delegated && v.shared
}

// mayTakeLong leaves out the volumes that the kubelet makes itself, which hold a few files.
func (v Volume) mayTakeLong() bool {
	return v.Action == ownership.Unknown || v.walks() && !v.backings[0].madeByKubelet() || v.walkedByDriver() != nil
}

func (v Volume) walks() bool {
	return v.Action == ownership.Walk || v.Action == ownership.WalkUnlessRootMatches
}
