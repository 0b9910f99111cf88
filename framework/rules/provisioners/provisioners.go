// Package provisioners says how the common provisioners are shipped, as far as that bears on fsGroup.
// It stands in for objects that are not at hand. A cluster's own CSIDriver, StorageClass or PV always outranks it.
package provisioners

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
)

// Provisioner is one maker of volumes, as its own manifests install it. The zero value is one that is not known.
type Provisioner struct {
	// Name is what a StorageClass calls it, and for CSI the driver's name.
	Name string
	// Ending, if set, ends each name that an installer gives it in place of Name.
	Ending string
	Title  string
	Makes  Storage
	// Plugin is the type of its PVs.
	Plugin ownership.Plugin
	// Policy is empty if its CSIDriver leaves the default, ReadWriteOnceWithFSType.
	Policy storagev1.FSGroupPolicy
	// FSType is what a PV gets if its class sets none: the --default-fstype of the external-provisioner.
	FSType string
	// Group is empty unless the driver has VOLUME_MOUNT_GROUP.
	Group GroupUse
	// WalksOver holds the values of the attribute protocol under which the driver walks the volume itself.
	WalksOver []string
	// OverNFS is true if all of its volumes are mounted with NFS.
	OverNFS bool
	// OpenToAll is true if any user can write to a volume that it has just made. OpenShares says so only of the
	// ReadWriteMany volumes of a maker of disks.
	OpenToAll, OpenShares bool
	// Instead says how to give a pod access where fsGroup does not.
	Instead string
	// Classes are names that its cloud, its chart or its examples give to a StorageClass.
	Classes []string
	Source  Source
}

// Storage is what stands behind a volume.
type Storage string

// The kinds of storage.
const (
	// Disk is a block device, which only root can write once it is formatted. Some of its makers also make shares.
	Disk      Storage = "disk"
	Share     Storage = "share"
	Bucket    Storage = "bucket"
	Directory Storage = "node's directory"
)

// GroupUse is what a driver does with the group that the kubelet hands it.
type GroupUse string

// The uses of a group.
const (
	MountOption GroupUse = "makes it a mount option"
	RootOnly    GroupUse = "gives it to the root alone"
)

// Source is where the facts were read.
type Source struct {
	// Repository is on GitHub, and Version is one of its tags.
	Repository, Version string
	Files               []string
}

// WalkPolicy is the volume attribute that governs a driver's own walk: OnRootMismatch if unset, Always or None.
const WalkPolicy = "fsGroupChangePolicy"

// All lists the table.
func All() []Provisioner { return slices.Clone(table) }

// Named finds a provisioner or a CSI driver.
func Named(name string) Provisioner {
	return find(func(p Provisioner) bool { return p.Name == name || p.Ending != "" && strings.HasSuffix(name, p.Ending) })
}

// ServesOnlyNFS goes by the table, and for any other driver by the word nfs in its name.
func ServesOnlyNFS(driver string) bool {
	return Named(driver).OverNFS || slices.Contains(strings.FieldsFunc(driver, func(r rune) bool { return r == '.' || r == '-' }), "nfs")
}

// OfClass finds the provisioner that a StorageClass of this name most likely has.
func OfClass(name string) Provisioner {
	return find(func(p Provisioner) bool { return slices.Contains(p.Classes, name) })
}

func find(is func(Provisioner) bool) Provisioner {
	if at := slices.IndexFunc(table, is); at >= 0 {
		return table[at]
	}
	return Provisioner{}
}

// Usual lists what most often serves a claim with these access modes: the three large clouds' disks and the
// directories of kind and k3s, or, where several nodes write, the clouds' shares and NFS.
func Usual(modes []corev1.PersistentVolumeAccessMode) []Provisioner {
	if slices.Contains(modes, corev1.ReadWriteMany) {
		return []Provisioner{Named(efs), Named(filestore), Named(AzureFile), Named(NFS)}
	}
	return []Provisioner{Named(ebs), Named(persistentDisk), Named(azureDisk), Named(LocalPath)}
}

// Known reports whether the provisioner is in the table.
func (p Provisioner) Known() bool { return p.Name != "" }

// TakesGroup reports whether the driver has the node capability VOLUME_MOUNT_GROUP, which no API object shows.
func (p Provisioner) TakesGroup() bool { return p.Group != "" }

// Walks reports whether the driver, given a group, walks a volume of this protocol itself in NodeStageVolume.
func (p Provisioner) Walks(protocol string) bool {
	return slices.Contains(p.WalksOver, strings.ToLower(protocol))
}

// Class is the provisioner's StorageClass of that name, with the parameters that bear on fsGroup.
// Any other name gives a class without parameters.
func (p Provisioner) Class(name string) *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: p.Name, Parameters: classParameters[name]}
}
