package ownership

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules"
)

var all rules.List

// Rules lists every rule.
func Rules() []rules.Rule { return all.Rules() }

// The upstream files that several rules come from.
const (
	volumePkg   = "kubernetes pkg/volume/"
	volumeLinux = volumePkg + "volume_linux.go: "
	csiMounter  = volumePkg + "csi/csi_mounter.go: "
	local       = volumePkg + "local/local.go: "
	iscsiSetUp  = volumePkg + "iscsi/disk_manager.go: diskSetUp"
	fcSetUp     = volumePkg + "fc/disk_manager.go: diskSetUp"
)

// The rules about fsGroup.
var (
	NoFSGroup = all.Add(rules.Documented("no-fs-group",
		"Without fsGroup the kubelet changes no owner and no mode.").From(volumeLinux + "ChangePermissions"))
	UnmanagedVolume = all.Add(rules.Current("unmanaged-volume",
		"hostPath and in-tree nfs volumes are never walked, inline or as a PV, whoever made the PV.").
		From(volumePkg+"hostpath/host_path.go: SetUp", volumePkg+"nfs/nfs.go: SetUpAt"))
	EmptyDirWalked = all.Add(rules.Documented("empty-dir",
		"An emptyDir gets the group and setgid once, while it is empty.").From(volumePkg + "emptydir/empty_dir.go: SetUpAt"))
	EmptyDirMode = all.Add(rules.Documented("empty-dir-mode",
		"An emptyDir's mode is that of its root, and fsGroup then adds its bits. It needs Kubernetes 1.37 and the gate EmptyDirVolumeMode.").
		From(volumePkg+"emptydir/empty_dir.go: setupDir").Since(1, 37))
	EmptyDirModeHidden = all.Add(rules.Current("empty-dir-mode-hidden",
		"The mode of an emptyDir in memory has no effect: the kubelet sets it on the directory that it then mounts the tmpfs over.").
		From(volumePkg+"emptydir/empty_dir.go: setupTmpfs").Since(1, 37))
	ImageNotWalked = all.Add(rules.Current("image-volume",
		"The runtime mounts an image volume read-only, and the kubelet never walks it. It is on by default from Kubernetes 1.35.").
		From(volumePkg + "image/image.go: SetUp"))
	VolumeUser = all.Add(rules.Documented("volume-user",
		"A file belongs to its item's user, or else to the volume's defaultUser. It needs Kubernetes 1.37 and the gate AtomicWriteVolumeUserFields.").
		From(volumePkg+"projected/projected.go: resolveFsUser", volumePkg+"util/atomic_writer.go: writePayloadToDir").Since(1, 37))
	ContentWalked = all.Add(rules.Current("api-content",
		"configMap, secret, downwardAPI and projected files get the group and gain 0440, their directories 2550.").
		From(volumePkg+"configmap/configmap.go: SetUpAt", volumeLinux+"changeFilePermission"))
	ContentRewalked = all.Add(rules.Current("api-content-update",
		"Content that changes under a running pod is written anew and walked again.").From(volumePkg + "util/atomic_writer.go: Write"))
	TokenOwner = all.Add(rules.Current("token-owner",
		"A token, a trust bundle or a pod certificate is written 0600 if the pod has an fsGroup or one runAsUser for all containers, and belongs to that user. From Kubernetes 1.36, so does its symlink.").
		From(volumePkg+"projected/projected.go: collectData", volumePkg+"util/atomic_writer.go: createUserVisibleFiles"))
	LocalWalked = all.Add(rules.Current("local",
		"A local PV is walked, though it is made by hand.").From(local + "SetUpAt"))
	LocalInUse = all.Add(rules.Current("local-in-use",
		"A local PV that another pod has mounted is not walked; if its group differs, the pod gets the event AlreadyMountedVolume.").
		From(local + "SetUpAt"))
	LocalCutShort = all.Add(rules.Current("local-cut-short",
		"A local PV whose walk is cut short is found mounted on the next try, and the pod starts with the walk unfinished.").From(local + "SetUpAt"))
	ISCSIWalked = all.Add(rules.Current("iscsi",
		"An iscsi volume is walked for each pod, inline or as a PV, whatever its fsType and access modes.").From(iscsiSetUp))
	FCWalked = all.Add(rules.Current("fc",
		"An fc volume is walked for each pod, inline or as a PV, whatever its fsType and access modes.").From(fcSetUp))
	ReadOnlySource = all.Add(rules.Current("read-only-source",
		"A CSI, local, iscsi or fc volume that the pod's volumes list marks readOnly is not walked.").
		From(csiMounter+"supportsFSGroup", local+"SetUpAt", iscsiSetUp, fcSetUp))
	ReadOnlyElsewhere = all.Add(rules.Current("read-only-elsewhere",
		"readOnly on a volumeMount or on the PV does not stop the walk.").From(volumePkg + "csi/csi_plugin.go: NewMounter"))
	OptionReadOnly = all.Add(rules.Current("option-read-only",
		"With ro in a PV's mountOptions the kubelet still walks, ignores each refused chown, and starts the pod with nothing changed.").
		From(local+"SetUpAt", volumeLinux+"changeFilePermission"))
	OptionInheritsGroup = all.Add(rules.Documented("option-grpid",
		"With grpid in a PV's mountOptions, ext4 and xfs give a new file the group of its directory, with no setgid and no walk.").
		From("man7.org/linux/man-pages/man5/ext4.5.html", "man7.org/linux/man-pages/man5/xfs.5.html"))
	NewDisk = all.Add(rules.Current("new-disk",
		"A new ext4 or xfs volume is root's, with mode 0755. ext4 also holds lost+found, which is walked like any directory.").
		From(local+"mountLocalBlockDevice", "e2fsprogs misc/mke2fs.c: create_lost_and_found"))
	SubmountWritable = all.Add(rules.Documented("submount-writable",
		"readOnly on a volumeMount leaves a file system that is mounted inside the volume writable.").From("KEP-3857"))
	RecursiveReadOnly = all.Add(rules.Documented("recursive-read-only",
		"With recursiveReadOnly Enabled, what is mounted inside the volume is read-only too. It needs Kubernetes 1.31, containerd 2.0 or CRI-O 1.30, and Linux 5.12.").
		From("KEP-3857", "kubernetes pkg/kubelet/kubelet_pods.go: resolveRecursiveReadOnly").Since(1, 31))
	MountGroup = all.Add(rules.Documented("csi-mount-group",
		"A driver with VOLUME_MOUNT_GROUP is handed the group and applies it itself; fsGroupChangePolicy has no effect.").
		From(csiMounter + "SetUpAt"))
	MountGroupAnyway = all.Add(rules.Current("csi-mount-group-despite-none",
		"A driver with VOLUME_MOUNT_GROUP is handed the group even under fsGroupPolicy None.").From(csiMounter + "SetUpAt"))
	PolicyNone = all.Add(rules.Documented("csi-none",
		"fsGroupPolicy None leaves the volume as it is.").From(csiMounter + "supportsFSGroup"))
	PolicyFile = all.Add(rules.Documented("csi-file",
		"fsGroupPolicy File walks the volume, whatever its fsType and access modes.").From(csiMounter + "supportsFSGroup"))
	PolicyNoFSType = all.Add(rules.Documented("csi-no-fs-type",
		"ReadWriteOnceWithFSType, the default, leaves a volume without an fsType as it is.").From(csiMounter + "supportsFSGroup"))
	PolicyInline = all.Add(rules.Current("csi-inline",
		"ReadWriteOnceWithFSType walks an inline volume that has an fsType.").From(csiMounter + "supportsFSGroup"))
	PolicyRWO = all.Add(rules.Documented("csi-rwo",
		"ReadWriteOnceWithFSType walks a PV that has an fsType and ReadWriteOnce among its own access modes.").From(csiMounter + "supportsFSGroup"))
	PolicyRWOP = all.Add(rules.Current("csi-rwop",
		"ReadWriteOnceWithFSType counts ReadWriteOncePod as ReadWriteOnce from Kubernetes 1.32, and not before.").
		From(volumePkg+"csi/csi_util.go: hasReadWriteOnce").Since(1, 32))
	PolicyShared = all.Add(rules.Documented("csi-shared-modes",
		"ReadWriteOnceWithFSType leaves a PV with only ReadWriteMany or ReadOnlyMany as it is.").From(csiMounter + "supportsFSGroup"))
	PolicyMutable = all.Add(rules.Documented("csi-policy-mutable",
		"fsGroupPolicy can be patched from Kubernetes 1.30, and holds for the mounts that follow.").
		From("kubernetes pkg/apis/storage/validation/validation.go: ValidateCSIDriverUpdate").Since(1, 30))
	MountPermissions = all.Add(rules.Current("mount-permissions",
		"A driver's mountPermissions sets the root's mode at every mount, before the kubelet looks at it.").
		From("csi-driver-nfs pkg/nfs/nodeserver.go: NodePublishVolume"))
	RootMatches = all.Add(rules.Documented("root-matches",
		"OnRootMismatch skips the walk if the root has the group, setgid and all of 0770.").From(volumeLinux + "requiresPermissionChange"))
	RootMismatches = all.Add(rules.Documented("root-mismatches",
		"OnRootMismatch walks everything if the root lacks the group, setgid or any of 0770.").From(volumeLinux + "requiresPermissionChange"))
	ChangePolicyMoot = all.Add(rules.Documented("change-policy-ignored",
		"fsGroupChangePolicy has no effect on emptyDir, configMap, secret, downwardAPI and projected volumes.").
		From("kubernetes staging/src/k8s.io/api/core/v1/types.go: PodSecurityContext.FSGroupChangePolicy"))
	WalkAddsBits = all.Add(rules.Documented("walk-adds-bits",
		"A walk gives every entry the group, adds 0660 to files and 2770 to directories, and keeps the owner.").
		From(volumeLinux + "changeFilePermission"))
	WalkSpecialBits = all.Add(rules.Current("walk-keeps-special-bits",
		"A walk keeps setuid, setgid and sticky bits.").From(volumeLinux + "changeFilePermission"))
	WalkSymlink = all.Add(rules.Current("walk-symlink",
		"A walk changes a symlink's own group and never follows it.").From(volumeLinux + "changeFilePermission"))
	WalkRootLast = all.Add(rules.Current("walk-root-last",
		"A walk changes the root last, so OnRootMismatch repeats one that was cut short.").From(volumeLinux + "walk"))
	SquashSilent = all.Add(rules.Current("squash-silent",
		"The kubelet ignores a refused chown, so under root_squash the pod starts and nothing has changed.").
		From(volumeLinux + "changeFilePermission"))
	SquashBlocks = all.Add(rules.Current("squash-blocks",
		"A directory that the kubelet cannot list fails the mount.").From(volumeLinux + "walk"))
	SubPath = all.Add(rules.Current("sub-path",
		"subPath does not narrow the walk, and a missing subPath is made afterwards with the root's mode.").
		From("kubernetes pkg/kubelet/kubelet_pods.go: makeMounts"))
	ProcessGroups = all.Add(rules.Documented("process-groups",
		"fsGroup, supplementalGroups, a PV's gid annotation and the user's groups in the image's /etc/group join the process's groups; only fsGroup changes files.").
		From("kubernetes pkg/kubelet/kuberuntime/security_context.go: determineEffectiveSecurityContext"))
	GroupsMerged = all.Add(rules.Documented("groups-merge",
		"With supplementalGroupsPolicy Merge, the default, a process also has the groups that the image's /etc/group gives its user.").From("KEP-3619"))
	GroupsStrict = all.Add(rules.Documented("groups-strict",
		"With supplementalGroupsPolicy Strict, a process has none of the image's groups. It needs Kubernetes 1.33, and containerd 2.0 or CRI-O 1.31.").
		From("KEP-3619").Since(1, 33))
	RunAsGroup = all.Add(rules.Documented("run-as-group",
		"runAsGroup is the process's own group, and that of its new files unless their directory has setgid. It changes no file.").
		From("kubernetes pkg/kubelet/kuberuntime/security_context.go: convertToRuntimeSecurityContext"))
	InitAfterWalk = all.Add(rules.Current("init-after-walk",
		"An init container starts after the walk, so what it writes or changes stays as it leaves it.").From("kubernetes pkg/kubelet/kubelet.go: SyncPod"))
	UserNamespaceSameIDs = all.Add(rules.Documented("user-namespace",
		"With hostUsers: false, volumes are mounted with the pod's id mapping, so the pod and the node see the same owners and fsGroup works as ever.").
		From("KEP-127").Since(1, 33))
	UserNamespaceNoNFS = all.Add(rules.Documented("user-namespace-nfs",
		"Linux's NFS client has no id-mapped mounts, so a pod with hostUsers: false and an NFS volume does not start.").
		From("KEP-127", "runc libcontainer/mount_linux.go: mountFd").Since(1, 33))
	RestartRemounts = all.Add(rules.Current("kubelet-restart",
		"A restarted kubelet sets up the CSI volumes of running pods again, walk included.").
		From("kubernetes pkg/kubelet/volumemanager/reconciler/reconstruct.go: updateStates"))
	ProgressEvents = all.Add(rules.Current("progress-events",
		"From Kubernetes 1.33, a walk of a CSI or local volume that passes 30 s gives the event VolumePermissionChangeInProgress.").
		From(volumeLinux+"monitorProgress").Since(1, 33))
)

var (
	tokenLinkSince = rules.Release{Major: 1, Minor: 36}
	newestKnown    = rules.Release{Major: 1, Minor: 37}
)

// CanPatchPolicy reports whether the API server accepts a change of a CSIDriver's fsGroupPolicy: see PolicyMutable.
func CanPatchPolicy(server *version.Version) bool { return PolicyMutable.HoldsIn(server) }

// ReportsProgress reports whether a long walk of the plugin's volume gives events: see ProgressEvents.
func ReportsProgress(kubelet *version.Version, plugin Plugin) bool {
	return ProgressEvents.HoldsIn(kubelet) && (plugin == CSI || plugin == Local)
}

// VersionNote is empty for a version that the rules know, and otherwise says which rules stand in.
func VersionNote(v *version.Version) string {
	if newestKnown.Compare(v) >= 0 {
		return ""
	}
	return fmt.Sprintf("Kubernetes %d.%d is newer than the fsGroup rules; those of %s are used", v.Major(), v.Minor(), newestKnown)
}
