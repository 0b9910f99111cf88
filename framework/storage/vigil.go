package storage

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// watchOver reports a breakdown each time that the first container of a ready pod ends, until ctx does.
// A pod that was deleted is made again: without their server and driver, its clients could never unmount.
func (s *Storage) watchOver(ctx context.Context, in *scope, what string, nfs bool, pod *corev1.Pod) {
	pod = pod.DeepCopy()
	in.working.Go(func() {
		for {
			how, gone := s.cluster.AwaitCrash(ctx, pod)
			if ctx.Err() != nil {
				return
			}
			s.cluster.Break(cluster.BreakdownError{Cause: fmt.Sprintf("%s %s while the case ran", what, how), NFS: nfs})
			if !gone {
				continue
			}
			pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}, Spec: pod.Spec}
			// If its node has gone, so have the mounts. After any other error, the teardown names the pods that will not go.
			_, err := s.cluster.API.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			if err != nil || s.cluster.Create(ctx, pod) != nil {
				return
			}
		}
	})
}
