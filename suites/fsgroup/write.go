package fsgroup

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// The filler takes long enough to walk for a script to catch the kubelet at it.
const fillerDirectories = 100

func (s step) fillerFilesEach() int { return either(s.SmallFill, 20, 500) }

// written returns every entry that the step leaves in the volume.
func (s step) written() []file {
	if !s.Fill {
		return s.Write
	}
	files := []file{directory(facts.Filler, seedGroup, 0o700)}
	for d := 1; d <= fillerDirectories; d++ {
		parent := facts.Filler + "/" + strconv.Itoa(d)
		files = append(files, directory(parent, seedGroup, 0o700))
		for f := 1; f <= s.fillerFilesEach(); f++ {
			files = append(files, regular(parent+"/"+strconv.Itoa(f), seedGroup, 0o600))
		}
	}
	return append(files, s.Write...)
}

// write seeds or tampers through the pod's mounts, and proves that each volume then is as its case says.
func (b *batch) write(ctx context.Context) error {
	trials := slices.DeleteFunc(alive(b.trials), func(t *trial) bool { return len(t.Steps[b.at].Write) == 0 })
	if len(trials) == 0 {
		return nil
	}
	if b.step.writesFirst() {
		return b.proveWrites(ctx, trials, "")
	}
	b.say("Write the case's entries as "+either(trials[0].restricted, "their owner.", "root."), trials...)
	var files []observe.File
	for _, t := range trials {
		if s := t.Steps[b.at]; s.Fill {
			fill := fixtures.Script("fill-walk", path.Join(t.mountPath(), facts.Filler),
				strconv.Itoa(fillerDirectories), strconv.Itoa(s.fillerFilesEach()), fmt.Sprintf("0:%d", seedGroup))
			_, err := b.Cluster.Run(ctx, b.pod, cluster.Command{Container: b.lister(), Args: fill})
			t.fail(err)
		}
		files = append(files, t.filesToWrite(b.at)...)
	}
	if b.script != nil {
		b.printWrite(trials[0], files)
		return nil
	}
	complaints, err := observe.In(b.Cluster, b.pod, b.lister()).Write(ctx, files)
	if err == nil {
		err = b.flush(ctx, trials)
	}
	if err != nil {
		return err
	}
	return b.proveWrites(ctx, trials, complaints)
}

// initCommand does the step's writing.
func (b *batch) initCommand() []string {
	var args []string
	for _, t := range b.trials {
		if len(t.Steps[b.at].Write) > 0 {
			args = append(args, slices.Concat(lists.Map(t.filesToWrite(b.at), observe.File.Args)...)...)
		}
	}
	return fixtures.Script("write-entries", args...)
}

func (b *batch) proveWrites(ctx context.Context, trials []*trial, complaints string) error {
	for _, t := range trials {
		t.wrote = true
	}
	if b.script != nil {
		return nil
	}
	listings, err := b.list(ctx, trials)
	for i, l := range listings {
		t := trials[i]
		t.fail(t.checkWritten(b.at, l, complaints))
		// Nobody saw the volume between the walk and an init container.
		t.last, t.marked = either(b.step.writesFirst(), nil, l.tree), l.marked
	}
	return err
}

func (t *trial) filesToWrite(at int) []observe.File {
	var files []observe.File
	add := func(under string, written ...file) {
		for _, f := range written {
			switch {
			case f.Outside:
				// The path on the node, which is where a kubelet that followed the link would go.
				f.Target = path.Join(t.outside.Disk.Path, f.Target)
			case f.Kind == ownership.File && f.Target != "":
				f.Target = path.Join(under, f.Target)
			}
			files = append(files, observe.File{Path: path.Join(under, f.Path), Entry: f.entry(), Target: f.Target})
		}
	}
	if !t.marked {
		add(t.mountPath(), either(t.needsRoot(), regular(t.marker(), 0, 0o600), regular(t.marker(), seedGroup, 0o600).ownedBy(seedUser)))
		if t.outside != nil {
			add(t.outsidePath(), outsideFiles...)
		}
	}
	add(t.mountPath(), t.Steps[at].Write...)
	return files
}

// checkWritten demands of root just what the case says. A user who seeds a vendor's volume need only get the entries made:
// the next mount is judged from whatever owners and modes they have.
func (t *trial) checkWritten(at int, l listing, complaints string) error {
	complaint, _, _ := strings.Cut(complaints, "\n")
	switch err := t.proveWritten(at, l); {
	case err == nil:
	case t.Vendor == nil:
		return fmt.Errorf("the volume could not be set up: %w%s", err, either(complaints == "", "", " ("+complaints+")"))
	case t.Vendor.AsRoot:
		return cluster.UnavailableError(fmt.Sprintf("root cannot seed the volume: %v; if that is by design, say rootSquash or serverOwnership in the driver file", err))
	case l.marked:
		for _, f := range t.Steps[at].Write {
			if l.tree[f.Path].Kind != f.Kind {
				return cluster.UnavailableError(fmt.Sprintf("the volume does not take the %s %s: %s", f.Kind, f.Path, complaint))
			}
		}
	case t.views[len(t.views)-1].Create == facts.Allowed:
		return fmt.Errorf("the volume could not be seeded: %s", complaint)
	case t.Vendor.NeedsFiles:
		return cases.NotApplicableError("the case needs files, and only root can write to this volume")
	default:
		t.details["seed"] = "only root can write to this volume, so its root alone is judged"
	}
	return nil
}

func (t *trial) proveWritten(at int, l listing) error {
	if !l.marked {
		return fmt.Errorf("the marker file %s is missing", t.marker())
	}
	return cmp.Or(holds(l.outside, either(t.outside != nil && !t.marked, outsideFiles, nil)), holds(l.tree, t.Steps[at].written()))
}

func holds(tree ownership.Tree, files []file) error {
	for name, want := range overlay(nil, files...) {
		if got, exists := tree[name]; !exists {
			return fmt.Errorf("%s is missing", facts.Printable(name))
		} else if got != want {
			return fmt.Errorf("%s is %s %s, not %s %s", facts.Printable(name), got.Kind, got, want.Kind, want)
		}
	}
	return nil
}
