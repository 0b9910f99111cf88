package ownership

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/results"
)

// Rule is the stable name of one statement about fsGroup.
type Rule string

// The rules. Statement and Basis describe each.
const (
	NoFSGroup         Rule = "no-fs-group"
	UnmanagedVolume   Rule = "unmanaged-volume"
	EmptyDirWalked    Rule = "empty-dir"
	ContentWalked     Rule = "api-content"
	ContentRewalked   Rule = "api-content-update"
	TokenOwner        Rule = "token-owner"
	LocalWalked       Rule = "local"
	LocalInUse        Rule = "local-in-use"
	LocalCutShort     Rule = "local-cut-short"
	ReadOnlySource    Rule = "read-only-source"
	ReadOnlyElsewhere Rule = "read-only-elsewhere"
	MountGroup        Rule = "csi-mount-group"
	MountGroupAnyway  Rule = "csi-mount-group-despite-none"
	PolicyNone        Rule = "csi-none"
	PolicyFile        Rule = "csi-file"
	PolicyNoFSType    Rule = "csi-no-fs-type"
	PolicyInline      Rule = "csi-inline"
	PolicyRWO         Rule = "csi-rwo"
	PolicyRWOP        Rule = "csi-rwop"
	PolicyShared      Rule = "csi-shared-modes"
	PolicyMutable     Rule = "csi-policy-mutable"
	MountPermissions  Rule = "mount-permissions"
	RootMatches       Rule = "root-matches"
	RootMismatches    Rule = "root-mismatches"
	ChangePolicyMoot  Rule = "change-policy-ignored"
	WalkAddsBits      Rule = "walk-adds-bits"
	WalkSpecialBits   Rule = "walk-keeps-special-bits"
	WalkSymlink       Rule = "walk-symlink"
	WalkRootLast      Rule = "walk-root-last"
	SquashSilent      Rule = "squash-silent"
	SquashBlocks      Rule = "squash-blocks"
	SubPath           Rule = "sub-path"
	ProcessGroups     Rule = "process-groups"
	RestartRemounts   Rule = "kubelet-restart"
	ProgressEvents    Rule = "progress-events"
)

type description struct {
	rule      Rule
	basis     results.Basis
	statement string
}

const (
	documented = results.Documented
	current    = results.CurrentBehaviour
)

var descriptions = []description{
	{NoFSGroup, documented, "Without fsGroup the kubelet changes no owner and no mode."},
	{UnmanagedVolume, current, "hostPath and in-tree nfs volumes are never walked, inline or as a PV, whoever made the PV."},
	{EmptyDirWalked, documented, "An emptyDir gets the group and setgid once, while it is empty."},
	{ContentWalked, current, "configMap, secret, downwardAPI and projected files get the group and gain 0440, their directories 2550."},
	{ContentRewalked, current, "Content that changes under a running pod is written anew and walked again."},
	{TokenOwner, current, "A token is written 0600 if the pod has an fsGroup or one runAsUser for all containers, and belongs to that user. From Kubernetes 1.36, so does its symlink."},
	{LocalWalked, current, "A local PV is walked, though it is made by hand."},
	{LocalInUse, current, "A local PV that another pod has mounted is not walked; if its group differs, the pod gets the event AlreadyMountedVolume."},
	{LocalCutShort, current, "A local PV whose walk is cut short is found mounted on the next try, and the pod starts with the walk unfinished."},
	{ReadOnlySource, current, "A CSI or local volume that the pod's volumes list marks readOnly is not walked."},
	{ReadOnlyElsewhere, current, "readOnly on a volumeMount or on the PV does not stop the walk."},
	{MountGroup, documented, "A driver with VOLUME_MOUNT_GROUP is handed the group and applies it itself; fsGroupChangePolicy has no effect."},
	{MountGroupAnyway, current, "A driver with VOLUME_MOUNT_GROUP is handed the group even under fsGroupPolicy None."},
	{PolicyNone, documented, "fsGroupPolicy None leaves the volume as it is."},
	{PolicyFile, documented, "fsGroupPolicy File walks the volume, whatever its fsType and access modes."},
	{PolicyNoFSType, documented, "ReadWriteOnceWithFSType, the default, leaves a volume without an fsType as it is."},
	{PolicyInline, current, "ReadWriteOnceWithFSType walks an inline volume that has an fsType."},
	{PolicyRWO, documented, "ReadWriteOnceWithFSType walks a PV that has an fsType and ReadWriteOnce among its own access modes."},
	{PolicyRWOP, current, "ReadWriteOnceWithFSType counts ReadWriteOncePod as ReadWriteOnce from Kubernetes 1.32, and not before."},
	{PolicyShared, documented, "ReadWriteOnceWithFSType leaves a PV with only ReadWriteMany or ReadOnlyMany as it is."},
	{PolicyMutable, documented, "fsGroupPolicy can be patched from Kubernetes 1.30, and holds for the mounts that follow."},
	{MountPermissions, current, "A driver's mountPermissions sets the root's mode at every mount, before the kubelet looks at it."},
	{RootMatches, documented, "OnRootMismatch skips the walk if the root has the group, setgid and all of 0770."},
	{RootMismatches, documented, "OnRootMismatch walks everything if the root lacks the group, setgid or any of 0770."},
	{ChangePolicyMoot, documented, "fsGroupChangePolicy has no effect on emptyDir, configMap, secret, downwardAPI and projected volumes."},
	{WalkAddsBits, documented, "A walk gives every entry the group, adds 0660 to files and 2770 to directories, and keeps the owner."},
	{WalkSpecialBits, current, "A walk keeps setuid, setgid and sticky bits."},
	{WalkSymlink, current, "A walk changes a symlink's own group and never follows it."},
	{WalkRootLast, current, "A walk changes the root last, so OnRootMismatch repeats one that was cut short."},
	{SquashSilent, current, "The kubelet ignores a refused chown, so under root_squash the pod starts and nothing has changed."},
	{SquashBlocks, current, "A directory that the kubelet cannot list fails the mount."},
	{SubPath, current, "subPath does not narrow the walk, and a missing subPath is made afterwards with the root's mode."},
	{ProcessGroups, documented, "fsGroup, supplementalGroups, a PV's gid annotation and the user's groups in the image's /etc/group join the process's groups; only fsGroup changes files."},
	{RestartRemounts, current, "A restarted kubelet sets up the CSI volumes of running pods again, walk included."},
	{ProgressEvents, current, "From Kubernetes 1.33, a walk of a CSI or local volume that passes 30 s gives the event VolumePermissionChangeInProgress."},
}

// Rules lists every rule.
func Rules() []Rule {
	rules := make([]Rule, len(descriptions))
	for i, d := range descriptions {
		rules[i] = d.rule
	}
	return rules
}

// Statement is the rule in one sentence. It is empty for a name that is no rule.
func (r Rule) Statement() string { return r.describe().statement }

// Basis says whether Kubernetes promises the rule.
func (r Rule) Basis() results.Basis { return r.describe().basis }

func (r Rule) describe() description {
	for _, d := range descriptions {
		if d.rule == r {
			return d
		}
	}
	return description{}
}

var (
	policyMutableSince  = version.MajorMinor(1, 30)
	rwopSince           = version.MajorMinor(1, 32)
	progressEventsSince = version.MajorMinor(1, 33)
	tokenLinkSince      = version.MajorMinor(1, 36)
	newestKnown         = version.MajorMinor(1, 37)
)

// since ignores the patch and any pre-release, so that a release candidate follows its release.
func since(v, first *version.Version) bool {
	return version.MajorMinor(v.Major(), v.Minor()).AtLeast(first)
}

// CanPatchPolicy reports whether the API server accepts a change of a CSIDriver's fsGroupPolicy: see PolicyMutable.
func CanPatchPolicy(server *version.Version) bool { return since(server, policyMutableSince) }

// ReportsProgress reports whether a long walk of the plugin's volume gives events: see ProgressEvents.
func ReportsProgress(kubelet *version.Version, plugin Plugin) bool {
	return since(kubelet, progressEventsSince) && (plugin == CSI || plugin == Local)
}

// VersionNote is empty for a version that the rules know, and otherwise says which rules stand in.
func VersionNote(v *version.Version) string {
	if since(newestKnown, version.MajorMinor(v.Major(), v.Minor())) {
		return ""
	}
	return fmt.Sprintf("Kubernetes %d.%d is newer than the fsGroup rules; those of %s are used", v.Major(), v.Minor(), newestKnown)
}
