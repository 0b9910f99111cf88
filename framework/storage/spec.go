package storage

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
)

// Kind is the way in which a pod reaches a volume.
type Kind string

// The kinds of volume.
const (
	HostPath   Kind = "host-path"
	HostPathPV Kind = "host-path-pv"
	// NFS and NFSPV use the kubelet's own nfs plugin.
	NFS   Kind = "nfs"
	NFSPV Kind = "nfs-pv"
	Local Kind = "local"
	// Class is a claim on a class that the cluster already has.
	Class      Kind = "class"
	CSIDynamic Kind = "csi-dynamic"
	// CSIStatic is a hand-made CSI PV.
	CSIStatic Kind = "csi-static"
	CSIInline Kind = "csi-inline"
	// UnderTest is a volume of the Subject. Nothing is known of its root.
	UnderTest Kind = "under-test"
)

// Backing is where a CSI driver keeps its volumes.
type Backing string

// The backings.
const (
	// BackingDirectory is the lab driver on a native node's disk.
	BackingDirectory Backing = "directory"
	// BackingNFS is the nfsplugin role on the run's NFS server.
	BackingNFS Backing = "nfs"
	// BackingAny is csi-driver-nfs in a run that prefers it, and otherwise BackingDirectory: see Settle.
	BackingAny Backing = "any"
)

// Policy is what a driver's CSIDriver object says about fsGroup.
type Policy string

// The policies.
const (
	PolicyFile          Policy = "File"
	PolicyNone          Policy = "None"
	PolicyReadWriteOnce Policy = "ReadWriteOnceWithFSType"
	// PolicyOmitted leaves the field out, for the API server to default.
	PolicyOmitted Policy = "omitted"
	// PolicyNoObject installs no CSIDriver. Volumes are then attached first, which delays a pod by some seconds.
	PolicyNoObject Policy = "no-object"
)

// Driver selects a CSI driver. Equal values share one installation, under one driver name.
type Driver struct {
	Backing Backing
	Policy  Policy
	// MountGroup has the driver apply the pod's fsGroup itself. Only the lab driver can, so it serves either backing.
	MountGroup bool
	// Private is any text that no other case uses. It gives a driver whose policy may be changed.
	Private string
}

// Spec describes a volume. Its root starts empty, as 0:0 0755 unless a provisioner decides otherwise.
type Spec struct {
	Kind Kind
	// Name, if set, is that of the claim and of a hand-made PV. Package sweep must know it for one of the run's.
	Name string
	// Class names the class of a Class volume.
	Class string
	// Driver serves the three CSI kinds.
	Driver Driver
	// Ephemeral turns Class or CSIDynamic into a generic ephemeral volume.
	Ephemeral bool
	// AccessModes default to ReadWriteOnce.
	AccessModes []corev1.PersistentVolumeAccessMode
	// ClaimAccessModes, if set, are what the claim of a hand-made PV asks for: some of AccessModes.
	ClaimAccessModes []corev1.PersistentVolumeAccessMode
	// FSType and MountPermissions (octal) go to the CSI driver.
	FSType           string
	MountPermissions string
	// FileSystem, ext4 or xfs, puts a Local volume on a block device. Direct and Disk then do not show its data.
	FileSystem string
	// MountOptions go into the hand-made PV or the class, between commas.
	MountOptions string
	// Submount mounts a tmpfs inside a hostPath volume, at the directory of that constant.
	Submount bool
	// ReadOnly is set in the hand-made PV or the inline source, never in the pod's reference to a claim.
	ReadOnly bool
	// GIDAnnotation is the value of pv.beta.kubernetes.io/gid on a hand-made PV.
	GIDAnnotation string
	// RootSquash uses the export that maps root to 65534:65534.
	RootSquash bool
	// Shared asks for a volume that two nodes can mount.
	Shared bool
	// KubeletCreates leaves a hostPath directory missing, for DirectoryOrCreate to make.
	KubeletCreates bool
	// Bytes is the size to claim. The default is 1 GiB.
	Bytes int64
	// HandMade takes an UnderTest volume from the Subject's template, and Inline, which counts from 1, from its inline volumes.
	HandMade bool
	Inline   int
}

// MountsNFS reports whether a pod with this volume needs a node with an NFS client.
func (s Spec) MountsNFS() bool {
	return s.is(NFS, NFSPV) || s.isCSI() && s.Driver.Backing == BackingNFS
}

// Images lists the roles that serve the volume. For BackingAny they are those of the directory backing.
func (s Spec) Images() []cluster.Role {
	roles := []cluster.Role{cluster.RoleShell}
	if s.MountsNFS() {
		roles = append(roles, cluster.RoleNFSServer)
	}
	if s.isCSI() {
		roles = append(roles, s.Driver.role(), cluster.RoleRegistrar)
	}
	if s.is(CSIDynamic) {
		roles = append(roles, cluster.RoleProvisioner)
	}
	if s.FileSystem != "" {
		roles = append(roles, cluster.RoleMkfs)
	}
	return roles
}

func (s Spec) is(kinds ...Kind) bool { return slices.Contains(kinds, s.Kind) }
func (s Spec) isCSI() bool           { return s.is(CSIDynamic, CSIStatic, CSIInline) }

// nodes is how many must be able to mount the volume.
func (s Spec) nodes() int {
	if s.Shared {
		return 2
	}
	return 1
}

func (s Spec) accessModes() []corev1.PersistentVolumeAccessMode {
	if len(s.AccessModes) == 0 {
		return []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	return s.AccessModes
}

// Validate refuses a setting that the kind of volume would drop, so that no case believes it has tested one.
func (s Spec) Validate() error {
	b, known := builders[s.Kind]
	if !known && !s.is(Class, UnderTest) {
		return fmt.Errorf("unknown kind of volume %q", s.Kind)
	}
	for _, setting := range []struct {
		name         string
		set, allowed bool
	}{
		{"Class", s.Class != "", s.is(Class)},
		{"Driver", s.Driver != Driver{}, s.isCSI()},
		{"Ephemeral", s.Ephemeral, s.is(Class, CSIDynamic, UnderTest)},
		{"HandMade", s.HandMade, s.is(UnderTest) && !s.Ephemeral},
		{"Inline", s.Inline != 0, s.is(UnderTest) && !s.Ephemeral && !s.HandMade},
		{"AccessModes", len(s.AccessModes) > 0, !b.inline},
		{"ClaimAccessModes", len(s.ClaimAccessModes) > 0, b.handMade},
		{"FSType", s.FSType != "", s.isCSI()},
		{"MountPermissions", s.MountPermissions != "", s.isCSI()},
		{"FileSystem", s.FileSystem != "", s.is(Local)},
		{"MountOptions", s.MountOptions != "", s.is(Local, NFSPV, CSIStatic, CSIDynamic)},
		{"Submount", s.Submount, s.is(HostPath, HostPathPV)},
		{"ReadOnly", s.ReadOnly, s.is(NFS, NFSPV, CSIStatic, CSIInline)},
		{"GIDAnnotation", s.GIDAnnotation != "", b.handMade},
		{"RootSquash", s.RootSquash, s.MountsNFS()},
		{"Shared", s.Shared, !s.Ephemeral && (s.MountsNFS() || s.is(Class, UnderTest))},
		{"KubeletCreates", s.KubeletCreates, s.is(HostPath, HostPathPV)},
	} {
		if setting.set && !setting.allowed {
			return fmt.Errorf("%s does not apply to this %s volume", setting.name, s.Kind)
		}
	}
	_, notOctal := strconv.ParseUint(s.MountPermissions, 8, 12)
	switch {
	case s.is(Class) && s.Class == "":
		return errors.New("a class volume needs the name of a class")
	case !s.isCSI():
	case !slices.Contains([]Backing{BackingDirectory, BackingNFS, BackingAny}, s.Driver.Backing):
		return fmt.Errorf("unknown CSI backing %q", s.Driver.Backing)
	case policyLabels[s.Driver.Policy] == "":
		return fmt.Errorf("unknown fsGroup policy %q", s.Driver.Policy)
	case s.is(CSIInline) && s.Driver.Policy == PolicyNoObject:
		return errors.New("the kubelet mounts an inline volume only if a CSIDriver object allows it")
	case s.MountPermissions != "" && notOctal != nil:
		return fmt.Errorf("mountPermissions %q is not an octal mode", s.MountPermissions)
	}
	return nil
}
