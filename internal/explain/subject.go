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

// subject is a workload with the settings that its pods get.
type subject struct {
	*objects.Workload
	settings ownership.Pod
	// kubelets are the versions that may run it. It is empty if none is known.
	kubelets []*version.Version
	windows  bool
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

func (s subject) supplementalGroups() []int64 {
	return ptr.Deref(s.Spec.SecurityContext, corev1.PodSecurityContext{}).SupplementalGroups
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

// containersOf has the init containers first. A Container is too large to copy for each check.
func containersOf(spec *corev1.PodSpec) []*corev1.Container {
	all := make([]*corev1.Container, 0, len(spec.InitContainers)+len(spec.Containers))
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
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
