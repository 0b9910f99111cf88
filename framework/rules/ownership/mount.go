package ownership

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules"
)

// mask is what a walk adds to each mode.
type mask struct{ file, directory Mode }

var (
	writableMask = mask{file: 0o660, directory: Setgid | 0o770}
	contentMask  = mask{file: 0o440, directory: Setgid | 0o550}
)

func (m mask) apply(entry Entry, group int64) Entry {
	entry.GID = group
	switch entry.Kind {
	case Symlink:
	case Directory:
		entry.Mode |= m.directory
	case File, FIFO, Special:
		entry.Mode |= m.file
	}
	return entry
}

// Walked returns the tree as the walk of a writable volume leaves it.
func Walked(before Tree, group int64) Tree {
	after := make(Tree, len(before))
	for path, entry := range before {
		after[path] = writableMask.apply(entry, group)
	}
	return after
}

// RootMatch reports whether OnRootMismatch skips a volume with this root.
func RootMatch(root Entry, group int64) bool {
	return root.Kind == Directory && root.GID == group && root.Mode.has(writableMask.directory)
}

// Result is a volume after a mount.
type Result struct {
	Tree Tree
	// Blocked is true if the pod does not start.
	Blocked bool
	// AlreadyMounted is true if the pod gets the event AlreadyMountedVolume.
	AlreadyMounted bool
	// Rules are those that took part, the deciding one first.
	Rules []rules.Rule
}

// Mount predicts what mounting the volume for the pod does to the tree. Volumes that hold content go through Project.
// A driver that is handed the group is taken to apply it as a walk would, unless the volume is read-only.
func Mount(kubelet *version.Version, pod Pod, volume Volume, before Tree) Result {
	decision := Decide(kubelet, pod, volume)
	result := Result{Tree: maps.Clone(before), Rules: []rules.Rule{decision.Rule}}
	if volume.MountPermissions != 0 {
		root := before[Root]
		root.Mode = volume.MountPermissions
		result.Tree[Root] = root
		result.note(MountPermissions)
	}
	switch decision.Action {
	case None, Unknown:
		result.AlreadyMounted = decision.Rule == LocalInUse && before[Root].GID != *pod.FSGroup
	case Delegated:
		if !volume.ReadOnly && !volume.MountedReadOnly {
			result.Tree = Walked(result.Tree, *pod.FSGroup)
		}
	case WalkUnlessRootMatches:
		if RootMatch(result.Tree[Root], *pod.FSGroup) {
			result.note(RootMatches)
			break
		}
		result.note(RootMismatches)
		result.walk(volume, *pod.FSGroup)
	case Walk:
		if pod.ChangePolicy == corev1.FSGroupChangeOnRootMismatch {
			result.note(ChangePolicyMoot)
		}
		result.walk(volume, *pod.FSGroup)
	}
	// The runtime comes after the kubelet, so a pod that it refuses has had its walk.
	if pod.UserNamespace && volume.OnNFS && !result.Blocked {
		result.Blocked = true
		result.note(UserNamespaceNoNFS)
	}
	return result
}

// Remount predicts what a restart of the kubelet does to a volume of a running pod.
// Every plugin but CSI finds its earlier work in place and stops there.
func Remount(kubelet *version.Version, pod Pod, volume Volume, before Tree) Result {
	result := Result{Tree: maps.Clone(before)}
	if volume.Plugin == CSI {
		result = Mount(kubelet, pod, volume, before)
	}
	result.note(RestartRemounts)
	return result
}

func (r *Result) walk(volume Volume, group int64) {
	if volume.RootSquash {
		r.walkSquashed()
		return
	}
	if volume.MountedReadOnly {
		r.note(OptionReadOnly)
		return
	}
	r.note(WalkAddsBits)
	var special, symlink bool
	for _, entry := range r.Tree {
		symlink = symlink || entry.Kind == Symlink
		special = special || entry.Mode&(Setuid|Sticky) != 0 || entry.Kind != Directory && entry.Mode.has(Setgid)
	}
	if special {
		r.note(WalkSpecialBits)
	}
	if symlink {
		r.note(WalkSymlink)
	}
	r.Tree = Walked(r.Tree, group)
}

// walkSquashed is a walk by a user who may change nothing, and has the rights of "others".
func (r *Result) walkSquashed() {
	for _, entry := range r.Tree {
		if entry.Kind == Directory && !entry.Mode.has(read|search) {
			r.Blocked = true
			r.note(SquashBlocks)
			return
		}
	}
	r.note(SquashSilent)
}

func (r *Result) note(rule rules.Rule) {
	if !slices.Contains(r.Rules, rule) {
		r.Rules = append(r.Rules, rule)
	}
}

// NewSubPath is the directory that the kubelet makes, after any walk, for a subPath that does not exist: see SubPath.
func NewSubPath(root Entry, options MountOptions) Entry {
	return Entry{Kind: Directory, GID: newEntryGroup(root, 0, options), Mode: root.Mode}
}
