package ownership

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules"
)

// Plugin is the kubelet's volume plugin. For a claim it is the plugin of the bound PV.
type Plugin string

// The plugins that the rules know.
const (
	EmptyDir    Plugin = "emptyDir"
	ConfigMap   Plugin = "configMap"
	Secret      Plugin = "secret"
	DownwardAPI Plugin = "downwardAPI"
	Projected   Plugin = "projected"
	Image       Plugin = "image"
	HostPath    Plugin = "hostPath"
	NFS         Plugin = "nfs"
	Local       Plugin = "local"
	ISCSI       Plugin = "iscsi"
	FC          Plugin = "fc"
	CSI         Plugin = "csi"
)

// HoldsContent reports whether the kubelet itself fills the volume from API objects.
func (p Plugin) HoldsContent() bool {
	return p == ConfigMap || p == Secret || p == DownwardAPI || p == Projected
}

// Pod is the part of a pod that bears on ownership.
type Pod struct {
	FSGroup      *int64
	ChangePolicy corev1.PodFSGroupChangePolicy
	// RunAsUser is set only if every container, init containers included, runs as this one user.
	RunAsUser *int64
	// UserNamespace is true with hostUsers: false.
	UserNamespace bool
}

// Volume is one volume of one pod, as the kubelet meets it.
type Volume struct {
	Plugin Plugin
	// ReadOnly is the flag in the pod's volumes list, not that of a volumeMount or a PV.
	ReadOnly bool
	// InUse is true if another pod on the node has the volume mounted.
	InUse bool
	// RootSquash is true if the server maps root to a user who owns nothing in the volume.
	RootSquash bool
	// OnNFS is true if the node mounts the volume from an NFS server, by whichever plugin.
	OnNFS bool
	MountOptions

	// The rest is for CSI alone.

	Inline bool
	// Policy is empty if there is no CSIDriver.
	Policy storagev1.FSGroupPolicy
	FSType string
	// AccessModes are the PV's. The claim's play no part.
	AccessModes []corev1.PersistentVolumeAccessMode
	// MountGroup is true if the driver has the node capability VOLUME_MOUNT_GROUP.
	MountGroup bool
	// MountPermissions, unless zero, is the mode that the driver gives the root at every mount.
	MountPermissions Mode
}

// Action is what the kubelet does about a volume's ownership.
type Action string

// The actions.
const (
	Walk                  Action = "walk"
	WalkUnlessRootMatches Action = "walk-unless-root-matches"
	None                  Action = "none"
	Delegated             Action = "delegated"
	// Unknown is the answer for a plugin that the rules do not know. It has no rule.
	Unknown Action = "unknown"
)

// Decision is an action and the rule that led to it.
type Decision struct {
	Action Action
	Rule   rules.Rule
}

// Decide says what a kubelet does when it mounts the volume for the pod. It needs no knowledge of the files.
func Decide(kubelet *version.Version, pod Pod, volume Volume) Decision {
	if pod.FSGroup == nil {
		return Decision{None, NoFSGroup}
	}
	var decision Decision
	switch volume.Plugin {
	case EmptyDir:
		return Decision{Walk, EmptyDirWalked}
	case ConfigMap, Secret, DownwardAPI, Projected:
		return Decision{Walk, ContentWalked}
	case Image:
		return Decision{None, ImageNotWalked}
	case HostPath, NFS:
		return Decision{None, UnmanagedVolume}
	case Local:
		if volume.InUse {
			return Decision{None, LocalInUse}
		}
		decision = unlessReadOnly(volume, LocalWalked)
	case ISCSI:
		decision = unlessReadOnly(volume, ISCSIWalked)
	case FC:
		decision = unlessReadOnly(volume, FCWalked)
	case CSI:
		decision = decideCSI(kubelet, volume)
	default:
		return Decision{Action: Unknown}
	}
	if decision.Action == Walk && pod.ChangePolicy == corev1.FSGroupChangeOnRootMismatch {
		decision.Action = WalkUnlessRootMatches
	}
	return decision
}

func unlessReadOnly(volume Volume, walked rules.Rule) Decision {
	if volume.ReadOnly {
		return Decision{None, ReadOnlySource}
	}
	return Decision{Walk, walked}
}

func decideCSI(kubelet *version.Version, volume Volume) Decision {
	switch {
	case volume.MountGroup && volume.Policy == storagev1.NoneFSGroupPolicy:
		return Decision{Delegated, MountGroupAnyway}
	case volume.MountGroup:
		return Decision{Delegated, MountGroup}
	case volume.Policy == storagev1.NoneFSGroupPolicy:
		return Decision{None, PolicyNone}
	case volume.ReadOnly:
		return Decision{None, ReadOnlySource}
	case volume.Policy == storagev1.FileFSGroupPolicy:
		return Decision{Walk, PolicyFile}
	case volume.FSType == "":
		return Decision{None, PolicyNoFSType}
	case volume.Inline:
		return Decision{Walk, PolicyInline}
	case slices.Contains(volume.AccessModes, corev1.ReadWriteOnce):
		return Decision{Walk, PolicyRWO}
	case !slices.Contains(volume.AccessModes, corev1.ReadWriteOncePod):
		return Decision{None, PolicyShared}
	case PolicyRWOP.HoldsIn(kubelet):
		return Decision{Walk, PolicyRWOP}
	default:
		return Decision{None, PolicyRWOP}
	}
}
