package ownership

import "strings"

// MountOptions are those of a PV's options that bear on ownership.
type MountOptions struct {
	// MountedReadOnly is ro. Unlike readOnly in the pod, the kubelet does not look at it.
	MountedReadOnly bool
	// InheritsGroup is grpid.
	InheritsGroup bool
}

// ReadMountOptions takes the options as mount does: an item may hold several, and a later one overrides an earlier.
func ReadMountOptions(options []string) (read MountOptions) {
	for option := range strings.SplitSeq(strings.Join(options, ","), ",") {
		switch option {
		case "ro", "rw":
			read.MountedReadOnly = option == "ro"
		case "grpid", "bsdgroups":
			read.InheritsGroup = true
		case "nogrpid", "sysvgroups":
			read.InheritsGroup = false
		}
	}
	return read
}

// newEntryGroup is the group of what a process with its own group makes in the directory.
func newEntryGroup(directory Entry, own int64, options MountOptions) int64 {
	if directory.Mode.has(Setgid) || options.InheritsGroup {
		return directory.GID
	}
	return own
}

// NewFileSystem is a volume as mkfs leaves it. Any type but ext4 gives what a new directory is.
func NewFileSystem(fsType string) Tree {
	tree := Tree{Root: {Kind: Directory, Mode: 0o755}}
	if fsType == "ext4" {
		tree["lost+found"] = Entry{Kind: Directory, Mode: 0o700}
	}
	return tree
}
