package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// mountsOf covers ephemeral containers too.
func mountsOf(spec *corev1.PodSpec, volume string) (mounts []corev1.VolumeMount) {
	add := func(all []corev1.VolumeMount) {
		for _, mount := range all {
			if mount.Name == volume {
				mounts = append(mounts, mount)
			}
		}
	}
	for _, container := range containersOf(spec) {
		add(container.VolumeMounts)
	}
	for _, container := range spec.EphemeralContainers {
		add(container.VolumeMounts)
	}
	return mounts
}

func usedAsDevice(spec *corev1.PodSpec, volume string) bool {
	is := func(device corev1.VolumeDevice) bool { return device.Name == volume }
	return slices.ContainsFunc(containersOf(spec), func(c *corev1.Container) bool { return slices.ContainsFunc(c.VolumeDevices, is) }) ||
		slices.ContainsFunc(spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return slices.ContainsFunc(c.VolumeDevices, is) })
}

// mounter is a container with one of its mounts, and its user as far as the spec says.
type mounter struct {
	*corev1.Container
	mount *corev1.VolumeMount
	// first is true for an init container that ends before the others start.
	first    bool
	uid, gid *int64
	// notRoot is true if the spec rules root out. Otherwise, without a uid, the image decides.
	notRoot bool
}

func mountersOf(spec *corev1.PodSpec, volume string) (mounters []mounter) {
	shared := ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	for i, c := range containersOf(spec) {
		own := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		m := mounter{
			Container: c, first: i < len(spec.InitContainers) && c.RestartPolicy == nil,
			uid: cmp.Or(own.RunAsUser, shared.RunAsUser), gid: cmp.Or(own.RunAsGroup, shared.RunAsGroup),
		}
		m.notRoot = ptr.Deref(m.uid, 0) != 0 || m.uid == nil && ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false)
		for j := range c.VolumeMounts {
			if m.mount = &c.VolumeMounts[j]; m.mount.Name == volume {
				mounters = append(mounters, m)
			}
		}
	}
	return mounters
}

func (m mounter) isRoot() bool { return m.uid != nil && *m.uid == 0 }

func (m mounter) String() string {
	switch {
	case m.uid != nil:
		return fmt.Sprintf("%s (user %d)", m.Name, *m.uid)
	case m.notRoot:
		return m.Name + " (not root)"
	}
	return m.Name
}

// writersOf leaves out the mounts that are read-only.
func writersOf(spec *corev1.PodSpec, volume *corev1.Volume) []mounter {
	if claim := volume.PersistentVolumeClaim; claim != nil && claim.ReadOnly {
		return nil
	}
	return slices.DeleteFunc(mountersOf(spec, volume.Name), func(m mounter) bool { return m.mount.ReadOnly })
}

// writtenWithoutRoot reports whether a lasting container writes to the volume, and no writer may be root. Few people mark
// a mount read-only, so on a node's directory anything less most often means a container that only looks.
func writtenWithoutRoot(spec *corev1.PodSpec, volume *corev1.Volume) bool {
	writers := writersOf(spec, volume)
	return slices.ContainsFunc(writers, func(m mounter) bool { return !m.first }) && !slices.ContainsFunc(writers, func(m mounter) bool { return !m.notRoot })
}

var changesAccess = regexp.MustCompile(`\b(chown|chgrp|chmod|setfacl)\b`)

// dependants are the writers that rely on the kubelet for access: they may not be root, and no init container opens the volume.
func dependants(spec *corev1.PodSpec, volume *corev1.Volume) []mounter {
	writers := writersOf(spec, volume)
	if slices.ContainsFunc(writers, func(m mounter) bool {
		return m.first && (m.isRoot() || !m.notRoot && changesAccess.MatchString(scriptOf(m.Container)))
	}) {
		return nil
	}
	return slices.DeleteFunc(writers, mounter.isRoot)
}

func scriptOf(container *corev1.Container) string {
	return strings.ReplaceAll(strings.Join(slices.Concat(container.Command, container.Args), " "), "\\\n", " ")
}
