// Package facts gives a type to each fact that is read back from results.json. A fact's key, its wording and its
// reading stand side by side here, so that no other package parses words.
package facts

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// The names of a volume's facts. Any other entry than the root is named by its kind and its path.
const (
	VolumeRoot    = "root"
	VolumeChange  = "change"
	VolumeGroups  = "groups of the process"
	VolumeNewFile = "new file"
	VolumeStart   = "start"
	VolumePatch   = "patch of fsGroupPolicy"
	VolumeFiller  = "inside " + Filler
	// VolumeMayCreate is the Permission behind VolumeNewFile, on a vendor's class.
	VolumeMayCreate = "create a file"

	// These are followed by a path, an event's reason, or an entry's name.
	VolumeRead    = "read "
	VolumeWrite   = "write "
	VolumeEvent   = "event "
	VolumeOutside = "outside the volume, "
)

// The values of VolumeStart, VolumePatch and VolumeEvent.
const (
	PodStarted    = "started"
	PodBlocked    = "FailedMount: applyFSGroup failed: permission denied"
	PodNotMapped  = "StartError: the volume takes no id-mapped mount"
	PatchAccepted = "accepted"
	PatchRefused  = "refused"
	EventPresent  = "present"
	EventAbsent   = "none"
)

// The keys of the details from which a report makes its statement on a driver. Their values are prose.
const (
	DetailRule   = "rule"
	DetailTopic  = "topic"
	DetailShould = "should"
	DetailDoes   = "does"
	DetailVolume = "volume"
)

// Filler is the directory whose entries are counted, not listed.
const Filler = "filler"

// Moment is when a running pod is observed again. It is empty when the pod has just started.
type Moment string

// The moments.
const (
	Afterwards   Moment = "afterwards"
	AfterUpdate  Moment = "after the update"
	AfterRestart Moment = "after the restart"
)

// Look is one observation of a case's volume. Pod counts from 1, and is 0 in a case with only one.
type Look struct {
	Pod    int
	Moment Moment
}

// PolicyLook is the last of results.PolicyCase, whose fsGroup is not the one that seeded the volume.
var PolicyLook = Look{Pod: 3}

// LifeLook is the first at a clone, a restored snapshot or an expanded volume, in the built-in cases on those.
var LifeLook = Look{Pod: 2}

func (l Look) String() string {
	if l.Pod == 0 {
		return string(l.Moment)
	}
	return strings.TrimSpace(fmt.Sprintf("pod %d %s", l.Pod, l.Moment))
}

// Key is the key under which the look stores the named fact.
func (l Look) Key(name string) string {
	if l == (Look{}) {
		return name
	}
	return l.String() + ": " + name
}

var lookPrefix = regexp.MustCompile(`^(?:(?:pod (\d+))? ?(` + string(Afterwards+`|`+AfterUpdate+`|`+AfterRestart) + `)?: )?`)

// SplitKey undoes Look.Key.
func SplitKey(key string) (look Look, name string) {
	match := lookPrefix.FindStringSubmatch(key)
	pod, _ := strconv.Atoi(match[1]) // No number is pod 0.
	return Look{pod, Moment(match[2])}, key[len(match[0]):]
}

// Permission is what came of an attempt to use a file: one of the constants, or else the system's error text.
type Permission string

// Denied stands for a lack of permission and for a read-only mount, since kernels differ on which they report first.
const (
	Allowed Permission = "allowed"
	Denied  Permission = "denied"
)

// Unsupported reports whether the file system lacks the operation for every user, as a bucket may lack appending.
func (p Permission) Unsupported() bool { return p == "Illegal seek" || p == "Operation not supported" }

// Access is what a user could do in a volume.
type Access struct {
	// Read and Write are empty if no file was tried.
	Read, Write, Create Permission
	// Created is the new file, if Create is Allowed.
	Created ownership.Entry
}

// NewFile is the value of VolumeNewFile.
func (a Access) NewFile() string {
	if a.Create == Allowed {
		return a.Created.String()
	}
	return string(a.Create)
}

// Volume is what one look shows.
type Volume struct {
	Look Look
	// Start, Patch and the event are set only where a case asks.
	Start, Patch, EventReason, Event string
	// Tree is nil if the pod did not start. Outside is the directory of the node that a symlink points into.
	Tree, Outside ownership.Tree
	// Change is nil unless the whole volume was listed both now and last time.
	Change *TreeChange
	Groups []int64
	// Probe is the file that Access reads and writes, if any.
	Probe string
	Access
}

// Facts words the volume. The names still lack the look's prefix.
func (v *Volume) Facts() results.Facts {
	facts := Entries(v.Tree)
	for name, value := range Entries(v.Outside) {
		facts[VolumeOutside+name] = value
	}
	facts[VolumeStart], facts[VolumePatch], facts[VolumeEvent+v.EventReason] = v.Start, v.Patch, v.Event
	facts[VolumeGroups], facts[VolumeNewFile] = strings.Trim(fmt.Sprint(v.Groups), "[]"), v.NewFile()
	if v.Change != nil {
		facts[VolumeChange] = v.Change.String()
	}
	if v.Probe != "" {
		facts[VolumeRead+Printable(v.Probe)], facts[VolumeWrite+Printable(v.Probe)] = string(v.Read), string(v.Write)
	}
	maps.DeleteFunc(facts, func(_, value string) bool { return value == "" })
	return facts
}

// Volumes reads each look's Start, Tree, Change and Access back from stored facts. It passes over what is none of these.
func Volumes(stored results.Facts) map[Look]Volume {
	volumes := map[Look]Volume{}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		look, name := SplitKey(key)
		v, value := volumes[look], stored[key]
		if v.Tree == nil {
			v = Volume{Look: look, Tree: ownership.Tree{}}
		}
		switch path, entry, isEntry := ReadEntry(name, value); {
		case name == VolumeStart:
			v.Start = value
		case name == VolumeChange:
			v.Change = ReadChange(value)
		case name == VolumeNewFile && isEntry:
			v.Create, v.Created = Allowed, entry
		case name == VolumeNewFile, name == VolumeMayCreate:
			v.Create = Permission(value)
		case strings.HasPrefix(name, VolumeRead):
			v.Probe, v.Read = readPath(name[len(VolumeRead):]), Permission(value)
		case strings.HasPrefix(name, VolumeWrite):
			v.Write = Permission(value)
		case isEntry:
			v.Tree[path] = entry
		default:
			continue
		}
		volumes[look] = v
	}
	return volumes
}

// Entries gives each entry a fact, but counts those inside Filler.
func Entries(tree ownership.Tree) results.Facts {
	facts, filler := results.Facts{}, map[string]int{}
	for path, entry := range tree {
		switch {
		case path == ownership.Root:
			facts[VolumeRoot] = entry.String()
		case strings.HasPrefix(path, Filler+"/"):
			filler[string(entry.Kind)+" "+entry.String()]++
		default:
			facts[string(entry.Kind)+" "+Printable(path)] = entry.String()
		}
	}
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(filler)) {
		counts = append(counts, fmt.Sprintf("%d x %s", filler[state], state))
	}
	if len(counts) > 0 {
		facts[VolumeFiller] = strings.Join(counts, ", ")
	}
	return facts
}

// ReadEntry reads a fact of Entries, or VolumeNewFile. It reports false for any other name, and for a value that no entry gives.
func ReadEntry(name, value string) (path string, entry ownership.Entry, ok bool) {
	kind, path, _ := strings.Cut(name, " ")
	switch entry.Kind = ownership.Kind(kind); {
	case name == VolumeRoot:
		entry.Kind, path = ownership.Directory, ownership.Root
	case name == VolumeNewFile:
		entry.Kind = ownership.File
	case !slices.Contains([]ownership.Kind{ownership.File, ownership.Directory, ownership.Symlink, ownership.FIFO, ownership.Special}, entry.Kind):
		return "", entry, false
	}
	// A symlink's value has no mode. Any other fault shows when the entry is worded again.
	entry.Mode = 0o777
	_, _ = fmt.Sscanf(value, "%d:%d %o", &entry.UID, &entry.GID, &entry.Mode)
	return readPath(path), entry, entry.String() == value && min(entry.UID, entry.GID) >= 0 && entry.Mode <= 0o7777
}

// Printable quotes a path that has spaces, or characters that need escapes.
func Printable(path string) string {
	if quoted := strconv.Quote(path); strings.ContainsAny(quoted, ` \`) {
		return quoted
	}
	return path
}

// readPath undoes Printable.
func readPath(printed string) string {
	if path, err := strconv.Unquote(printed); err == nil && Printable(path) == printed {
		return path
	}
	return printed
}
