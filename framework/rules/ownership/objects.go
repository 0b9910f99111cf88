package ownership

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

// VolumeOf reads a volume from the API objects that the kubelet reads: the entry in the pod's volumes list, the PV that
// a claim is bound to, and the CSIDriver. Each may be nil. The claim itself plays no part.
// No object shows InUse, RootSquash, OnNFS or MountGroup, so those are the caller's to set.
func VolumeOf(source *corev1.VolumeSource, pv *corev1.PersistentVolume, driver *storagev1.CSIDriver) Volume {
	if source == nil {
		source = &corev1.VolumeSource{}
	}
	volume := Volume{ReadOnly: source.PersistentVolumeClaim != nil && source.PersistentVolumeClaim.ReadOnly}
	var attributes map[string]string
	switch {
	case source.CSI != nil:
		volume.Plugin, volume.Inline, volume.ReadOnly = CSI, true, ptr.Deref(source.CSI.ReadOnly, false)
		volume.FSType, attributes = ptr.Deref(source.CSI.FSType, ""), source.CSI.VolumeAttributes
	case source.ISCSI != nil:
		volume.Plugin, volume.ReadOnly = ISCSI, source.ISCSI.ReadOnly
	case source.FC != nil:
		volume.Plugin, volume.ReadOnly = FC, source.FC.ReadOnly
	case pv == nil && (source.PersistentVolumeClaim != nil || source.Ephemeral != nil):
		// A claim has no plugin until it is bound.
	case pv == nil:
		volume.Plugin = pluginOf(*source)
	case pv.Spec.CSI != nil:
		volume.Plugin, volume.AccessModes = CSI, pv.Spec.AccessModes
		volume.FSType, attributes = pv.Spec.CSI.FSType, pv.Spec.CSI.VolumeAttributes
	default:
		volume.Plugin = pluginOf(pv.Spec.PersistentVolumeSource)
	}
	if pv != nil {
		volume.MountOptions = ReadMountOptions(pv.Spec.MountOptions)
	}
	if driver != nil {
		volume.Policy = ptr.Deref(driver.Spec.FSGroupPolicy, "")
	}
	// A value that is no mode counts as none: csi-driver-nfs fails the mount, and another driver may mean something else.
	_ = volume.MountPermissions.UnmarshalText([]byte(Attribute(attributes, "mountPermissions")))
	return volume
}

// Attribute looks up a volume attribute or a class's parameter. It ignores case, as csi-driver-nfs does in NodePublishVolume.
func Attribute(attributes map[string]string, key string) string {
	for name, value := range attributes {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

// pluginOf is the manifest key of the one source that is set, or empty if the source is newer than this program.
func pluginOf[S corev1.VolumeSource | corev1.PersistentVolumeSource](source S) Plugin {
	var keys map[Plugin]json.RawMessage
	if encoded, err := json.Marshal(source); err != nil || json.Unmarshal(encoded, &keys) != nil || len(keys) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Keys(keys)))
}
