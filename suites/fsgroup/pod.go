package fsgroup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/observe"
)

// contentLabel is the source of downwardAPI items.
const contentLabel = "podproof.dev/content"

const rootContainer, ownerContainer, userContainer = "root", "owner", "user"

// restricts reports whether the trial's pods are to meet the Pod Security level restricted.
func (r *runner) restricts(t *trial) bool {
	return (t.Vendor != nil || !r.Cluster.Owned()) && !t.needsRoot()
}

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
		p.Spec.Containers = []corev1.Container{container(rootContainer, 0)}
		return p
	}
	lister, restricted := container(rootContainer, 0), b.restricts(b.trials[0])
	if restricted {
		// It owns what it seeds, and has the seed's group, so it can list that whether or not it was walked.
		lister = container(ownerContainer, stranger)
		lister.SecurityContext.RunAsGroup = new(int64(foreign))
	}
	p.Spec.Containers = []corev1.Container{lister, container(userContainer, settings.user())}
	if settings.RunAsUser != nil {
		p.Spec.Containers = p.Spec.Containers[1:]
	}
	p.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: settings.FSGroup, SupplementalGroups: settings.SupplementalGroups}
	if settings.ChangePolicy != "" {
		p.Spec.SecurityContext.FSGroupChangePolicy = &settings.ChangePolicy
	}
	if restricted {
		cluster.Restrict(&p.Spec)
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
	// A webhook may have added containers of its own.
	at := slices.IndexFunc(b.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == rootContainer || c.Name == ownerContainer })
	if at < 0 {
		return b.user()
	}
	return observe.In(b.Cluster, b.pod, b.pod.Spec.Containers[at].Name)
}

func (b *batch) user() observe.Shell { return observe.In(b.Cluster, b.pod, userContainer) }
