package ownership

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func csiPV(source corev1.CSIPersistentVolumeSource, modes ...corev1.PersistentVolumeAccessMode) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &source},
	}}
}

func TestVolumeOf(t *testing.T) {
	claim := func(readOnly bool) *corev1.VolumeSource {
		return &corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ReadOnly: readOnly}}
	}
	inTree := func(source corev1.PersistentVolumeSource) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, PersistentVolumeSource: source,
		}}
	}
	attribute := func(key, value string) *corev1.PersistentVolume {
		return csiPV(corev1.CSIPersistentVolumeSource{VolumeAttributes: map[string]string{key: value}})
	}
	file := &storagev1.CSIDriver{Spec: storagev1.CSIDriverSpec{FSGroupPolicy: new(storagev1.FileFSGroupPolicy)}}
	for name, c := range map[string]struct {
		source *corev1.VolumeSource
		pv     *corev1.PersistentVolume
		driver *storagev1.CSIDriver
		want   Volume
	}{
		"nothing":     {},
		"unbound":     {source: claim(true), want: Volume{ReadOnly: true}},
		"emptyDir":    {source: &corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, want: Volume{Plugin: EmptyDir}},
		"configMap":   {source: &corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{}}, want: Volume{Plugin: ConfigMap}},
		"secret":      {source: &corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}, want: Volume{Plugin: Secret}},
		"downwardAPI": {source: &corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{}}, want: Volume{Plugin: DownwardAPI}},
		"projected":   {source: &corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}, want: Volume{Plugin: Projected}},
		"hostPath":    {source: &corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}, want: Volume{Plugin: HostPath}},
		"nfs PV":      {pv: inTree(corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}}), want: Volume{Plugin: NFS}},
		"a plugin without rules": {
			source: claim(false), pv: inTree(corev1.PersistentVolumeSource{FlexVolume: &corev1.FlexPersistentVolumeSource{}}), want: Volume{Plugin: "flexVolume"},
		},
		"an iscsi PV, whose own readOnly does not count": {
			source: claim(false), pv: inTree(corev1.PersistentVolumeSource{ISCSI: &corev1.ISCSIPersistentVolumeSource{ReadOnly: true}}), want: Volume{Plugin: ISCSI},
		},
		"an fc PV":     {source: claim(true), pv: inTree(corev1.PersistentVolumeSource{FC: &corev1.FCVolumeSource{}}), want: Volume{Plugin: FC, ReadOnly: true}},
		"inline iscsi": {source: &corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{ReadOnly: true}}, want: Volume{Plugin: ISCSI, ReadOnly: true}},
		"inline fc":    {source: &corev1.VolumeSource{FC: &corev1.FCVolumeSource{ReadOnly: true}}, want: Volume{Plugin: FC, ReadOnly: true}},
		"local, by a read-only reference": {
			source: claim(true), pv: inTree(corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}), want: Volume{Plugin: Local, ReadOnly: true},
		},
		"a CSI PV, whose own readOnly does not count": {
			source: claim(false), pv: csiPV(corev1.CSIPersistentVolumeSource{FSType: "xfs", ReadOnly: true}, corev1.ReadWriteMany), driver: file,
			want: Volume{Plugin: CSI, FSType: "xfs", Policy: "File", AccessModes: []corev1.PersistentVolumeAccessMode{"ReadWriteMany"}},
		},
		"inline CSI": {
			source: &corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{
				ReadOnly: new(true), FSType: new("nfs"), VolumeAttributes: map[string]string{"mountPermissions": "2777"},
			}},
			driver: &storagev1.CSIDriver{}, want: Volume{Plugin: CSI, Inline: true, ReadOnly: true, FSType: "nfs", MountPermissions: 0o2777},
		},
		"mountPermissions in lower case":   {pv: attribute("mountpermissions", "0755"), want: Volume{Plugin: CSI, MountPermissions: 0o755}},
		"mountPermissions of zero":         {pv: attribute("mountPermissions", "0"), want: Volume{Plugin: CSI}},
		"mountPermissions that is no mode": {pv: attribute("mountPermissions", "rwx"), want: Volume{Plugin: CSI}},
	} {
		if diff := cmp.Diff(c.want, VolumeOf(c.source, c.pv, c.driver)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
