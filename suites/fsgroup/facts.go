package fsgroup

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// view is a volume as one pod has it at one moment. Observation and prediction each make their own.
type view struct {
	step int
	// moment is empty when the pod has just started.
	moment string
	// before is the whole volume when it was last seen, if it was. tree is nil if the pod did not start.
	before, tree, outside ownership.Tree
	// prior is before, but is also set where tree is only a subPath.
	prior  ownership.Tree
	groups []int64
	probe  string
	access observe.Access
	// more holds the facts that only some steps have.
	more results.Facts
}

// The moments after a pod's start.
const (
	afterwards   = "afterwards"
	afterUpdate  = "after the update"
	afterRestart = "after the restart"
)

// The facts that only some steps have, and their values.
const (
	factStart     = "start"
	started       = "started"
	blockedByWalk = "FailedMount: applyFSGroup failed: permission denied"

	factPatch     = "patch of fsGroupPolicy"
	patchAccepted = "accepted"
	patchRefused  = "refused"

	factChange = "change"
	factRoot   = "root"
	factCreate = "new file"
)

func (c change) moment() string {
	if c == updateContent {
		return afterUpdate
	}
	return afterRestart
}

func eventFact(reason string, present bool) results.Facts {
	return results.Facts{"event " + reason: either(present, "present", "none")}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// factsOf names each fact of each view. Where there are several views, the name starts with the pod's number.
// Which entries an unfinished walk had reached is chance, so of such a view only what the root decides is repeatable.
func (e *experiment) factsOf(views []view) (repeatable, chance results.Facts) {
	repeatable, chance = results.Facts{}, results.Facts{}
	for i := range views {
		v := &views[i]
		for fact, value := range v.facts() {
			if e.leftUnfinished(v.step) && fact != factRoot && fact != factCreate {
				chance[e.prefix(v)+fact] = value
			} else {
				repeatable[e.prefix(v)+fact] = value
			}
		}
	}
	return repeatable, chance
}

func (e *experiment) leftUnfinished(at int) bool {
	return e.Steps[at].Interrupt == killKubelet && e.Volume.Plugin == ownership.Local
}

func (e *experiment) prefix(v *view) string {
	number, pods := 0, 0
	for i, s := range e.Steps {
		if s.Pod != nil {
			pods++
		}
		if i == v.step {
			number = pods
		}
	}
	var parts []string
	if pods > 1 {
		parts = append(parts, "pod "+strconv.Itoa(number))
	}
	if v.moment != "" {
		parts = append(parts, v.moment)
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, " ") + ": "
}

func (v *view) facts() results.Facts {
	facts := results.Facts{}
	maps.Copy(facts, v.more)
	if v.tree == nil {
		return facts
	}
	maps.Copy(facts, entryFacts(v.tree))
	for fact, value := range entryFacts(v.outside) {
		facts["outside the volume, "+fact] = value
	}
	if v.before != nil {
		facts[factChange] = describeChange(v.before, v.tree)
	}
	facts["groups of the process"] = strings.Trim(fmt.Sprint(v.groups), "[]")
	facts[factCreate] = v.access.Create
	if v.probe != "" {
		facts["read "+printable(v.probe)], facts["write "+printable(v.probe)] = v.access.Read, v.access.Write
	}
	return facts
}

// entryFacts gives each entry a fact, but counts the filler.
func entryFacts(tree ownership.Tree) results.Facts {
	facts, filler := results.Facts{}, map[string]int{}
	for name, entry := range tree {
		switch {
		case name == ownership.Root:
			facts[factRoot] = entry.String()
		case strings.HasPrefix(name, fillerName+"/"):
			filler[string(entry.Kind)+" "+entry.String()]++
		default:
			facts[string(entry.Kind)+" "+printable(name)] = entry.String()
		}
	}
	var counts []string
	for _, state := range slices.Sorted(maps.Keys(filler)) {
		counts = append(counts, fmt.Sprintf("%d x %s", filler[state], state))
	}
	if len(counts) > 0 {
		facts["inside "+fillerName] = strings.Join(counts, ", ")
	}
	return facts
}

func printable(name string) string {
	if quoted := strconv.Quote(name); strings.ContainsAny(quoted, ` \`) {
		return quoted
	}
	return name
}

// The ways in which an entry can change, in the words of the change fact.
var aspects = []struct {
	words string
	holds func(was, is ownership.Entry) bool
}{
	{"owner changed", func(was, is ownership.Entry) bool { return was.UID != is.UID }},
	{"group changed", func(was, is ownership.Entry) bool { return was.GID != is.GID }},
	{"mode widened", func(was, is ownership.Entry) bool { return is.Mode&^was.Mode != 0 }},
	{"opened to others", func(was, is ownership.Entry) bool { return is.Mode&^was.Mode&0o007 != 0 }},
	{"mode narrowed", func(was, is ownership.Entry) bool { return was.Mode&^is.Mode&0o1777 != 0 }},
	{"setuid removed", func(was, is ownership.Entry) bool { return was.Mode&^is.Mode&ownership.Setuid != 0 }},
	{"setgid removed", func(was, is ownership.Entry) bool { return was.Mode&^is.Mode&ownership.Setgid != 0 }},
}

// describeChange says in words what happened between two looks, so that a failure reads as a diagnosis.
func describeChange(before, after ownership.Tree) string {
	contents := maps.Clone(before)
	delete(contents, ownership.Root)
	description := "root: " + describeEntries(ownership.Tree{ownership.Root: before[ownership.Root]}, after)
	if len(contents) > 0 {
		description += "; contents: " + describeEntries(contents, after)
	}
	return description
}

func describeEntries(before, after ownership.Tree) string {
	seen := make([]bool, len(aspects))
	for name, was := range before {
		is, exists := after[name]
		if !exists {
			return "lost"
		}
		for i, aspect := range aspects {
			seen[i] = seen[i] || aspect.holds(was, is)
		}
	}
	var words []string
	for i, aspect := range aspects {
		if seen[i] {
			words = append(words, aspect.words)
		}
	}
	return either(len(words) == 0, "untouched", strings.Join(words, ", "))
}
