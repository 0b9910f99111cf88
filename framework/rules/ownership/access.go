package ownership

import (
	"path"
	"slices"
)

// The three permissions, as they stand in the "others" position of a mode.
const (
	read   Mode = 4
	write  Mode = 2
	search Mode = 1
)

// Process is a container's process with the default capabilities, on a volume that does not squash root.
type Process struct {
	UID, GID int64
	// Groups is sorted and holds GID.
	Groups []int64
}

// NewProcess is a container's process: see ProcessGroups. The further groups are supplementalGroups, PV annotations and the image's.
func NewProcess(pod Pod, uid, gid int64, further ...int64) Process {
	groups := append([]int64{gid}, further...)
	if pod.FSGroup != nil {
		groups = append(groups, *pod.FSGroup)
	}
	slices.Sort(groups)
	return Process{UID: uid, GID: gid, Groups: slices.Compact(groups)}
}

// CanRead reports whether the process may open the entry for reading. No part of the name may be a symlink.
func (p Process) CanRead(tree Tree, name string) bool { return p.can(tree, name, read) }

// CanWrite is CanRead for writing, on a mount that is not read-only.
func (p Process) CanWrite(tree Tree, name string) bool { return p.can(tree, name, write) }

// CanList reports whether the process may read the directory's names, and the owner and mode of each.
func (p Process) CanList(tree Tree, name string) bool { return p.can(tree, name, read|search) }

// Create returns the file that the process gets when it makes one in the root under the umask 022, if it may.
func (p Process) Create(tree Tree, options MountOptions) (Entry, bool) {
	if !p.can(tree, Root, write|search) {
		return Entry{}, false
	}
	return Entry{Kind: File, UID: p.UID, GID: newEntryGroup(tree[Root], p.GID, options), Mode: 0o644}, true
}

func (p Process) can(tree Tree, name string, wanted Mode) bool {
	entry, exists := tree[name]
	if !exists || !p.permissions(entry).has(wanted) {
		return false
	}
	return name == Root || p.can(tree, path.Dir(name), search)
}

// permissions picks one class of bits. An owner is not helped by what the group may do.
func (p Process) permissions(entry Entry) Mode {
	switch {
	case p.UID == 0:
		return read | write | search
	case entry.UID == p.UID:
		return entry.Mode >> 6 & 7
	case slices.Contains(p.Groups, entry.GID):
		return entry.Mode >> 3 & 7
	default:
		return entry.Mode & 7
	}
}
