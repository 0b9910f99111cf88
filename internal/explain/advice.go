package explain

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/finding"
)

// changesFor lists what would avoid the volume's walk, the smallest first.
func (e *explainer) changesFor(s subject, v *Volume) []finding.Change {
	b := &v.backings[0]
	switch {
	case b.startsEmpty:
		return nil
	case v.walkedByDriver() != nil:
		return e.driverWalkChanges(s, v)
	case !v.walks() || !v.mayTakeLong():
		return nil
	}
	// The change that has the patch says how an edit reaches the pods. If there is none, the others do.
	edit := func(change finding.Change) finding.Change {
		if v.Action == ownership.Walk {
			return change
		}
		return e.editPods(s.Workload, change)
	}
	var changes []finding.Change
	if v.shared {
		changes = append(changes, edit(finding.Change{
			What: "Give every workload on the claim the same fsGroup. Until then OnRootMismatch saves little.",
			Risk: sameGroupRisk,
		}))
	}
	if undoesRoot(b) {
		changes = append(changes, e.keepRoot(s, v))
	}
	if v.Action == ownership.Walk {
		changes = append(changes, e.editPods(s.Workload, skipWalk))
	}
	if onlyReads(s, v) {
		changes = append(changes, edit(readOnlyClaim))
	}
	// A new disk belongs to root, and only fsGroup opens it. Any driver but one for NFS may serve disks, whatever this volume is.
	if provisioners.ServesOnlyNFS(b.driver) && (v.Action == ownership.Walk || len(changes) > 0) {
		changes = append(changes, policyNone(s, b.driver))
	}
	return changes
}

const onRootMismatchRisk = "It helps only after one whole walk, and only while the root keeps its group, setgid and 0770. " +
	"Files that arrive with another group are no longer repaired."

var (
	skipWalk = finding.Change{
		What:  "Set fsGroupChangePolicy: OnRootMismatch in the pod's securityContext.",
		Patch: `{"securityContext":{"fsGroupChangePolicy":"OnRootMismatch"}}`,
		Risk:  onRootMismatchRisk + " Let a walk under way finish first.",
	}
	readOnlyClaim = finding.Change{
		What: "Set readOnly: true on the volume's persistentVolumeClaim. Every volumeMount has it already, but there it does not stop the walk.",
		Risk: "The files must be readable by the pod as they are.",
	}
)

// onlyReads reports whether the volume is a claim that no container writes to.
func onlyReads(s subject, v *Volume) bool {
	return v.spec.PersistentVolumeClaim != nil && v.backings[0].claim != nil && len(writersOf(s.Spec, v.spec)) == 0
}

func (e *explainer) keepRoot(s subject, v *Volume) finding.Change {
	return e.changeAttribute(s, v, undoesRoot, finding.Change{
		What: fmt.Sprintf("Take mountPermissions %s out of the volume's attributes, or make it 2775. Until then OnRootMismatch saves nothing.", v.backings[0].volume.MountPermissions),
		Risk: "A pod without fsGroup may lose write access to the root.",
	})
}

// undoesRoot reports whether the driver gives the root, at every mount, a mode that OnRootMismatch does not accept.
func undoesRoot(b *backing) bool {
	mode := b.volume.MountPermissions
	return mode != 0 && !ownership.RootMatch(ownership.Entry{Kind: ownership.Directory, Mode: mode}, 0)
}

func policyNone(s subject, driver string) finding.Change {
	return finding.Change{
		What: fmt.Sprintf("As a last resort, set fsGroupPolicy: None on CSIDriver %s.", driver),
		Risk: "It affects all of the driver's volumes, in every namespace: none gets a group any more, so a new one may be closed to pods that are not root." +
			policyFixed(s),
	}
}

// policyFixed is empty if the API server is known to accept a patch of fsGroupPolicy. It is at least as new as its kubelets.
func policyFixed(s subject) string {
	if len(s.kubelets) > 0 && ownership.CanPatchPolicy(s.kubelets[len(s.kubelets)-1]) {
		return ""
	}
	return fmt.Sprintf(" Before Kubernetes %s the object must be deleted and made again.", ownership.PolicyMutable.First)
}

func (e *explainer) volumeWarnings(s subject, v *Volume) []string {
	b := &v.backings[0]
	if !v.walks() || !v.mayTakeLong() {
		return nil
	}
	var warnings []string
	if undoesRoot(b) {
		warning := fmt.Sprintf("mountPermissions sets the root to %s at every mount, so the root never matches and OnRootMismatch walks each time.", b.volume.MountPermissions)
		if walked(ownership.Directory, b.volume.MountPermissions) == b.volume.MountPermissions|ownership.Setgid {
			warning += " (csi-driver-nfs before v4.13.3 leaves setgid alone if the other bits agree.)"
		}
		warnings = append(warnings, warning)
	}
	if driver := e.Drivers[b.driver]; driver != nil && ptr.Deref(driver.Spec.RequiresRepublish, false) {
		warnings = append(warnings, "The CSIDriver has requiresRepublish, so the kubelet mounts again, walk included, while the pod runs.")
	}
	if !slices.ContainsFunc(mountsOf(s.Spec, v.Name), func(m corev1.VolumeMount) bool { return m.SubPath == "" && m.SubPathExpr == "" }) {
		warnings = append(warnings, "subPath does not narrow the walk: it covers the whole volume.")
	}
	if b.volume.MountedReadOnly {
		warnings = append(warnings, "mountOptions has ro, so the walk takes its time and changes nothing. readOnly: true on the claim spares it.")
	}
	if b.mountsNFS() {
		warnings = append(warnings, "If the export has root_squash, the walk takes its time and changes nothing, without an error.")
	}
	return warnings
}

func podWarnings(s subject, volumes []Volume) []string {
	var warnings []string
	for _, key := range s.Ignored {
		warnings = append(warnings, key.String()+" has no effect there.")
	}
	for i := range s.Spec.InitContainers {
		if container := &s.Spec.InitContainers[i]; ownWalk(container) != "" {
			warnings = append(warnings, fmt.Sprintf("Init container %s runs %s over a tree at every start. That is not fsGroup, and no fsGroup setting shortens it.",
				container.Name, ownWalk(container)))
		}
	}
	if labelsFiles(s.Spec) && slices.ContainsFunc(volumes, func(v Volume) bool { return v.backings[0].claim != nil || v.mayTakeLong() }) {
		warnings = append(warnings, "The pod has seLinuxOptions. On a node with SELinux the runtime may relabel every file as well. That is not fsGroup; see seLinuxChangePolicy.")
	}
	return warnings
}

// treeCommand finds a recursive chown, or one that find drives, within one command of a script.
var treeCommand = regexp.MustCompile(`\b(chown|chgrp|chmod)\b[^;&|\n]*\s(?:-[a-zA-Z]*R|--recursive)|\bfind\s[^;&\n]*\b(chown|chgrp|chmod)\b`)

// ownWalk names the command with which the container changes a whole tree, if it does.
func ownWalk(container *corev1.Container) string {
	if match := treeCommand.FindStringSubmatch(scriptOf(container)); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// labelsFiles reports whether the pod asks for an SELinux label. Under the type spc_t nothing is relabelled.
func labelsFiles(spec *corev1.PodSpec) bool {
	labels := func(options *corev1.SELinuxOptions) bool {
		return options != nil && *options != corev1.SELinuxOptions{} && options.Type != "spc_t"
	}
	return spec.SecurityContext != nil && labels(spec.SecurityContext.SELinuxOptions) ||
		slices.ContainsFunc(containersOf(spec), func(c *corev1.Container) bool {
			return c.SecurityContext != nil && labels(c.SecurityContext.SELinuxOptions)
		})
}
