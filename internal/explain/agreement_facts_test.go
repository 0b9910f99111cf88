package explain_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain"
)

// observation is what one pod saw of its volume when it started.
type observation struct {
	facts.Volume
	traceless bool
	// group and readOnly are the pod's settings.
	group    *int64
	readOnly bool
	// prepared is true if an init container has had the volume before the look.
	prepared bool
}

// traceless reports a case whose walk leaves no trace on the root, because the changes were refused or cut short.
func traceless(record *results.Case) bool {
	return slices.Contains([]string{ownership.SquashSilent.Name, ownership.LocalCutShort.Name, ownership.OptionReadOnly.Name}, record.Rule)
}

func observationOf(record *results.Case, start recipe.Start) observation {
	look, _ := facts.SplitKey(start.Facts)
	o := observation{Volume: facts.Volumes(record.Observed)[look], traceless: traceless(record), group: start.Pod.Spec.SecurityContext.FSGroup}
	o.readOnly = slices.ContainsFunc(start.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly })
	o.prepared = len(start.Pod.Spec.InitContainers) > 0
	return o
}

// contradicts says what speaks against the answer, if anything does.
func (o observation) contradicts(v explain.Volume) string {
	walks := v.Action == ownership.Walk || v.Action == ownership.WalkUnlessRootMatches
	switch {
	case o.Start == facts.PodBlocked || o.traceless:
		return unless(walks, "the kubelet began a walk")
	case len(o.Tree) == 0:
		return "nothing was observed"
	case v.Modes != nil && v.Modes.Entries != nil:
		return cmp.Or(o.differsFrom(v.Modes.Entries), unless(walks == o.rootHas(o.group), "the root is "+o.Tree[ownership.Root].String()))
	}
	switch v.Action {
	case ownership.Walk:
		return unwalked(o.Tree, v.Modes)
	case ownership.WalkUnlessRootMatches:
		switch {
		case o.Change == nil && !o.rootHas(o.group):
			// The pod sees a subPath that was skipped, and not the root that matched.
			return ""
		case o.Change != nil && o.Change.HadContents && o.Change.Contents == facts.Untouched:
			return unwalked(ownership.Tree{ownership.Root: o.Tree[ownership.Root]}, v.Modes)
		}
		undone := slices.ContainsFunc(v.Warnings, func(warning string) bool { return strings.Contains(warning, "mountPermissions") })
		onlyContents := o.Change != nil && o.Change.HadContents && o.Change.Root == facts.Untouched
		return cmp.Or(unwalked(o.Tree, v.Modes), unless(!onlyContents || undone, "a matching root was walked"))
	case ownership.None:
		if o.prepared && o.group != nil {
			return unless(unwalked(o.Tree, &explain.Modes{Group: o.group}) != "", "every entry has the group")
		}
		if o.Change == nil {
			return unless(!o.rootHas(o.group), "the root has the group")
		}
		return unless(o.Change.Root&facts.GroupChanged == 0 && o.Change.Contents == facts.Untouched, "the volume changed")
	case ownership.Delegated:
		return unless(o.rootHas(o.group) != o.readOnly, "the lab driver applies the group to all but a read-only volume")
	default:
		return "explain could not tell: " + v.Why
	}
}

func unless(holds bool, complaint string) string {
	if holds {
		return ""
	}
	return complaint
}

func (o observation) rootHas(group *int64) bool {
	return group != nil && o.Tree[ownership.Root].GID == *group
}

// unwalked names an entry that lacks the group or the bits.
func unwalked(tree ownership.Tree, modes *explain.Modes) string {
	for path, entry := range tree {
		gain := modes.FilesGain
		if entry.Kind == ownership.Directory {
			gain = modes.DirectoriesGain
		}
		if entry.GID != *modes.Group || entry.Kind != ownership.Symlink && entry.Mode&gain != gain {
			return fmt.Sprintf("%s is %s", path, entry)
		}
	}
	return ""
}

// differsFrom names the root, or a file of the content, that is not as foreseen.
func (o observation) differsFrom(foreseen map[string]string) string {
	for path, entry := range o.Tree {
		name, isContent := strings.CutPrefix(path, ownership.Generation+"/")
		if (path == ownership.Root || isContent && entry.Kind == ownership.File) && entry.String() != cmp.Or(foreseen[name], foreseen["*"]) {
			return fmt.Sprintf("%s is %s", path, entry)
		}
	}
	return ""
}
