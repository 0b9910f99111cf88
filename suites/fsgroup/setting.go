package fsgroup

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// setting is what the rules need to know of the cluster at one step.
type setting struct {
	kubelet *version.Version
	// server is set at a step that changes a policy.
	server *version.Version
	volume ownership.Volume
	// accounts are those of the pod's image, unless the pod has the runtime ignore them.
	accounts ownership.Accounts
}

// declared is the volume as the case means the pod of this step to meet it.
func (e *experiment) declared(at int) (ownership.Volume, error) {
	spec, current := e.Volume.spec(), e.Steps[at]
	v := ownership.Volume{
		Plugin:     e.Volume.Plugin,
		ReadOnly:   current.Mount.ClaimReadOnly || spec.ReadOnly && spec.Kind == storage.CSIInline,
		RootSquash: spec.RootSquash,
	}
	policy := spec.Driver.Policy
	for i, s := range e.Steps[:at+1] {
		v.InUse = v.InUse || i < at && s.Keep && s.node() == current.node()
		if s.SetPolicy != "" {
			policy = s.SetPolicy
		}
	}
	if v.Plugin != ownership.CSI {
		return v, nil
	}
	v.Inline, v.FSType, v.MountGroup, v.AccessModes = spec.Kind == storage.CSIInline, spec.FSType, spec.Driver.MountGroup, spec.AccessModes
	switch policy {
	case storage.PolicyOmitted:
		v.Policy = storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy
	case storage.PolicyNoObject:
	case storage.PolicyFile, storage.PolicyNone, storage.PolicyReadWriteOnce:
		v.Policy = storagev1.FSGroupPolicy(policy)
	}
	var err error
	v.MountPermissions, err = mountPermissions(spec.MountPermissions)
	return v, err
}

// proven returns the volume as the live objects describe it, or an error if that is not as declared.
func proven(declared ownership.Volume, source *corev1.VolumeSource, pv *corev1.PersistentVolume, driver *storagev1.CSIDriver) (ownership.Volume, error) {
	live := described(declared, source, pv, driver)
	if !reflect.DeepEqual(live, declared) {
		return live, fmt.Errorf("the case is about the volume %+v, but the cluster has %+v", declared, live)
	}
	return live, nil
}

// described reads the live objects. What none of them shows, such as root_squash, is taken from the declaration.
func described(declared ownership.Volume, source *corev1.VolumeSource, pv *corev1.PersistentVolume, driver *storagev1.CSIDriver) ownership.Volume {
	live := ownership.Volume{
		Plugin: pluginOf(source, pv), InUse: declared.InUse, RootSquash: declared.RootSquash, MountGroup: declared.MountGroup,
		ReadOnly: source.PersistentVolumeClaim != nil && source.PersistentVolumeClaim.ReadOnly,
	}
	var attributes map[string]string
	switch {
	case source.CSI != nil:
		live.Inline, attributes = true, source.CSI.VolumeAttributes
		live.ReadOnly = source.CSI.ReadOnly != nil && *source.CSI.ReadOnly
		if source.CSI.FSType != nil {
			live.FSType = *source.CSI.FSType
		}
	case pv != nil && pv.Spec.CSI != nil:
		live.FSType, live.AccessModes, attributes = pv.Spec.CSI.FSType, pv.Spec.AccessModes, pv.Spec.CSI.VolumeAttributes
	}
	if driver != nil && driver.Spec.FSGroupPolicy != nil {
		live.Policy = *driver.Spec.FSGroupPolicy
	}
	// Another driver may mean something else by the name, so a value that is no mode counts as none.
	live.MountPermissions, _ = mountPermissions(attributes["mountPermissions"])
	return live
}

func mountPermissions(text string) (ownership.Mode, error) {
	var mode ownership.Mode
	if text == "" {
		return mode, nil
	}
	if err := mode.UnmarshalText([]byte(text)); err != nil {
		return 0, fmt.Errorf("mountPermissions: %w", err)
	}
	return mode, nil
}

func pluginOf(source *corev1.VolumeSource, pv *corev1.PersistentVolume) ownership.Plugin {
	var bound corev1.PersistentVolumeSource
	if pv != nil {
		bound = pv.Spec.PersistentVolumeSource
	}
	for plugin, is := range map[ownership.Plugin]bool{
		ownership.EmptyDir:    source.EmptyDir != nil,
		ownership.ConfigMap:   source.ConfigMap != nil,
		ownership.Secret:      source.Secret != nil,
		ownership.DownwardAPI: source.DownwardAPI != nil,
		ownership.Projected:   source.Projected != nil,
		ownership.HostPath:    source.HostPath != nil || bound.HostPath != nil,
		ownership.NFS:         source.NFS != nil || bound.NFS != nil,
		ownership.Local:       bound.Local != nil,
		ownership.CSI:         source.CSI != nil || bound.CSI != nil,
	} {
		if is {
			return plugin
		}
	}
	return "another plugin"
}
