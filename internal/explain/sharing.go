package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// users knows who mounts each claim.
type users struct {
	// byGroup holds the workloads that no other owns, by the fsGroup of their template or of a pod.
	byGroup map[objects.Key]map[int64][]*objects.Workload
	// groups are the keys of byGroup, sorted.
	groups map[objects.Key][]int64
	// onNode holds the pods that are placed and have not ended.
	onNode map[objects.Key]map[string][]*objects.Workload
}

func (e *explainer) findUsers() users {
	u := users{
		byGroup: map[objects.Key]map[int64][]*objects.Workload{}, groups: map[objects.Key][]int64{},
		onNode: map[objects.Key]map[string][]*objects.Workload{},
	}
	type use struct {
		claim objects.Key
		group int64
		by    *objects.Workload
	}
	counted := map[use]bool{}
	for _, w := range e.Workloads {
		// An owned template, such as an old ReplicaSet's, counts only through its pods.
		if w.Owner != nil && w.Kind != objects.Pod {
			continue
		}
		group := settingsOf(w.Spec).FSGroup
		for _, claim := range e.claimsOf(w) {
			if group != nil && !counted[use{claim, *group, w.Top()}] {
				counted[use{claim, *group, w.Top()}] = true
				file(u.byGroup, claim, *group, w.Top())
			}
			if w.Kind == objects.Pod && w.Spec.NodeName != "" && (waits(w.Pods[0]) || w.Pods[0].Status.Phase == corev1.PodRunning) {
				file(u.onNode, claim, w.Spec.NodeName, w)
			}
		}
	}
	for claim, byGroup := range u.byGroup {
		u.groups[claim] = slices.Sorted(maps.Keys(byGroup))
	}
	return u
}

func file[K comparable](index map[objects.Key]map[K][]*objects.Workload, claim objects.Key, under K, w *objects.Workload) {
	if index[claim] == nil {
		index[claim] = map[K][]*objects.Workload{}
	}
	index[claim][under] = append(index[claim][under], w)
}

// claimsOf gives the claims that the workload's containers mount, whether they exist or not, or those of only some volumes.
func (e *explainer) claimsOf(w *objects.Workload, only ...string) []objects.Key {
	var keys []objects.Key
	for i := range w.Spec.Volumes {
		volume := &w.Spec.Volumes[i]
		if volume.PersistentVolumeClaim == nil || only != nil && !slices.Contains(only, volume.Name) {
			continue
		}
		if mounts, _ := usesOf(w.Spec, volume.Name); len(mounts) == 0 {
			continue
		}
		names, _ := w.Claims(volume)
		for _, name := range names {
			key := objects.Key{Namespace: w.Namespace, Name: name}
			if claim := e.binder.claim(key); claim != nil {
				key = objects.KeyOf(claim)
			}
			keys = append(keys, key)
		}
	}
	return keys
}

// mostSharers is how many workloads a warning names.
const mostSharers = 3

func (e *explainer) sharingWarnings(s subject, v *Volume) []string {
	if s.settings.FSGroup == nil {
		return nil
	}
	var warnings []string
	for _, claim := range e.claimsOf(s.Workload, v.Name) {
		if others := e.otherGroups(s, claim); others != "" {
			warnings = append(warnings, fmt.Sprintf("Claim %s is shared with %s. %s", claim.Name, others, sharingHarm(v)))
		}
	}
	return warnings
}

func (e *explainer) otherGroups(s subject, claim objects.Key) string {
	var others []string
	for _, group := range e.users.groups[claim] {
		if group == *s.settings.FSGroup {
			continue
		}
		for _, w := range e.users.byGroup[claim][group] {
			switch {
			case w == s.Top():
			case len(others) == mostSharers:
				return strings.Join(others, ", ") + " and others"
			default:
				others = append(others, fmt.Sprintf("%s (fsGroup %d)", w.Target(), group))
			}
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
	byNode := e.users.onNode[objects.KeyOf(b.claim)]
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		for _, other := range byNode[node] {
			if pod := other.Pods[0]; s.comesAfter(pod) {
				return pod
			}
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
	running := func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodRunning }
	if !running(pod) && running(other) {
		return true
	}
	return running(pod) == running(other) && other.CreationTimestamp.Before(&pod.CreationTimestamp)
}
