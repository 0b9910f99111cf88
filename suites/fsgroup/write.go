package fsgroup

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// The filler takes long enough to walk for a script to catch the kubelet at it.
const (
	fillerName        = "filler"
	fillerDirectories = 100
)

func (s step) fillerFilesEach() int {
	if s.SmallFill {
		return 20
	}
	return 500
}

// written returns every entry that the step leaves in the volume.
func (s step) written() []file {
	if !s.Fill {
		return s.Write
	}
	files := []file{directory(fillerName, foreign, 0o700)}
	for d := 1; d <= fillerDirectories; d++ {
		parent := fillerName + "/" + strconv.Itoa(d)
		files = append(files, directory(parent, foreign, 0o700))
		for f := 1; f <= s.fillerFilesEach(); f++ {
			files = append(files, regular(parent+"/"+strconv.Itoa(f), foreign, 0o600))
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
	var files []observe.File
	for _, t := range trials {
		if t.Steps[b.at].Fill {
			t.fail(b.fill(ctx, t))
		}
		files = append(files, t.filesToWrite(b.at)...)
	}
	complaints, err := b.lister().Write(ctx, files)
	if err != nil {
		return err
	}
	for _, t := range trials {
		t.wrote = true
	}
	listings, err := b.list(ctx, trials)
	if err != nil {
		return err
	}
	for i, t := range trials {
		if t.Vendor != nil {
			t.fail(t.learnSeed(b.at, listings[i], complaints))
			continue
		}
		if err := t.proveWritten(b.at, listings[i]); err != nil {
			t.fail(fmt.Errorf("the volume could not be set up: %w%s", err, either(complaints == "", "", " ("+complaints+")")))
		}
		t.last, t.marked = listings[i].tree, true
	}
	return nil
}

func (t *trial) fillCommand() []string {
	return fixtures.Script("fill-walk", path.Join(t.mountPath(), fillerName),
		strconv.Itoa(fillerDirectories), strconv.Itoa(t.Steps[0].fillerFilesEach()), fmt.Sprintf("0:%d", foreign))
}

func (b *batch) fill(ctx context.Context, t *trial) error {
	_, err := b.Cluster.Run(ctx, b.pod, cluster.Command{Container: b.pod.Spec.Containers[0].Name, Args: t.fillCommand()})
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
			files = append(files, observe.File{Path: path.Join(under, f.Path), Entry: f.Entry, Target: f.Target})
		}
	}
	if !t.marked {
		marker := regular(t.marker(), 0, 0o600)
		if !t.needsRoot() {
			marker = own(regular(t.marker(), foreign, 0o600))[0]
		}
		add(t.mountPath(), marker)
		if t.outside != nil {
			add(t.outsidePath(), outsideFiles...)
		}
	}
	add(t.mountPath(), t.Steps[at].Write...)
	return files
}

func (t *trial) proveWritten(at int, l listing) error {
	if !l.marked {
		return fmt.Errorf("the marker file %s is missing", t.marker())
	}
	if t.outside != nil && !t.marked {
		if err := holds(l.outside, outsideFiles); err != nil {
			return err
		}
	}
	return holds(l.tree, t.Steps[at].written())
}

func holds(tree ownership.Tree, files []file) error {
	for name, want := range overlay(nil, files) {
		got, exists := tree[name]
		if !exists {
			return fmt.Errorf("%s is missing", printable(name))
		}
		if got != want {
			return fmt.Errorf("%s is %s %s, not %s %s", printable(name), got.Kind, got, want.Kind, want)
		}
	}
	return nil
}
