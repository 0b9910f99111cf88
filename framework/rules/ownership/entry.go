// Package ownership predicts what fsGroup does to a volume. Its functions are pure, and each answer names its rule.
package ownership

import (
	"fmt"
	"strconv"
)

// Mode holds the twelve permission bits as chmod takes them.
type Mode uint16

// The bits above the nine for owner, group and others.
const (
	Setuid Mode = 0o4000
	Setgid Mode = 0o2000
	Sticky Mode = 0o1000
)

func (m Mode) String() string { return fmt.Sprintf("%04o", uint16(m)) }

// MarshalText writes the mode in octal.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads a mode in octal.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 12)
	if err != nil {
		return fmt.Errorf("mode %q is not an octal number from 0000 to 7777", text)
	}
	*m = Mode(bits)
	return nil
}

func (m Mode) has(bits Mode) bool { return m&bits == bits }

// Kind is the type of an entry.
type Kind string

// The kinds of entry. The kubelet treats a Special one (a socket or a device) as it does a file.
const (
	File      Kind = "file"
	Directory Kind = "dir"
	Symlink   Kind = "link"
	FIFO      Kind = "fifo"
	Special   Kind = "special"
)

// Entry is what lstat says of one name.
type Entry struct {
	Kind Kind  `json:"kind"`
	UID  int64 `json:"uid"`
	GID  int64 `json:"gid"`
	Mode Mode  `json:"mode"`
}

// String gives "uid:gid mode". A symlink's mode means nothing and is left out.
func (e Entry) String() string {
	if e.Kind == Symlink {
		return fmt.Sprintf("%d:%d", e.UID, e.GID)
	}
	return fmt.Sprintf("%d:%d %s", e.UID, e.GID, e.Mode)
}

// Root is the path of a volume's top directory in a Tree.
const Root = "."

// Tree holds a volume's entries by their clean path from its root.
type Tree map[string]Entry
