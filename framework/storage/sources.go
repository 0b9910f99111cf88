package storage

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// builder says how a kind of volume that lies in a directory of the run reaches its pods.
type builder struct {
	// source describes the directory to the kind's plugin.
	source func(*Storage, *Volume) corev1.PersistentVolumeSource
	// The source goes into the pod if inline, into a PV if handMade, and otherwise into a class.
	inline, handMade bool
}

// builders has every Kind but Class and UnderTest, whose volumes come from the cluster.
var builders = map[Kind]builder{
	HostPath:   {source: (*Storage).hostPathSource, inline: true},
	HostPathPV: {source: (*Storage).hostPathSource, handMade: true},
	NFS:        {source: (*Storage).nfsSource, inline: true},
	NFSPV:      {source: (*Storage).nfsSource, handMade: true},
	Local:      {source: (*Storage).localSource, handMade: true},
	CSIInline:  {source: (*Storage).csiSource, inline: true},
	CSIStatic:  {source: (*Storage).csiSource, handMade: true},
	CSIDynamic: {source: (*Storage).csiSource},
}

func (*Storage) hostPathSource(v *Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{HostPath: hostDirectory(v.Disk.Path)}
}

func (*Storage) localSource(v *Volume) corev1.PersistentVolumeSource {
	source := &corev1.LocalVolumeSource{Path: v.Disk.Path}
	if v.spec.FileSystem != "" {
		source.Path, source.FSType = path.Join(v.Disk.Path, deviceName), new(v.spec.FileSystem)
	}
	return corev1.PersistentVolumeSource{Local: source}
}

func (s *Storage) nfsSource(v *Volume) corev1.PersistentVolumeSource {
	return corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: v.server, Path: s.remotePath(v), ReadOnly: v.spec.ReadOnly}}
}

// csiSource has the parameters of csi-driver-nfs, which serve in a class and in a volume's attributes alike.
func (s *Storage) csiSource(v *Volume) corev1.PersistentVolumeSource {
	remote := s.remotePath(v)
	parameters := map[string]string{"server": cmp.Or(v.server, "localhost"), "share": path.Dir(remote), "subDir": path.Base(remote)}
	if v.spec.MountPermissions != "" {
		parameters["mountPermissions"] = v.spec.MountPermissions
	}
	if v.spec.is(CSIInline) && v.spec.MountsNFS() {
		parameters["mountOptions"] = strings.Join(v.spec.mountOptions(), ",")
	}
	return corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
		Driver: s.driverName(v.spec.Driver), VolumeHandle: v.name,
		FSType: v.spec.FSType, ReadOnly: v.spec.ReadOnly, VolumeAttributes: parameters,
	}}
}

// remotePath is the volume's directory as its plugin is told it.
func (s *Storage) remotePath(v *Volume) string {
	switch {
	case v.spec.RootSquash:
		return s.exported(squashedExport, v.Disk.Path)
	case v.spec.MountsNFS():
		return s.exported(plainExport, v.Disk.Path)
	}
	return v.Disk.Path
}

func (s *Storage) directSource(v *Volume) *corev1.VolumeSource {
	if v.spec.MountsNFS() {
		return &corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: v.server, Path: s.exported(plainExport, v.Disk.Path)}}
	}
	return &corev1.VolumeSource{HostPath: hostDirectory(v.Disk.Path)}
}

func inlineSource(source *corev1.PersistentVolumeSource) corev1.VolumeSource {
	inline := corev1.VolumeSource{HostPath: source.HostPath, NFS: source.NFS}
	if csi := source.CSI; csi != nil {
		inline.CSI = &corev1.CSIVolumeSource{Driver: csi.Driver, ReadOnly: &csi.ReadOnly, VolumeAttributes: csi.VolumeAttributes}
		if csi.FSType != "" {
			inline.CSI.FSType = &csi.FSType
		}
	}
	return inline
}

func pluginName(source *corev1.PersistentVolumeSource) string {
	switch {
	case source.CSI != nil:
		return "kubernetes.io/csi:" + source.CSI.Driver
	case source.HostPath != nil:
		return "kubernetes.io/host-path"
	case source.NFS != nil:
		return "kubernetes.io/nfs"
	case source.Local != nil:
		return "kubernetes.io/local-volume"
	}
	return ""
}
