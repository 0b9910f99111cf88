package objects

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// entry is an object of a file.
type entry struct {
	identity
	object metav1.Object
	// workload is nil for an object that makes no pods.
	workload *Workload
	at       Position
	// built is true if a chart or a kustomization gave it.
	built bool
}

// same reports whether two entries of one identity say the same.
func (e *entry) same(other *entry) bool {
	return equality.Semantic.DeepEqual(e.object, other.object) && (e.workload == nil || equality.Semantic.DeepEqual(e.workload.Spec, other.workload.Spec))
}

// part is objects that belong together: those of a file, a chart or a kustomization, or of several that do not clash.
type part struct {
	name string
	// named is true for a file that the user named, and so meant to go with all the rest.
	named   bool
	entries []*entry
	// defined has the last entry of each identity, of those that an answer needs to be alone.
	defined map[identity]*entry
	// apart are the parts below this one that clash with others.
	apart []*part
}

func newPart(name string) *part { return &part{name: name, defined: map[identity]*entry{}} }

// add returns the entry that the new one replaces, if any.
func (p *part) add(e *entry) (earlier *entry) {
	p.entries = append(p.entries, e)
	if e.kind != Event && e.kind != Service && e.object.GetName() != "" {
		earlier, p.defined[e.identity] = p.defined[e.identity], e
	}
	return earlier
}

// join merges the parts that agree with all others, and keeps the rest apart.
func (r *fileReader) join(name string, parts []*part) (*part, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	first, clashes := map[identity]*part{}, map[identity]bool{}
	for _, p := range parts {
		for _, e := range p.entries {
			other := first[e.identity]
			switch {
			case p.defined[e.identity] != e:
			case other == nil:
				first[e.identity] = p
			case e.same(other.defined[e.identity]):
				// Two overlays may have a workload in common, and still give it different storage.
				clashes[e.identity] = clashes[e.identity] || e.workload != nil && e.built && other.defined[e.identity].built
			case p.named || other.named:
				return nil, fmt.Errorf("%s and %s each have the %s, and they differ; give explain the files of one cluster at a time", other.defined[e.identity].at, e.at, e.identity)
			default:
				if !clashes[e.identity] && !p.hasWorkloads() {
					r.note(fmt.Errorf("%s and %s each have the %s, and they differ, so no workload elsewhere is judged with it", other.defined[e.identity].at, e.at, e.identity))
				}
				clashes[e.identity] = true
			}
		}
	}
	joined := newPart(name)
	for _, p := range parts {
		if slices.ContainsFunc(p.entries, func(e *entry) bool { return clashes[e.identity] }) {
			joined.apart = append(joined.apart, p)
			continue
		}
		for _, e := range p.entries {
			joined.add(e)
		}
		joined.apart = append(joined.apart, p.apart...)
	}
	return joined, nil
}

func (p *part) hasWorkloads() bool {
	return slices.ContainsFunc(p.entries, func(e *entry) bool { return e.workload != nil })
}

// sets gives the part's own set, and then those that it keeps apart. Each also has the claims, classes and so on
// of the parts around it, unless it has its own.
func (p *part) sets(around []*entry) []*Set {
	set, entries := newSet(), slices.Concat(around, p.entries)
	set.Source = p.name
	for _, e := range entries {
		set.add(e.object, e.workload)
	}
	set.link()
	sets := []*Set{set}
	around = slices.DeleteFunc(entries, func(e *entry) bool { return e.workload != nil })
	for _, inner := range p.apart {
		sets = append(sets, inner.sets(around)...)
	}
	return sets
}
