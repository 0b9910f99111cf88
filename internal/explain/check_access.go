package explain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
)

// noAccess goes by a crash if there is one, and else foresees the modes. A pod that is ready speaks against what is foreseen.
func (e *explainer) noAccess(s subject, v *Volume, diagnoses []Diagnosis) []finding.Finding {
	for _, m := range mountersOf(s.Spec, v.Name) {
		for _, d := range diagnoses {
			// A pod with another fsGroup is from before a change, and says nothing about this template.
			if d.denied.volume == v.Name && d.denied.container == m.Name && ptr.Equal(d.denied.fsGroup, s.settings.FSGroup) {
				crash := found(finding.NoAccess, finding.Error, m.Name, e.afterDenial(s, v, m, d.Evidence[0]),
					"Container %s is denied access to volume %s, and crashes (%s).", m, v.Name, d.Evidence[0])
				if v.lasts() {
					return shownBy(closedDisk, crash)
				}
				return crash
			}
		}
	}
	findings := slices.Concat(e.unreadable(s, v), e.unwritable(s, v))
	if len(findings) > 0 && slices.ContainsFunc(s.Pods, isReady) {
		findings[0].Severity = map[finding.Severity]finding.Severity{finding.Error: finding.Warning, finding.Warning: finding.Info}[findings[0].Severity]
	}
	return findings
}

func isReady(pod *corev1.Pod) bool {
	return podState{pod: pod}.condition(corev1.PodReady).Status == corev1.ConditionTrue
}

func (e *explainer) afterDenial(s subject, v *Volume, m mounter, said string) finding.Change {
	switch {
	case strings.Contains(strings.ToLower(said), "not permitted") && !m.isRoot():
		return finding.Change{
			What: "Only an owner may change a mode or an owner, and fsGroup makes no one the owner. Have the program make and use a directory below the mount.",
			Risk: "Data that lies in the volume's root must be moved there.",
		}
	case s.settings.FSGroup == nil && !m.isRoot():
		return e.setGroup(s, v, m)
	case v.ignoresGroup() && !m.isRoot():
		return e.instead(s, v)
	}
	return finding.Change{
		What: "Look at the owner and mode of that path on the storage itself: fsGroup does not open it. Usual causes: root_squash, " +
			"a file that arrived with another group under OnRootMismatch, or SELinux.",
		Risk: "A chown of a whole tree takes as long as a walk.",
	}
}

// unreadable is for the volumes that the kubelet fills, whose files belong to root unless they name a user.
func (e *explainer) unreadable(s subject, v *Volume) []finding.Finding {
	c, plugin := contentOf(v.spec), v.backings[0].volume.Plugin
	if s.settings.FSGroup != nil || slices.ContainsFunc(c.modes, refused) {
		return nil
	}
	for _, m := range mountersOf(s.Spec, v.Name) {
		for _, item := range m.sees(c.items) {
			// Any user can read the usual mode, and the tree is not needed.
			// A user that only the image knows may be the owner.
			if !m.notRoot || item.Mode&0o4 != 0 && !item.Token || item.User != nil && m.uid == nil {
				continue
			}
			tree, name := ownership.Project(anyKubelet[0], s.settings, plugin, []ownership.Item{item}).Tree, path.Join(ownership.Generation, item.Path)
			// -1 is a user or group that owns nothing.
			reads := func(gid int64) bool {
				return ownership.NewProcess(s.settings, ptr.Deref(m.uid, -1), ptr.Deref(m.gid, gid), s.supplementalGroups()...).CanRead(tree, name)
			}
			severity, unless := finding.Error, ""
			switch {
			case reads(-1):
				continue
			case reads(0):
				severity, unless = finding.Warning, ", unless its image gives it group 0"
			case m.uid == nil:
				severity, unless = finding.Warning, ", unless admission adds an fsGroup"
			}
			owner := "root"
			if uid := tree[name].UID; uid != 0 {
				owner = fmt.Sprint(uid)
			}
			return found(finding.NoAccess, severity, m.Name, e.setGroup(s, v, m), "Container %s cannot read %s of volume %s, with owner %s and mode %s%s.",
				m, fileWords(item), v.Name, owner, tree[name].Mode, unless)
		}
	}
	return nil
}

// sees leaves out the items that a subPath hides.
func (m mounter) sees(items []ownership.Item) []ownership.Item {
	return slices.DeleteFunc(slices.Clone(items), func(item ownership.Item) bool {
		return m.mount.SubPath != "" && item.Path != anyKey && !strings.HasPrefix(item.Path+"/", path.Clean(m.mount.SubPath)+"/")
	})
}

func fileWords(item ownership.Item) string {
	if item.Path == anyKey {
		return "the files"
	}
	return "the file " + item.Path
}

// unwritable is for a volume whose root belongs to root when it is new, and that nothing opens.
func (e *explainer) unwritable(s subject, v *Volume) []finding.Finding {
	writers := slices.DeleteFunc(dependants(s.Spec, v.spec), func(m mounter) bool { return !m.notRoot })
	closed, caveat := v.where(Volume.startsClosed)
	switch {
	case closed == nil || len(writers) == 0:
	case v.spec.HostPath != nil && writtenWithoutRoot(s.Spec, v.spec):
		return shownBy("fsgroup/claim/host-path", found(finding.NoAccess, finding.Warning, writers[0].Name, finding.Change{
			What: "Give the directory to the container's user, in an init container that runs as root or on each node beforehand.",
			Risk: "Whatever else uses the directory on the node is affected too.",
		}, "Container %s cannot write to volume %s on a node where the kubelet makes the directory: it belongs to root, and fsGroup never changes a hostPath.", writers[0], v.Name))
	case e.needsRoot(s, v):
		// Where admission chooses the user, as on OpenShift, it chooses an fsGroup too.
		if writers[0].uid == nil {
			caveat = ", unless admission adds one" + caveat
		}
		return shownBy(closedDisk, found(finding.NoAccess, finding.Warning, writers[0].Name, e.setGroup(s, v, writers[0]),
			"Container %s cannot write to volume %s while the disk is new, since that belongs to root and the pod has no fsGroup%s.", writers[0], v.Name, caveat))
	}
	return nil
}

// closedDisk is the case of a new volume that nothing opens.
const closedDisk = "fsgroup/volume/csi-dynamic/no-fs-group"

// needsRoot reports whether a container that may not be root writes to a new disk that nothing opens.
// A claim that is not at hand may hold anything, and one that another workload mounts may be opened by that.
func (e *explainer) needsRoot(s subject, v *Volume) bool {
	if s.settings.FSGroup != nil || s.windows || v.spec.HostPath != nil || v.backings[0].absentClaim {
		return false
	}
	closed, _ := v.where(Volume.startsClosed)
	claims := e.mountedClaims(s.Workload, *v.spec)
	return closed != nil && len(dependants(s.Spec, v.spec)) > 0 && (len(claims) == 0 || len(e.others(s, claims[0])) == 0)
}

// setGroup is for a subject without an fsGroup. Any number would do, since the containers join the group.
func (e *explainer) setGroup(s subject, v *Volume, m mounter) finding.Change {
	group := cmp.Or(ptr.Deref(m.gid, 0), ptr.Deref(m.uid, 0), 1000)
	for _, key := range s.Ignored {
		if meant, is := groupMeant(key); is {
			group = meant
		}
	}
	s.settings.FSGroup = &group
	if then := e.volume(s, v.spec, v.backings...); then.ignoresGroup() {
		change := e.instead(s, &then)
		change.What = fmt.Sprintf("Set fsGroup: %d, though by itself it has no effect on this volume. %s", group, change.What)
		return change
	}
	return groupChange(s, group)
}

// groupChange sets fsGroup, and spares later starts the walk.
func groupChange(s subject, group int64) finding.Change {
	if !slices.ContainsFunc(s.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.ISCSI != nil || v.FC != nil }) {
		return finding.Change{
			What:  fmt.Sprintf("Set fsGroup: %d in the pod's securityContext.", group),
			Patch: fmt.Sprintf(`{"securityContext":{"fsGroup":%d}}`, group),
			Risk:  "The group may then read the files of every Secret and ConfigMap that the pod mounts.",
		}
	}
	return finding.Change{
		What:  fmt.Sprintf("Set fsGroup: %d and fsGroupChangePolicy: OnRootMismatch in the pod's securityContext.", group),
		Patch: fmt.Sprintf(`{"securityContext":{"fsGroup":%d,"fsGroupChangePolicy":"OnRootMismatch"}}`, group),
		Risk:  "The first start walks each persistent volume of the pod, and opens all its files to the group.",
	}
}
