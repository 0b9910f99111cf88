// Package diagnosis reads from a run's facts what is wrong with the driver under test, and what would put it right.
package diagnosis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// The cases that speak for a driver, besides results.PolicyCase.
const (
	newVolumeCase    = "fsgroup/class/non-root-write"
	noFSGroupCase    = "fsgroup/class/no-fs-group"
	inUseCase        = "fsgroup/class/second-mount/in-use"
	movedCase        = "fsgroup/class/second-node/moved"
	rootMatchingCase = "fsgroup/class/on-root-mismatch/root-matching"
)

// The ids of the hazards.
const (
	MismatchDefeated   = "on-root-mismatch-defeated"
	RootReset          = "root-reset"
	FSGroupIgnored     = "fsgroup-ignored"
	RootWorldWritable  = "root-world-writable"
	SharedVolumeWalked = "shared-volume-walked"
	WalkChangesNothing = "walk-changes-nothing"
)

// hazards are each shown by the last mount of certain cases.
var hazards = []struct {
	id, message string
	cases       []string
	shows       func(c *results.Case, last facts.Volume) bool
}{
	{
		FSGroupIgnored, "fsGroup has no effect on these volumes, so a chart that relies on it gets no help with access.",
		[]string{results.PolicyCase}, func(_ *results.Case, last facts.Volume) bool { return isUntouched(last) },
	},
	{
		WalkChangesNothing, "The kubelet walks every file at each start, and the volume takes none of its changes. fsGroupPolicy None would save that time.",
		[]string{results.PolicyCase}, func(c *results.Case, last facts.Volume) bool { return kubeletWalks(c) && isUntouched(last) },
	},
	{
		MismatchDefeated, "With OnRootMismatch and a root that the last pod left matching, every file is changed all the same, so each start costs a whole walk.",
		[]string{rootMatchingCase}, func(_ *results.Case, last facts.Volume) bool { return contentsOf(last)&^facts.Lost != facts.Untouched },
	},
	{
		RootReset, "A clone, a restore or an expansion resets the volume's root, so the next start walks every file, even with OnRootMismatch.",
		[]string{"fsgroup/class/life/clone", "fsgroup/class/life/snapshot", "fsgroup/class/life/expansion"}, resetsRoot,
	},
	{
		RootWorldWritable, "A volume's root can be written by every user, so fsGroup keeps nobody out of it.",
		[]string{results.PolicyCase, newVolumeCase}, func(_ *results.Case, last facts.Volume) bool { return last.Tree[ownership.Root].Mode&0o002 != 0 },
	},
	{
		SharedVolumeWalked, "The kubelet walks ReadWriteMany volumes, so a pod that starts with another fsGroup takes the files from those that run.",
		[]string{"fsgroup/class/access-modes/rwx", "fsgroup/class/second-node/shared"},
		func(c *results.Case, last facts.Volume) bool {
			// The kubelet changes no owner, so that is a driver which takes the group without having declared it.
			return kubeletWalks(c) && contentsOf(last)&(facts.GroupChanged|facts.OwnerChanged) == facts.GroupChanged
		},
	},
}

// Hazards lists what the driver under test does that hurts its users, whatever the verdicts are.
func Hazards(run *results.Run) (found []results.Hazard) {
	for _, h := range hazards {
		shownBy := slices.DeleteFunc(slices.Clone(h.cases), func(id string) bool {
			c := builtIn(run, id)
			return c == nil || !h.shows(c, lastMount(c))
		})
		// Where every start walks, that of a copy is no news.
		moot := h.id == RootReset && slices.ContainsFunc(found, func(h results.Hazard) bool { return h.ID == MismatchDefeated })
		if len(shownBy) > 0 && !moot {
			found = append(found, results.Hazard{ID: h.id, Message: h.message, Cases: shownBy})
		}
	}
	return found
}

// builtIn returns the case if it ran as podproof has it, and otherwise nil.
func builtIn(run *results.Run, id string) *results.Case {
	at := slices.IndexFunc(run.Cases, func(c results.Case) bool {
		return c.ID == id && c.Ran() && !slices.Contains(c.Labels, results.LabelCustom)
	})
	if at < 0 {
		return nil
	}
	return &run.Cases[at]
}

// lastMount is the volume as the case's last pod found it. It is empty if the case broke off before that pod.
func lastMount(c *results.Case) facts.Volume {
	seen := facts.Volumes(c.Observed)
	if c.ID == results.PolicyCase {
		return seen[facts.PolicyLook]
	}
	looks := append(slices.Collect(maps.Keys(seen)), facts.Look{})
	return seen[slices.MaxFunc(looks, func(a, b facts.Look) int { return a.Pod - b.Pod })]
}

func isUntouched(v facts.Volume) bool { return v.Change != nil && v.Change.Any() == facts.Untouched }

// resetsRoot reports whether the case's operation changed the root, and the next pod with fsGroup then met a walk.
func resetsRoot(c *results.Case, last facts.Volume) bool {
	root := facts.LifeLook.Key(facts.VolumeRoot)
	// A root that comes closed hides the contents until the walk, so only its own change shows that.
	return c.Rule == ownership.OwnershipKept.Name && c.Observed[root] != c.Expected[root] && last.Change != nil && !isUntouched(last)
}

func contentsOf(v facts.Volume) facts.EntryChange {
	return cmp.Or(v.Change, &facts.TreeChange{}).Contents
}

// kubeletWalks goes by the rule that the case was held against.
func kubeletWalks(c *results.Case) bool {
	return slices.Contains([]string{ownership.PolicyFile.Name, ownership.PolicyRWO.Name, ownership.LocalWalked.Name, ownership.SquashSilent.Name}, c.Rule)
}
