package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// claimUser is a workload that no other owns, with the fsGroup of its template or of one of its pods.
type claimUser struct {
	group    int64
	workload *objects.Workload
}

// findUsers notes who mounts each claim.
func (e *explainer) findUsers() {
	e.users, e.placed = map[objects.Key][]claimUser{}, map[objects.Key][]*corev1.Pod{}
	for _, w := range e.Workloads {
		// An owned template, such as an old ReplicaSet's, counts only through its pods.
		if w.Owner != nil && w.Kind != objects.Pod {
			continue
		}
		group := settingsOf(w.Spec).FSGroup
		for _, claim := range e.mountedClaims(w, w.Spec.Volumes...) {
			if group != nil && !slices.Contains(e.users[claim], claimUser{*group, w.Top()}) {
				e.users[claim] = append(e.users[claim], claimUser{*group, w.Top()})
			}
			if pod, ok := w.Object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && (waits(pod) || runs(pod)) {
				e.placed[claim] = append(e.placed[claim], pod)
			}
		}
	}
	for _, users := range e.users {
		slices.SortStableFunc(users, func(a, b claimUser) int { return cmp.Compare(a.group, b.group) })
	}
}

// mountedClaims gives the claims that the workload's containers mount through the volumes, whether they exist or not.
func (e *explainer) mountedClaims(w *objects.Workload, volumes ...corev1.Volume) (keys []objects.Key) {
	for _, volume := range volumes {
		if volume.PersistentVolumeClaim != nil && len(mountsOf(w.Spec, volume.Name)) > 0 {
			own, _ := e.ClaimsOf(w, &volume)
			keys = append(keys, own...)
		}
	}
	return keys
}

// mostSharers is how many workloads a warning names.
const mostSharers = 3

func (e *explainer) sharingWarnings(s subject, v *Volume) (warnings []string) {
	for _, claim := range e.mountedClaims(s.Workload, *v.spec) {
		if others := e.otherGroups(s, claim); others != "" {
			warnings = append(warnings, fmt.Sprintf("Claim %s is shared with %s. %s", claim.Name, others, sharingHarm(v)))
		}
	}
	return warnings
}

func (e *explainer) otherGroups(s subject, claim objects.Key) string {
	var others []string
	for _, user := range e.users[claim] {
		switch {
		case s.settings.FSGroup == nil, user.group == *s.settings.FSGroup, user.workload == s.Top():
		case len(others) == mostSharers:
			return strings.Join(others, ", ") + " and others"
		default:
			others = append(others, fmt.Sprintf("%s (fsGroup %d)", user.workload.Target(), user.group))
		}
	}
	return strings.Join(others, ", ")
}

func sharingHarm(v *Volume) string {
	switch {
	case v.backings[0].volume.Plugin == ownership.Local:
		return "The pod that mounts it first gives the files its group, and shuts the others out."
	case v.walks():
		return "Each start gives all files to that pod's group and shuts the others out, and OnRootMismatch walks whenever the group changes."
	case v.Action == ownership.None:
		return "This pod does not change the files' group, so what the others make or walk may be closed to it."
	default:
		return "Where the group is applied, each start takes the files from the others."
	}
}

// holderOf returns another pod that had the local PV mounted when the subject came, or has it now if none has come.
func (e *explainer) holderOf(s subject, b *backing) *corev1.Pod {
	if b.volume.Plugin != ownership.Local || b.claim == nil {
		return nil
	}
	for _, pod := range e.placed[objects.KeyOf(b.claim)] {
		if s.comesAfter(pod) {
			return pod
		}
	}
	return nil
}

func (s subject) comesAfter(other *corev1.Pod) bool {
	if s.Kind != objects.Pod {
		// A workload's first pod does not find its own pods there.
		return !slices.Contains(s.Pods, other)
	}
	pod := s.Pods[0]
	if pod == other || pod.Spec.NodeName != "" && pod.Spec.NodeName != other.Spec.NodeName {
		return false
	}
	return !runs(pod) && runs(other) || runs(pod) == runs(other) && other.CreationTimestamp.Before(&pod.CreationTimestamp)
}
