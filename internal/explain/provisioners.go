package explain

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// nfsDriver is known from its source to lack VOLUME_MOUNT_GROUP, and from its manifests to set no default fsType.
const nfsDriver = "nfs.csi.k8s.io"

// ofClass foresees the PV that the class's provisioner makes for the claim.
func (e *explainer) ofClass(b backing, claim *corev1.PersistentVolumeClaim, name string) backing {
	class := e.Classes[name]
	if class == nil {
		return e.absent(b, objects.Class, name)
	}
	b.class, b.volume.AccessModes = name, claim.Spec.AccessModes
	driver := class.Provisioner
	if migrated, err := migration.GetCSINameFromInTreeName(driver); err == nil && driver != plugins.PortworxVolumePluginName {
		driver = migrated
	}
	fsType := cmp.Or(class.Parameters["csi.storage.k8s.io/fstype"], parameter(class.Parameters, "fstype"))
	switch {
	case driver == "kubernetes.io/host-path":
		b.volume.Plugin = ownership.HostPath
	case driver == "rancher.io/local-path":
		b.volume.Plugin = ownership.HostPath
		if strings.EqualFold(cmp.Or(claim.Annotations["volumeType"], class.Annotations["defaultVolumeType"]), "local") {
			b.volume.Plugin = ownership.Local
		}
	case driver == "kubernetes.io/no-provisioner":
		return b.withoutPV("its class makes no volumes, and no known PersistentVolume fits it")
	// A CSI driver's name has no slash. Without an object or a hint, it may as well be another kind of provisioner.
	case strings.Contains(driver, "/"), e.Whole(objects.Driver) && e.Drivers[driver] == nil && !strings.Contains(driver, "csi"):
		return b.withoutPV("only the PersistentVolume will show what type of volume " + driver + " makes")
	default:
		b = b.ofDriver(driver, fsType, class.Parameters)
		b.fsTypeOpen = fsType == "" && driver != nfsDriver
	}
	return b.assuming("There is no PV yet; it will be as class %s describes it.", name)
}
