package explain

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
)

// anyKey stands for the files of a ConfigMap or a Secret that is mounted whole. Neither is ever read.
const anyKey = "*"

// modesOf is nil where the kubelet changes nothing, or no one can tell.
func modesOf(s subject, v *Volume) *Modes {
	plugin, group := v.backings[0].volume.Plugin, s.settings.FSGroup
	switch {
	case s.windows || v.Rule == ruleUnused:
		return nil
	case plugin == ownership.EmptyDir:
		mode := ptr.Deref(v.spec.EmptyDir.Mode, int32(ownership.OpenMode)) & 0o1777
		tree := ownership.NewEmptyDir(v.spec.EmptyDir.Medium == corev1.StorageMediumMemory, ownership.Mode(mode))
		if group != nil {
			tree = ownership.Walked(tree, *group)
		}
		return &Modes{Entries: map[string]string{ownership.Root: tree[ownership.Root].String()}}
	case plugin.HoldsContent():
		c := contentOf(v.spec)
		if slices.ContainsFunc(c.modes, refused) {
			return nil
		}
		// Versions differ only in the owner of a symlink, and none is shown.
		tree := ownership.Project(anyKubelet[0], s.settings, plugin, c.items).Tree
		entries := map[string]string{ownership.Root: tree[ownership.Root].String()}
		for _, item := range c.items {
			entries[item.Path] = tree[path.Join(ownership.Generation, item.Path)].String()
		}
		return &Modes{Entries: entries}
	case v.walks():
		return &Modes{Group: group, FilesGain: walked(ownership.File, 0), DirectoriesGain: walked(ownership.Directory, 0)}
	}
	return nil
}

// walked is a mode after a walk.
func walked(kind ownership.Kind, mode ownership.Mode) ownership.Mode {
	return ownership.Walked(ownership.Tree{ownership.Root: {Kind: kind, Mode: mode}}, 0)[ownership.Root].Mode
}

// content collects the files of a volume that the kubelet fills.
type content struct {
	defaultMode *int32
	defaultUser *int64
	items       []ownership.Item
	// modes are all that the volume gives, as it gives them.
	modes []int32
}

func refused(mode int32) bool { return mode < 0 || mode > 0o777 }

func contentOf(volume *corev1.Volume) content {
	var c content
	switch {
	case volume.ConfigMap != nil:
		c.defaultMode, c.defaultUser = volume.ConfigMap.DefaultMode, volume.ConfigMap.DefaultUser
		c.addKeys(volume.ConfigMap.Items)
	case volume.Secret != nil:
		c.defaultMode, c.defaultUser = volume.Secret.DefaultMode, volume.Secret.DefaultUser
		c.addKeys(volume.Secret.Items)
	case volume.DownwardAPI != nil:
		c.defaultMode, c.defaultUser = volume.DownwardAPI.DefaultMode, volume.DownwardAPI.DefaultUser
		c.addFields(volume.DownwardAPI.Items)
	case volume.Projected != nil:
		c.defaultMode, c.defaultUser = volume.Projected.DefaultMode, volume.Projected.DefaultUser
		for _, source := range volume.Projected.Sources {
			switch {
			case source.ConfigMap != nil:
				c.addKeys(source.ConfigMap.Items)
			case source.Secret != nil:
				c.addKeys(source.Secret.Items)
			case source.DownwardAPI != nil:
				c.addFields(source.DownwardAPI.Items)
			case source.ServiceAccountToken != nil:
				c.add(source.ServiceAccountToken.Path, nil, source.ServiceAccountToken.User, true)
			case source.ClusterTrustBundle != nil:
				c.add(source.ClusterTrustBundle.Path, nil, source.ClusterTrustBundle.User, true)
			case source.PodCertificate != nil:
				for _, name := range []string{source.PodCertificate.CredentialBundlePath, source.PodCertificate.KeyPath, source.PodCertificate.CertificateChainPath} {
					c.add(name, nil, source.PodCertificate.User, true)
				}
			}
		}
	}
	if c.defaultMode != nil {
		c.modes = append(c.modes, *c.defaultMode)
	}
	return c
}

func (c *content) addKeys(keys []corev1.KeyToPath) {
	if len(keys) == 0 {
		c.add(anyKey, nil, nil, false)
	}
	for _, key := range keys {
		c.add(key.Path, key.Mode, key.User, false)
	}
}

func (c *content) addFields(fields []corev1.DownwardAPIVolumeFile) {
	for _, field := range fields {
		c.add(field.Path, field.Mode, field.User, false)
	}
}

func (c *content) add(name string, mode *int32, user *int64, token bool) {
	if mode != nil {
		c.modes = append(c.modes, *mode)
	}
	// The API server refuses a path that leaves the volume. This keeps one inside.
	if name = path.Join("/", name)[1:]; name != "" {
		bits := ptr.Deref(mode, ptr.Deref(c.defaultMode, corev1.ConfigMapVolumeSourceDefaultMode)) & 0o777
		c.items = append(c.items, ownership.Item{Path: name, Mode: ownership.Mode(bits), User: cmp.Or(user, c.defaultUser), Token: token})
	}
}
