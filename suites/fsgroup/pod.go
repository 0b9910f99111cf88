package fsgroup

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// contentLabel is the source of downwardAPI items.
const contentLabel = "podproof.dev/content"

const rootContainer, ownerContainer, userContainer = "root", "owner", "user"

// newPod returns the pod of the batch. Its first container lists and writes, and its last tries the volumes as a user.
func (b *batch) newPod() *corev1.Pod {
	p := cluster.IdlePod(b.namespace, b.newName(either(b.step.Pod == nil, "seed", "pod")), b.node, b.image)
	p.Labels = map[string]string{contentLabel: firstContent}
	// No case uses the network, and an emulated node takes seconds to give a pod its own.
	p.Spec.HostNetwork = b.node.Emulated && b.Cluster.Owned() && !b.trials[0].restricted && !b.step.Pod.inUserNamespace()
	var mounts []corev1.VolumeMount
	for _, t := range b.trials {
		m := t.Steps[b.at].Mount
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: t.name, VolumeSource: t.sourceAt(b.at)})
		mounts = append(mounts, corev1.VolumeMount{
			Name: t.name, MountPath: t.mountPath(), SubPath: m.SubPath,
			ReadOnly: m.ReadOnly, RecursiveReadOnly: either(m.RecursiveReadOnly, new(corev1.RecursiveReadOnlyEnabled), nil),
		})
		if t.outside != nil {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: t.name + "-outside", VolumeSource: t.outside.Source})
			mounts = append(mounts, corev1.VolumeMount{Name: t.name + "-outside", MountPath: t.outsidePath()})
		}
	}
	container := func(name string, user, group int64) corev1.Container {
		c := cluster.IdleContainer(name, b.image)
		c.VolumeMounts = mounts
		c.SecurityContext = &corev1.SecurityContext{RunAsUser: &user, RunAsGroup: &group}
		return c
	}
	// The owner of a seed has the seed's group too, so it can list that whether or not it was walked.
	p.Spec.Containers = []corev1.Container{either(b.lister() == ownerContainer, container(ownerContainer, seedUser, seedGroup), container(rootContainer, 0, 0))}
	if b.step.Pod == nil {
		return p
	}
	user := container(userContainer, b.step.Pod.user(), b.step.Pod.group())
	p.Spec.Containers = either(b.lister() == userContainer, []corev1.Container{user}, append(p.Spec.Containers, user))
	p.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: b.step.Pod.FSGroup, SupplementalGroups: b.step.Pod.SupplementalGroups}
	if b.step.Pod.ChangePolicy != "" {
		p.Spec.SecurityContext.FSGroupChangePolicy = &b.step.Pod.ChangePolicy
	}
	if b.step.Pod.GroupsPolicy != "" {
		p.Spec.SecurityContext.SupplementalGroupsPolicy = &b.step.Pod.GroupsPolicy
	}
	p.Spec.HostUsers = b.step.Pod.HostUsers
	if b.step.Pod.InitContainer {
		p.Spec.InitContainers = []corev1.Container{container("init", 0, 0)}
		p.Spec.InitContainers[0].Command = b.initCommand()
	}
	if b.trials[0].restricted {
		cluster.Restrict(&p.Spec)
	}
	// Creating a pod decodes the answer into it, which must not reach the case table.
	return p.DeepCopy()
}

func (t *trial) sourceAt(at int) corev1.VolumeSource {
	s, v := t.Steps[at], t.Volume
	// These cannot be seeded through their own plugin: root may not write, or the claim would go with the pod.
	if s.Pod == nil && (v.RootSquash || v.ReadOnly || v.options().MountedReadOnly || v.Ephemeral) {
		return *t.stored.Direct.DeepCopy()
	}
	source := t.source.DeepCopy()
	if s.Mount.ClaimReadOnly {
		source.PersistentVolumeClaim.ReadOnly = true
	}
	return *source
}

// lister names the container that lists and writes. A webhook may have added others before it.
func (b *batch) lister() string {
	switch {
	case b.step.Pod != nil && b.step.Pod.RunAsUser != nil:
		return userContainer
	case b.trials[0].restricted:
		return ownerContainer
	}
	return rootContainer
}
