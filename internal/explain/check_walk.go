package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/finding"
)

// slowWalk is an error where the cluster shows a walk that holds a pod up.
func (e *explainer) slowWalk(s subject, v *Volume, diagnoses []Diagnosis) []finding.Finding {
	var severity finding.Severity
	cost := "which takes minutes once there are many"
	byDriver := v.walkedByDriver()
	if v.walking || byDriver != nil && slices.ContainsFunc(diagnoses, func(d Diagnosis) bool { return d.Cause == CauseDriverWalk }) {
		severity, cost = finding.Error, "and that has held a pod up"
	}
	walk := func(fix finding.Change, format string, args ...any) []finding.Finding {
		return found(finding.SlowWalk, severity, "", fix, format, args...)
	}
	always, caveat := v.where(func(v Volume) bool { return v.Action == ownership.Walk })
	switch {
	case !v.lasts() && !v.walking:
	case byDriver != nil && (byDriver.walksAlways() || severity != ""):
		return shownBy("fsgroup/mount-group/applied", walk(e.driverWalkChanges(s, v)[0], "The driver changes every file of volume %s when it stages it on a node, %s.", v.Name, cost))
	case v.walks() && undoesRoot(&v.backings[0]):
		return shownBy("fsgroup/mount-permissions/0777", walk(e.keepRoot(s, v),
			"The kubelet changes every file of volume %s at every start, even under OnRootMismatch, since mountPermissions resets the root to %s.",
			v.Name, v.backings[0].volume.MountPermissions))
	case always != nil:
		if program := keepsFewFiles(s, v); program != "" && severity == "" {
			severity, cost = finding.Info, "which is quick if they are few, as the image's name, "+program+", suggests"
		}
		return walk(skipKubeletsWalk(s, v), "The kubelet changes every file of volume %s at every start, %s%s.", v.Name, cost, caveat)
	case v.Action == ownership.Unknown && v.usual == nil && s.settings.ChangePolicy != corev1.FSGroupChangeOnRootMismatch:
		severity = finding.Info
		return walk(skipWalk, "Volume %s may be walked at every start, and explain cannot tell: %s", v.Name, v.Why)
	}
	return nil
}

// fewFiles matches the images of programs whose data is a handful of files, however much it is.
var fewFiles = regexp.MustCompile(`(?:^|/)(redis|valkey|etcd|consul|alertmanager|logstash|trivy)(?:-(?:cluster|sentinel|adapter|photon))*(?:[:@][^/]*)?$`)

// keepsFewFiles names such a program, if the first container that writes to the volume runs one.
func keepsFewFiles(s subject, v *Volume) string {
	writers := slices.DeleteFunc(writersOf(s.Spec, v.spec), func(m mounter) bool { return m.first })
	if len(writers) > 0 {
		if match := fewFiles.FindStringSubmatch(writers[0].Image); match != nil {
			return match[1]
		}
	}
	return ""
}

// skipKubeletsWalk warns of an init container that goes on walking the volume.
func skipKubeletsWalk(s subject, v *Volume) finding.Change {
	change := skipWalk
	for _, m := range writersOf(s.Spec, v.spec) {
		if command := ownWalk(m.Container); m.first && command != "" {
			change.Risk += fmt.Sprintf(" Init container %s runs %s over a tree too, and this does not shorten that.", m.Name, command)
			break
		}
	}
	return change
}

// exemption is a rule by which fsGroup passes a writable volume by, in words and as a case.
type exemption struct {
	words, shownBy string
	// ofDefaultPolicy is true if the words name a kind of volume that ReadWriteOnceWithFSType leaves out.
	ofDefaultPolicy bool
}

var exemptions = map[rules.Rule]exemption{
	ownership.UnmanagedVolume: {"the kubelet never changes a hostPath or nfs volume", "fsgroup/volume/host-path-pv", false},
	ownership.PolicyNone:      {"its driver's fsGroupPolicy is None", "fsgroup/policy/none/fs-type/rwo", false},
	ownership.PolicyNoFSType:  {"a volume without an fsType", "fsgroup/policy/rwo-with-fs-type/no-fs-type/rwo", true},
	ownership.PolicyShared:    {"a volume that is only ReadWriteMany or ReadOnlyMany", "fsgroup/policy/rwo-with-fs-type/fs-type/rwx", true},
	ownership.PolicyRWOP:      {"a ReadWriteOncePod volume before Kubernetes " + ownership.PolicyRWOP.First.String(), "fsgroup/policy/rwo-with-fs-type/fs-type/rwop", true},
}

func (v Volume) ignoresGroup() bool {
	return v.Action == ownership.None && exemptions[v.Rule].words != ""
}

// fsGroupIgnored says nothing of a volume that only root writes to, or that an init container opens.
func (e *explainer) fsGroupIgnored(s subject, v *Volume) []finding.Finding {
	writers := dependants(s.Spec, v.spec)
	if v.walks() && v.backings[0].volume.MountedReadOnly && len(writers) > 0 {
		return shownBy("fsgroup/mount-options/ro/ext4", found(finding.FSGroupIgnored, "", writers[0].Name, finding.Change{
			What: "Take ro out of the mountOptions, or else set readOnly: true on the claim in the pod, which spares the walk.",
			Risk: "Without ro, the next start gives every file the group.",
		}, "fsGroup has no effect on volume %s, although the kubelet walks it: its mountOptions have ro.", v.Name))
	}
	// What is harmless on a class that is only a guess is not worth a line.
	ignored, caveat := v.where(func(one Volume) bool { return one.ignoresGroup() && (v.usual == nil || otherAccess(s, &one) == "") })
	if ignored == nil || !v.lasts() && !keepsDataOnNode(s, v) || len(writers) == 0 {
		return nil
	}
	severity, result := finding.Warning, fmt.Sprintf("so container %s may be unable to write there", writers[0])
	if other := otherAccess(s, ignored); other != "" {
		severity, result = finding.Info, "which is harmless as long as "+other
	}
	exempt := exemptions[ignored.Rule]
	cause := exempt.words
	if exempt.ofDefaultPolicy {
		kinds := lists.Map(ignored.causes, func(rule rules.Rule) string { return exemptions[rule].words })
		cause = "its driver's fsGroupPolicy, ReadWriteOnceWithFSType, leaves out " + strings.Join(kinds, ", and also ")
	}
	return shownBy(exempt.shownBy, found(finding.FSGroupIgnored, severity, writers[0].Name, e.instead(s, ignored),
		"fsGroup has no effect on volume %s%s, %s: %s.", v.Name, caveat, result, cause))
}

// systemPath matches what a node has for itself, and pods mount to look at or to talk to.
var systemPath = regexp.MustCompile(`^/$|^/(bin|boot|dev|etc|lib|opt/cni|proc|run|sys|tmp|usr|var/(log|run|tmp)|var/lib/(cni|containerd|containers|docker|kubelet))(/|$)`)

// keepsDataOnNode reports whether an inline hostPath is a directory for the pod's own data, with no root to write it.
// One that the kubelet is told to make is a finding of no-access.
func keepsDataOnNode(s subject, v *Volume) bool {
	source := v.spec.HostPath
	return source != nil && !systemPath.MatchString(source.Path) &&
		slices.Contains([]corev1.HostPathType{corev1.HostPathUnset, corev1.HostPathDirectory}, ptr.Deref(source.Type, corev1.HostPathUnset)) &&
		writtenWithoutRoot(s.Spec, v.spec)
}

// otherAccess says what else than fsGroup opens the volume, if the objects show anything.
func otherAccess(s subject, v *Volume) string {
	switch b := &v.backings[0]; {
	case b.provisioned && b.maker.OpenToAll:
		return b.maker.Title + " opens each new volume to all users"
	case b.provisioned && b.maker.OpenShares && slices.Contains(b.volume.AccessModes, corev1.ReadWriteMany):
		return b.maker.Title + " opens each new share to all users"
	case b.volume.MountPermissions&0o2 != 0:
		return "mountPermissions opens it to all users"
	case b.pv != nil && b.pv.Annotations["pv.beta.kubernetes.io/gid"] != "":
		return "the PV's gid annotation names the files' group"
	case len(s.supplementalGroups()) > 0:
		return "supplementalGroups holds the files' group"
	}
	return ""
}

// instead says what opens a volume on which the subject's fsGroup has no effect.
func (e *explainer) instead(s subject, v *Volume) finding.Change {
	b := &v.backings[0]
	const keeps = "Files that exist keep their owner and mode."
	switch onlyFSType := slices.Equal(v.causes, []rules.Rule{ownership.PolicyNoFSType}); {
	case onlyFSType && !b.mountsNFS() && (!b.maker.Known() || b.maker.Makes == provisioners.Disk):
		return e.changeAttribute(s, v, func(b *backing) bool { return b.volume.FSType == "" }, finding.Change{
			What: "Give the volume the fsType that it has on disk, such as ext4; in a class that is the parameter csi.storage.k8s.io/fstype.",
			Risk: "The volume is then walked at every start, unless the pod has fsGroupChangePolicy: OnRootMismatch.",
		})
	case exemptions[v.Rule].ofDefaultPolicy && (!b.maker.Known() || b.maker.Policy == storagev1.FileFSGroupPolicy):
		change := finding.Change{
			What: fmt.Sprintf("Set fsGroupPolicy: File on CSIDriver %s, and restart the pods.", b.driver),
			Risk: fmt.Sprintf("All of the driver's volumes are then walked, in every namespace; explain -A --if-policy %s=File lists them.%s", b.driver, policyFixed(s)),
		}
		if e.Drivers[b.driver] != nil {
			change.Command = e.kubectl("patch", "csidriver/"+b.driver, "-p", `{"spec":{"fsGroupPolicy":"File"}}`)
		}
		return change
	case b.maker.Instead != "":
		return finding.Change{What: b.maker.Instead, Risk: keeps}
	}
	return finding.Change{
		What: fmt.Sprintf("Run chgrp %d and chmod 2775 on the volume's root, on the storage itself or in an init container that runs as root.", *s.settings.FSGroup),
		Risk: keeps + " Under root_squash only the server can do it.",
	}
}
