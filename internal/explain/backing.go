package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	binding "k8s.io/component-helpers/storage/volume"
	translation "k8s.io/csi-translation-lib"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/objects"
)

// backing is one thing that may stand behind a volume.
type backing struct {
	// source is the entry in the pod's volumes list.
	source *corev1.VolumeSource
	// volume lacks what the CSIDriver and other pods add.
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
	// maker is the provisioner or the driver, if the table knows it. provisioned is true unless the PV was made by hand.
	maker       provisioners.Provisioner
	provisioned bool
	// classless is the claim, if the way ends at a class that is not at hand.
	classless *corev1.PersistentVolumeClaim
	// absentClaim is true if not even the claim is.
	absentClaim bool
	// guess says that the class was recognised by its name alone.
	guess string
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
func (e *explainer) backingsOf(w *objects.Workload, volume *corev1.Volume) (backings []backing) {
	keys, template := e.ClaimsOf(w, volume)
	start := backing{source: &volume.VolumeSource, ephemeral: volume.Ephemeral != nil}.resolved(nil)
	if keys == nil && template == nil {
		return []backing{start.inline(volume, w.Namespace)}
	}
	start.startsEmpty = start.ephemeral && template != nil && template.Spec.DataSource == nil && template.Spec.DataSourceRef == nil
	for _, key := range keys {
		if claim := e.Claims[key]; claim != nil {
			b := start.through("claim %s", key.Name)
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
	}
	b := e.absent(start.through("claim %s", keys[0].Name), objects.Claim, keys[0].String())
	if b.absentClaim = true; !e.Whole(objects.Claim) {
		// Most claims are like this.
		usual := corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}
		b = e.withoutClass(b, &corev1.PersistentVolumeClaim{Spec: usual}, "")
	}
	return []backing{b}
}

func (b backing) withoutPV(because string) backing {
	return b.lacking("the PersistentVolume of "+b.via[0], "the claim is not bound: "+because)
}

// migration knows the CSI drivers to which the kubelet hands the old cloud volumes. For Portworx that is optional.
var migration = translation.New()

func (b backing) ofPV(pv *corev1.PersistentVolume) backing {
	b = b.through("PV %s", pv.Name).resolved(pv)
	b.pv, b.directory = pv, pv.Name
	if name := pv.Annotations[binding.AnnDynamicallyProvisioned]; name != "" {
		b.maker, b.provisioned = provisioners.Named(cmp.Or(b.driver, name)), true
	}
	if pv.Spec.PortworxVolume == nil && migration.IsPVMigratable(pv) {
		if migrated, err := migration.TranslateInTreePVToCSI(logr.Discard(), pv); err == nil {
			return b.through("in-tree %s", b.volume.Plugin).resolved(migrated)
		}
	}
	return b
}

func (b backing) inline(volume *corev1.Volume, namespace string) backing {
	b.directory = volume.Name
	if csi := volume.CSI; csi != nil {
		b.driver, b.attributes, b.maker = csi.Driver, csi.VolumeAttributes, provisioners.Named(csi.Driver)
		return b.through("inline")
	}
	if volume.PortworxVolume == nil && migration.IsInlineMigratable(volume) {
		if pv, err := migration.TranslateInTreeInlineVolumeToCSI(logr.Discard(), volume, namespace); err == nil {
			b = b.through("in-tree %s", b.volume.Plugin).resolved(pv)
			b.directory, b.volume.ReadOnly = pv.Name, pv.Spec.CSI.ReadOnly
		}
	}
	return b
}

// resolved reads the volume with this PV behind it, which may be nil or only foreseen.
func (b backing) resolved(pv *corev1.PersistentVolume) backing {
	b.volume = ownership.VolumeOf(b.source, pv, nil)
	if pv != nil && pv.Spec.CSI != nil {
		b.driver, b.attributes, b.maker = pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeAttributes, provisioners.Named(pv.Spec.CSI.Driver)
	}
	return b
}
