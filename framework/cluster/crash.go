package cluster

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// AwaitCrash watches a pod until its first container has ended once more, the pod is gone, or ctx ends.
// It updates the pod in place, and says in words what happened.
func (c *Cluster) AwaitCrash(ctx context.Context, pod *corev1.Pod) (how string, gone bool) {
	before := endings(pod)
	_, _ = watchtools.UntilWithSync(ctx, c.watchPod(pod), &corev1.Pod{}, // Only the end of ctx makes an error.
		func(store cache.Store) (bool, error) {
			gone = len(store.ListKeys()) == 0
			return gone, nil
		},
		func(event watch.Event) (bool, error) {
			current, ok := event.Object.(*corev1.Pod)
			if gone = !ok || event.Type == watch.Deleted; !gone {
				current.DeepCopyInto(pod)
			}
			return gone || endings(pod) > before, nil
		})
	if gone || pod.DeletionTimestamp != nil {
		return "was deleted", gone
	}
	status := firstStatus(pod)
	if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil {
		return fmt.Sprintf("exited with %d (%s)", ended.ExitCode, ended.Reason), false
	}
	return "ended", false
}

func firstStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Spec.Containers[0].Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// endings counts how often the first container has ended, whether or not it has been restarted yet.
func endings(pod *corev1.Pod) int32 {
	status := firstStatus(pod)
	if status.State.Terminated != nil || status.State.Waiting != nil && status.LastTerminationState.Terminated != nil {
		return status.RestartCount + 1
	}
	return status.RestartCount
}
