package platform

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/podproof/podproof/framework/cluster"
)

const kubectlPath = "/usr/bin/kubectl"

// giveKubectl lends the pod its node's kubectl, which every kind node has, and an account to use it with.
func (s *stage) giveKubectl(ctx context.Context, pod *corev1.Pod) error {
	rights, err := cluster.Render(ctx, "kubectl-rbac", types.Kustomization{Namespace: s.namespace})
	if err != nil {
		return err
	}
	spec := &pod.Spec
	spec.ServiceAccountName, spec.AutomountServiceAccountToken = "kubectl", new(true)
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "kubectl", VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: kubectlPath, Type: new(corev1.HostPathFile)},
	}})
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "kubectl", MountPath: kubectlPath, ReadOnly: true}}
	return s.Cluster.Create(ctx, rights...)
}

// exec runs a command that must succeed.
func (s *stage) exec(ctx context.Context, pod *corev1.Pod, args ...string) (string, error) {
	return s.Cluster.Run(ctx, pod, cluster.Command{Args: args})
}

// restConfig is podproof's own way into the cluster, for the caller to change.
func (s *stage) restConfig() *rest.Config { return rest.CopyConfig(s.Cluster.Resources().GetConfig()) }
