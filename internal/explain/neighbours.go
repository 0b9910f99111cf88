package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// neighbours says who mounts each claim.
type neighbours struct {
	// users are in the order of their groups. Of each group there are only as many as a finding can name.
	users map[objects.Key][]claimUser
	// placed are the pods that have a node and have not ended, by their node.
	placed map[objects.Key]map[string][]*corev1.Pod
}

// claimUser is a workload that no other owns, with the fsGroup of its template or of one of its pods.
type claimUser struct {
	workload *objects.Workload
	group    int64
	// writer is set if the group is noGroup. Such a workload counts only if it writes.
	writer mounter
}

const (
	noGroup = -1
	// mostSharers is how many workloads a finding names.
	mostSharers = 3
)

func (e *explainer) findNeighbours() {
	e.users, e.placed = map[objects.Key][]claimUser{}, map[objects.Key]map[string][]*corev1.Pod{}
	type claimAndGroup struct {
		claim objects.Key
		group int64
	}
	seen := map[claimAndGroup][]*objects.Workload{}
	for _, w := range e.Workloads {
		// An owned template, such as an old ReplicaSet's, counts only through its pods.
		if w.Owner != nil && w.Kind != objects.Pod {
			continue
		}
		for _, volume := range w.Spec.Volumes {
			for _, claim := range e.mountedClaims(w, volume) {
				e.place(claim, w)
				user, counts := userOf(w, &volume)
				// Two more: the one that asks, and one to show that there are others.
				if key := (claimAndGroup{claim, user.group}); counts && len(seen[key]) < mostSharers+2 && !slices.Contains(seen[key], user.workload) {
					seen[key], e.users[claim] = append(seen[key], user.workload), append(e.users[claim], user)
				}
			}
		}
	}
	for _, users := range e.users {
		slices.SortStableFunc(users, func(a, b claimUser) int { return cmp.Compare(a.group, b.group) })
	}
}

func userOf(w *objects.Workload, volume *corev1.Volume) (user claimUser, counts bool) {
	if user = (claimUser{workload: w.Top(), group: ptr.Deref(settingsOf(w.Spec).FSGroup, noGroup)}); user.group != noGroup {
		return user, true
	}
	// Admission may give the pods a group that their template lacks.
	writers := writersOf(w.Spec, volume)
	if len(writers) == 0 || w.Kind != objects.Pod && len(w.Pods) > 0 {
		return user, false
	}
	user.writer = writers[len(writers)-1]
	return user, true
}

func (e *explainer) place(claim objects.Key, w *objects.Workload) {
	if pod, ok := w.Object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && (waits(pod) || runs(pod)) {
		if e.placed[claim] == nil {
			e.placed[claim] = map[string][]*corev1.Pod{}
		}
		e.placed[claim][pod.Spec.NodeName] = append(e.placed[claim][pod.Spec.NodeName], pod)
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

// others are the first few other workloads on the claim whose fsGroup is not the subject's.
func (e *explainer) others(s subject, claim objects.Key) (others []claimUser) {
	for _, user := range e.users[claim] {
		if user.group != ptr.Deref(s.settings.FSGroup, noGroup) && user.workload != s.Top() {
			others = append(others, user)
		}
		// Those without a group come first, and must leave room for the rest.
		if len(others) > 2*(mostSharers+1) {
			break
		}
	}
	return others
}

// holderOf returns another pod that had the local PV mounted when the subject came, or has it now if none has come.
func (e *explainer) holderOf(s subject, b *backing) *corev1.Pod {
	if b.volume.Plugin != ownership.Local || b.claim == nil {
		return nil
	}
	// A local PV is on one node.
	for _, pods := range e.placed[objects.KeyOf(b.claim)] {
		if at := slices.IndexFunc(pods, s.comesAfter); at >= 0 {
			return pods[at]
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
