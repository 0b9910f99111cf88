package fsgroup

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// Root writes these paths on a node's disk. So each must stay inside its volume, and lead through no symlink.

const (
	longestPath = 200
	insideOnly  = "must be a clean path inside the volume, such as sub/data, of at most 200 bytes"
)

func isInside(name string) bool {
	return fs.ValidPath(name) && len(name) <= longestPath && isPrintable(name) && !strings.HasPrefix(name, "..") && !strings.Contains(name, ".podproof")
}

// isPrintable lets a newline through, which one case is about.
func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) })
}

func (e *experiment) checkEntries(top document.Place) error {
	if e.Volume.plugin().HoldsContent() {
		return nil
	}
	made := madeEntries{tree: e.Volume.newTree(), linked: map[string]bool{}, hasDisk: e.Volume.isStored(), hasSubmount: e.Volume.Submount}
	probe, probed := cmp.Or(e.Probe, usualProbe), false
	for at, s := range e.Steps {
		place := top.Key("steps").Item(at)
		if err := made.mount(place.Key("mount"), s.Mount.SubPath); err != nil {
			return err
		}
		for i, f := range s.Write {
			if err := made.write(place.Key("write").Item(i), f, e.Steps[0].Fill); err != nil {
				return err
			}
		}
	}
	for _, s := range e.Steps {
		entry, exists := made.tree[path.Join(s.Mount.SubPath, probe)]
		if probed = probed || exists; exists && entry.Kind != ownership.File {
			return top.Key("probe").Errorf("must be a regular file, and %q is a %s", probe, entry.Kind)
		}
	}
	if e.Probe != "" && (!probed || !isInside(probe)) {
		return top.Key("probe").Errorf("must be a file that a step writes; %s", document.Suggest(probe, slices.Sorted(maps.Keys(made.tree))))
	}
	return nil
}

// madeEntries is what the steps so far have put into the volume.
type madeEntries struct {
	tree ownership.Tree
	// linked holds the files that have two names.
	linked               map[string]bool
	hasDisk, hasSubmount bool
}

func (m *madeEntries) mount(at document.Place, subPath string) error {
	if subPath == "" {
		return nil
	}
	entry, exists := m.tree[subPath]
	refuse := casefile.Refuser{At: at}
	refuse.If(!isInside(subPath) || subPath == ownership.Root || strings.HasPrefix(subPath+"/", facts.Filler+"/"), "subPath", insideOnly)
	refuse.If(exists && entry.Kind != ownership.Directory || !exists && strings.Contains(subPath, "/"),
		"subPath", "must be a directory that a step has written, or a new name in the root")
	m.tree[subPath] = ownership.Entry{Kind: ownership.Directory}
	return refuse.Err
}

func (m *madeEntries) write(at document.Place, f file, filled bool) error {
	refuse := casefile.Refuser{At: at, Err: document.OneOf(at.Key("kind"), f.Kind, ownership.File, ownership.Directory, ownership.Symlink, ownership.FIFO)}
	earlier, exists := m.tree[f.Path]
	isLink, isHardLink := f.Kind == ownership.Symlink, f.Kind == ownership.File && f.Target != ""
	refuse.If(!isInside(f.Path), "path", insideOnly)
	refuse.If(strings.HasPrefix(f.Path, facts.Filler+"/") || filled && f.Path == facts.Filler, "path", "is kept for the files of fill")
	refuse.If(m.tree[path.Dir(f.Path)].Kind != ownership.Directory, "path", "needs an earlier entry that makes %q a dir", path.Dir(f.Path))
	refuse.If(exists && earlier.Kind != f.Kind, "kind", "cannot change: %q is a %s", f.Path, earlier.Kind)
	refuse.If(m.linked[f.Path] || exists && isHardLink, "path", "cannot be written again as, or after, a hard link")
	refuse.If(!isID(&f.UID), "uid", idRange)
	refuse.If(!isID(&f.GID), "gid", idRange)
	refuse.If(!isLink && f.Mode == nil, "mode", "is missing")
	refuse.If(isLink && f.Mode != nil, "mode", "means nothing on a link")
	refuse.If(!isLink && !isHardLink && f.Target != "", "target", "applies only to a link, or to a file that is a hard link")
	refuse.If(isLink && (f.Target == "" || f.Target[0] == '-' || len(f.Target) > longestPath || !isPrintable(f.Target)),
		"target", "must say where the link points, in at most %d bytes and with no dash first", longestPath)
	refuse.If(isHardLink && m.hasSubmount, "target", "could lie across the submount, which no hard link can")
	refuse.If(isHardLink && m.tree[f.Target] != f.entry(), "target", "must be an earlier file with the same uid, gid and mode")
	refuse.If(f.Outside && (!isLink || !m.hasDisk), "outside", "applies only to a link, in a volume that outlasts its pod")
	refuse.If(f.Outside && !slices.ContainsFunc(outsideFiles, func(outside file) bool { return outside.Path == f.Target }),
		"target", `outside the volume is the file "target" or the directory "."`)
	m.tree[f.Path] = f.entry()
	if isHardLink {
		m.linked[f.Path], m.linked[f.Target] = true, true
	}
	return refuse.Err
}

func (e *experiment) checkItems(top document.Place) error {
	v := e.Volume
	if len(v.Items) == 0 {
		return nil
	}
	var paths []string
	for i, it := range v.Items {
		at := top.Key("volume", "items").Item(i)
		refuse := casefile.Refuser{At: at}
		if v.plugin() == ownership.Projected {
			refuse.Err = document.OneOf(at.Key("from"), it.From, ownership.ConfigMap, ownership.Secret, ownership.DownwardAPI, fromToken, fromTrustBundle, fromCertificate)
		}
		refuse.If(v.plugin() != ownership.Projected && it.From != "", "from", "applies only to a projected volume")
		refuse.If(!isInside(it.Path) || it.Path == ownership.Root, "path", insideOnly)
		refuse.If(slices.ContainsFunc(paths, func(other string) bool {
			return strings.HasPrefix(other+"/", it.Path+"/") || strings.HasPrefix(it.Path, other+"/")
		}), "path", "collides with an earlier item")
		refuse.If(!isItemMode(it.Mode), "mode", "must be from 0001 to 0777")
		refuse.If(it.isToken() && it.Mode != nil, "mode", "does not apply to a token, a trust bundle or a pod certificate")
		refuse.If(!isID(it.User), "user", idRange)
		if refuse.Err != nil {
			return refuse.Err
		}
		paths = append(paths, it.Path)
	}
	return document.OneOfOrNone(top.Key("probe"), e.Probe, paths...)
}
