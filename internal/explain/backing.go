package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	translation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// imageVolume is a plugin that the rules leave out, since the kubelet does nothing for it.
const imageVolume ownership.Plugin = "image"

// backing is one thing that may stand behind a volume.
type backing struct {
	// volume lacks what the pod, the CSIDriver and other pods add.
	volume ownership.Volume
	// claim is nil unless the claim exists.
	claim *corev1.PersistentVolumeClaim
	// pv is nil unless the PV exists.
	pv *corev1.PersistentVolume
	// attributes are what the CSI driver is told: a PV's or an inline volume's attributes, or a class's parameters.
	attributes map[string]string
	// directory is the last name of the volume's directory on the node: the PV's, or else the pod's for it.
	directory string
	// via lists the objects on the way from the pod to the plugin.
	via    []string
	driver string
	// fsTypeOpen is true if a provisioner has yet to choose, and class names its StorageClass.
	fsTypeOpen bool
	class      string
	// ephemeral is true if the claim ends with its pod, and startsEmpty if it also has no data source.
	ephemeral, startsEmpty bool
	// missing, if set, is the object at which the way ends, and because says why it is needed.
	missing, because string
	assumptions      []string
}

func (b *backing) madeByKubelet() bool {
	return b.volume.Plugin == ownership.EmptyDir || b.volume.Plugin.HoldsContent()
}

func (b *backing) describe() string {
	words := slices.Clone(b.via)
	switch {
	case b.driver != "":
		words = append(words, "CSI driver "+b.driver)
	case b.volume.Plugin != "":
		words = append(words, string(b.volume.Plugin))
	}
	return strings.Join(words, ", ")
}

// through returns a copy that has passed one more object.
func (b backing) through(format string, args ...any) backing {
	b.via = append(slices.Clip(b.via), fmt.Sprintf(format, args...))
	return b
}

func (b backing) assuming(format string, args ...any) backing {
	b.assumptions = append(slices.Clip(b.assumptions), fmt.Sprintf(format, args...))
	return b
}

func (b backing) lacking(object, because string) backing {
	b.missing, b.because = object, because
	return b
}

// absent ends the way at an object that is named and not there.
func (e *explainer) absent(b backing, kind objects.Kind, name string) backing {
	object := string(kind) + " " + name
	return b.lacking(object, object+e.whyAbsent(kind))
}

func (e *explainer) whyAbsent(kind objects.Kind) string {
	switch {
	case e.Whole(kind):
		return " does not exist"
	case e.Live():
		return " is not readable by this account"
	default:
		return " is not in the files"
	}
}

// backingsOf follows a volume of the workload as far as the objects go.
func (e *explainer) backingsOf(w *objects.Workload, volume *corev1.Volume) []backing {
	names, template := w.Claims(volume)
	if names == nil && template == nil {
		return []backing{inline(volume, w.Namespace)}
	}
	start := backing{volume: ownership.Volume{ReadOnly: volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ReadOnly}}
	start.ephemeral = volume.Ephemeral != nil
	start.startsEmpty = start.ephemeral && template != nil && template.Spec.DataSource == nil && template.Spec.DataSourceRef == nil
	var backings []backing
	for _, name := range names {
		if claim := e.binder.claim(objects.Key{Namespace: w.Namespace, Name: name}); claim != nil {
			b := start.through("claim %s", name)
			if b.claim = claim; claim.Namespace != w.Namespace {
				b = b.assuming("The files are applied in namespace %s, which only some of them name.", cmp.Or(w.Namespace, claim.Namespace))
			}
			backings = append(backings, e.ofClaim(b, claim)...)
		}
	}
	switch {
	case backings != nil:
		return backings
	case template != nil:
		return e.ofClaim(start.through("claim template"), template)
	default:
		key := objects.Key{Namespace: w.Namespace, Name: names[0]}
		return []backing{e.absent(start.through("claim %s", key.Name), objects.Claim, key.String())}
	}
}

func (e *explainer) ofClaim(b backing, claim *corev1.PersistentVolumeClaim) []backing {
	if name := claim.Spec.VolumeName; name != "" {
		if pv := e.Volumes[name]; pv != nil {
			return []backing{ofPV(b, pv)}
		}
		b.directory = name
		return []backing{e.absent(b.through("PV %s", name), objects.Volume, name)}
	}
	if pv := e.binder.reservedFor(claim); pv != nil {
		return []backing{ofPV(b, pv)}
	}
	class, named := e.binder.classOf(claim)
	var backings []backing
	for _, pv := range e.binder.fitting(claim, class) {
		backings = append(backings, ofPV(b.assuming("The claim is not bound yet, and gets PV %s, which fits it.", pv.Name), pv))
	}
	switch {
	case backings != nil:
		return backings
	case class != "":
		return []backing{e.ofClass(b.through("class %s", class), claim, class)}
	case !named && !e.Whole(objects.Class):
		return []backing{b.lacking("the default StorageClass", "the claim names no class, and the default StorageClass"+e.whyAbsent(objects.Class))}
	default:
		return []backing{b.withoutPV("it has no class, and no known PersistentVolume fits it")}
	}
}

func (b backing) withoutPV(because string) backing {
	return b.lacking("the PersistentVolume of "+b.via[0], "the claim is not bound: "+because)
}

func ofPV(b backing, pv *corev1.PersistentVolume) backing {
	b = b.through("PV %s", pv.Name)
	b.pv, b.directory = pv, pv.Name
	if pv.Spec.PortworxVolume == nil && migration.IsPVMigratable(pv) {
		if migrated, err := migration.TranslateInTreePVToCSI(logr.Discard(), pv); err == nil {
			b, pv = b.through("in-tree %s", sourceName(pv.Spec.PersistentVolumeSource)), migrated
		}
	}
	return b.ofSource(&pv.Spec)
}

// migration knows the CSI drivers to which the kubelet hands the old cloud volumes. For Portworx that is optional.
var migration = translation.New()

func (b backing) ofSource(pv *corev1.PersistentVolumeSpec) backing {
	switch {
	case pv.CSI != nil:
		b.volume.AccessModes = pv.AccessModes
		return b.ofDriver(pv.CSI.Driver, pv.CSI.FSType, pv.CSI.VolumeAttributes)
	case pv.Local != nil:
		b.volume.Plugin = ownership.Local
	case pv.HostPath != nil:
		b.volume.Plugin = ownership.HostPath
	case pv.NFS != nil:
		b.volume.Plugin = ownership.NFS
	default:
		b.volume.Plugin = sourceName(pv.PersistentVolumeSource)
	}
	return b
}

func (b backing) ofDriver(driver, fsType string, attributes map[string]string) backing {
	b.volume.Plugin, b.driver, b.volume.FSType, b.attributes = ownership.CSI, driver, fsType, attributes
	// A value that is no mode fails the mount, which the pod's events then say.
	_ = b.volume.MountPermissions.UnmarshalText([]byte(parameter(attributes, "mountPermissions")))
	return b
}

// parameter ignores case, as drivers do.
func parameter(parameters map[string]string, key string) string {
	for name, value := range parameters {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

func inline(volume *corev1.Volume, namespace string) backing {
	b := backing{directory: volume.Name}
	if csi := volume.CSI; csi != nil {
		b.volume.Inline, b.volume.ReadOnly = true, ptr.Deref(csi.ReadOnly, false)
		return b.through("inline").ofDriver(csi.Driver, ptr.Deref(csi.FSType, ""), csi.VolumeAttributes)
	}
	if volume.PortworxVolume == nil && migration.IsInlineMigratable(volume) {
		if pv, err := migration.TranslateInTreeInlineVolumeToCSI(logr.Discard(), volume, namespace); err == nil {
			b.directory, b.volume.ReadOnly = pv.Name, pv.Spec.CSI.ReadOnly
			return b.through("in-tree %s", sourceName(volume.VolumeSource)).ofSource(&pv.Spec)
		}
	}
	// The rules call each plugin by its key in a manifest.
	b.volume.Plugin = sourceName(volume.VolumeSource)
	return b
}

// sourceName is the key of the one source that is set, or empty if it is newer than this program.
func sourceName[S corev1.VolumeSource | corev1.PersistentVolumeSource](source S) ownership.Plugin {
	var keys map[ownership.Plugin]json.RawMessage
	if encoded, err := json.Marshal(source); err != nil || json.Unmarshal(encoded, &keys) != nil || len(keys) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Keys(keys)))
}
