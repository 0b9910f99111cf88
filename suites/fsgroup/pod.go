package fsgroup

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/observe"
)

// contentLabel is the source of downwardAPI items.
const contentLabel = "podproof.dev/content"

// newPod returns the pod of the batch. Its first container lists and writes, and its last tries the volumes as a user.
func (b *batch) newPod() *corev1.Pod {
	p := cluster.IdlePod(b.namespace, b.newName("pod"), b.node, b.image)
	p.Labels = map[string]string{contentLabel: firstContent}
	var mounts []corev1.VolumeMount
	for _, t := range b.trials {
		m := t.Steps[b.at].Mount
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: t.name, VolumeSource: t.sourceAt(b.at)})
		mounts = append(mounts, corev1.VolumeMount{Name: t.name, MountPath: t.mountPath(), ReadOnly: m.ReadOnly, SubPath: m.SubPath})
		if t.outside != nil {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: t.name + "-outside", VolumeSource: t.outside.Source})
			mounts = append(mounts, corev1.VolumeMount{Name: t.name + "-outside", MountPath: t.outsidePath()})
		}
	}
	container := func(name string, user int64) corev1.Container {
		c := cluster.IdleContainer(name, b.image)
		c.VolumeMounts = mounts
		c.SecurityContext = &corev1.SecurityContext{RunAsUser: &user, RunAsGroup: &user}
		return c
	}
	settings := b.step.Pod
	if settings == nil {
		p.Spec.Containers = []corev1.Container{container("root", 0)}
		return p
	}
	p.Spec.Containers = []corev1.Container{container("root", 0), container("user", settings.user())}
	if settings.RunAsUser != nil {
		p.Spec.Containers = p.Spec.Containers[1:]
	}
	p.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: settings.FSGroup, SupplementalGroups: settings.SupplementalGroups}
	if settings.ChangePolicy != "" {
		p.Spec.SecurityContext.FSGroupChangePolicy = &settings.ChangePolicy
	}
	// Creating a pod decodes the answer into it, which must not reach the case table.
	return p.DeepCopy()
}

func (t *trial) sourceAt(at int) corev1.VolumeSource {
	s, spec := t.Steps[at], t.Volume.spec()
	// These cannot be seeded through their own plugin: root may not write, or the claim would go with the pod.
	if s.Pod == nil && (spec.RootSquash || spec.ReadOnly || spec.Ephemeral) {
		return *t.stored.Direct.DeepCopy()
	}
	source := t.source.DeepCopy()
	if s.Mount.ClaimReadOnly {
		source.PersistentVolumeClaim.ReadOnly = true
	}
	return *source
}

func (b *batch) lister() observe.Shell {
	return observe.In(b.Cluster, b.pod, b.pod.Spec.Containers[0].Name)
}

func (b *batch) user() observe.Shell {
	return observe.In(b.Cluster, b.pod, b.pod.Spec.Containers[len(b.pod.Spec.Containers)-1].Name)
}
