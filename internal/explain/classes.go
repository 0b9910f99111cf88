package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	binding "k8s.io/component-helpers/storage/volume"
	"k8s.io/csi-translation-lib/plugins"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/objects"
)

// ofClass foresees the PV that the class's provisioner makes for the claim.
func (e *explainer) ofClass(b backing, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) backing {
	driver := class.Provisioner
	if migrated, err := migration.GetCSINameFromInTreeName(driver); err == nil && driver != plugins.PortworxVolumePluginName {
		driver = migrated
	}
	b = b.lacking("", "")
	b.maker, b.provisioned, b.classless = provisioners.Named(driver), true, nil
	pv := corev1.PersistentVolumeSpec{AccessModes: claim.Spec.AccessModes, MountOptions: class.MountOptions}
	switch {
	case b.maker.Plugin == ownership.Local,
		driver == provisioners.LocalPath && strings.EqualFold(cmp.Or(claim.Annotations["volumeType"], class.Annotations["defaultVolumeType"]), "local"):
		pv.Local = &corev1.LocalVolumeSource{}
	case b.maker.Plugin == ownership.HostPath, driver == "kubernetes.io/host-path":
		pv.HostPath = &corev1.HostPathVolumeSource{}
	case b.maker.Plugin == ownership.NFS:
		pv.NFS = &corev1.NFSVolumeSource{}
	case driver == binding.NotSupportedProvisioner:
		return b.withoutPV("its class makes no volumes, and no known PersistentVolume fits it")
	// A CSI driver's name has no slash. Without an object or a hint, it may as well be another kind of provisioner.
	case strings.Contains(driver, "/"), e.Whole(objects.Driver) && e.Drivers[driver] == nil && !strings.Contains(driver, "csi") && !b.maker.Known():
		return b.withoutPV("only the PersistentVolume will show what type of volume " + driver + " makes")
	default:
		fsType := cmp.Or(class.Parameters["csi.storage.k8s.io/fstype"], ownership.Attribute(class.Parameters, "fstype"), b.maker.FSType)
		pv.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, FSType: fsType, VolumeAttributes: class.Parameters}
		b.class, b.fsTypeOpen = class.Name, fsType == "" && !b.maker.Known()
	}
	return b.resolved(&corev1.PersistentVolume{Spec: pv}).assuming("There is no PV yet; it will be as class %s describes it.", class.Name)
}

// withoutClass goes on from a class that is missing: with the one that the user named, or the one that its name suggests.
func (e *explainer) withoutClass(b backing, claim *corev1.PersistentVolumeClaim, name string) backing {
	switch likely := provisioners.OfClass(name); {
	case e.Whole(objects.Class):
		return b
	case e.Class != nil:
		return e.ofClass(b.through("--provisioner"), claim, e.Class)
	case likely.Known():
		b.guess = fmt.Sprintf("if class %s is %s, as its name suggests", name, likely.Title)
		return e.ofClass(b.assuming("This holds %s.", b.guess), claim, likely.Class(name))
	}
	b.classless = claim
	return b
}

// onUsualClasses is empty unless the class is missing.
func (e *explainer) onUsualClasses(b backing) []backing {
	if b.classless == nil {
		return nil
	}
	return lists.Map(provisioners.Usual(b.classless.Spec.AccessModes), func(p provisioners.Provisioner) backing {
		return e.ofClass(b.through("if %s", p.Title), b.classless, p.Class(p.Name))
	})
}

// possible is the volume on each of the usual classes if its own is not at hand, and else the volume itself.
func (v Volume) possible() []Volume {
	if v.usual != nil {
		return v.usual
	}
	return []Volume{v}
}

// where gives the first of the possible volumes of which something holds, or nil, and words on what guess that rests.
func (v Volume) where(holds func(Volume) bool) (first *Volume, caveat string) {
	var on, notOn []string
	for _, one := range v.possible() {
		if title := one.backings[0].maker.Title; holds(one) {
			first, on = cmp.Or(first, &one), append(on, title)
		} else {
			notOn = append(notOn, title)
		}
	}
	switch {
	case v.usual != nil && notOn != nil:
		caveat = fmt.Sprintf(" (its class is not at hand: this holds on %s, and not on %s)", strings.Join(on, ", "), strings.Join(notOn, ", "))
	case v.usual != nil:
		caveat = fmt.Sprintf(" (its class is not at hand: this holds on %s)", strings.Join(on, ", "))
	case v.backings[0].guess != "":
		caveat = " (" + v.backings[0].guess + ")"
	}
	return first, caveat
}

// policiesOf gives the fsGroupPolicy of a driver, or each that it may have.
func (e *explainer) policiesOf(name string) []storagev1.FSGroupPolicy {
	switch driver := e.Drivers[name]; {
	case e.policies[name] != "":
		return []storagev1.FSGroupPolicy{e.policies[name]}
	case driver != nil:
		return []storagev1.FSGroupPolicy{ptr.Deref(driver.Spec.FSGroupPolicy, "")}
	case e.shipsPolicy(name):
		return []storagev1.FSGroupPolicy{provisioners.Named(name).Policy}
	case name == "" || e.Whole(objects.Driver):
		return anyPolicy[:1]
	}
	return anyPolicy
}

// shipsPolicy reports whether the table stands in for the driver's CSIDriver. It never does where the objects speak.
func (e *explainer) shipsPolicy(name string) bool {
	return name != "" && e.policies[name] == "" && e.Drivers[name] == nil && !e.Whole(objects.Driver) && provisioners.Named(name).Known()
}

// startsClosed reports whether only root can write to the volume when it is new.
func (v Volume) startsClosed() bool {
	switch b := &v.backings[0]; {
	case v.spec.HostPath != nil:
		return ptr.Deref(v.spec.HostPath.Type, "") == corev1.HostPathDirectoryOrCreate
	case slices.Contains(b.volume.AccessModes, corev1.ReadWriteMany), b.volume.MountPermissions != 0:
		return false
	case b.maker.Known():
		// Without an fsType, a maker of both disks and shares may have made either.
		return b.maker.Makes == provisioners.Disk && (b.volume.FSType != "" || b.maker.Policy == storagev1.FileFSGroupPolicy)
	default:
		return b.volume.Plugin == ownership.ISCSI || b.volume.Plugin == ownership.FC || slices.Contains([]string{"ext3", "ext4", "xfs"}, b.volume.FSType)
	}
}
