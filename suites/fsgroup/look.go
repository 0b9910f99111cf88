package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/podproof/podproof/framework/observe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// everyStep is more steps than any case has.
const everyStep = math.MaxInt

// listing is what one exec shows of one trial.
type listing struct {
	tree, outside ownership.Tree
	marked        bool
	// generations are the directories, named after the time, that hold content.
	generations []string
	// complaints may be about any volume of the pod.
	complaints string
}

var generationName = regexp.MustCompile(`^\.\.\d{4}_[\d_.]+`)

func (b *batch) list(ctx context.Context, trials []*trial) ([]listing, error) {
	var roots []string
	for _, t := range trials {
		roots = append(roots, t.mountPath())
		if t.outside != nil {
			roots = append(roots, t.outsidePath())
		}
	}
	trees, complaints, err := b.lister().List(ctx, roots...)
	if err != nil {
		return nil, err
	}
	listings := make([]listing, len(trials))
	for i, t := range trials {
		listings[i], trees = t.normalise(trees[0]), trees[1:]
		listings[i].complaints = complaints
		if t.outside != nil {
			listings[i].outside, trees = trees[0], trees[1:]
		}
	}
	return listings, nil
}

// normalise takes the marker and the names that differ from run to run out of a tree.
func (t *trial) normalise(listed ownership.Tree) listing {
	l, marker := listing{tree: make(ownership.Tree, len(listed))}, t.marker()
	for name, entry := range listed {
		generation := generationName.FindString(name)
		switch {
		case name == marker:
			l.marked = true
		case t.Vendor != nil && !t.seeded(name):
			// A vendor's volume may hold entries of its own, such as lost+found.
		case generation == "":
			l.tree[name] = entry
		default:
			l.tree[ownership.Generation+name[len(generation):]] = entry
			if name == generation {
				l.generations = append(l.generations, name)
			}
		}
	}
	return l
}

// look gives each trial a view, once so many of its steps have written. It happens once, whatever it finds.
func (b *batch) look(ctx context.Context, moment string, written int) error {
	trials := alive(b.trials)
	if len(trials) == 0 {
		return nil
	}
	listings, err := b.list(ctx, trials)
	if err != nil {
		return err
	}
	attempts := make([]observe.Attempt, len(trials))
	for i, t := range trials {
		attempts[i] = observe.Attempt{Directory: t.mountPath(), File: t.probe(min(written, len(t.Steps)), t.Steps[b.at].Mount.SubPath)}
		if t.Vendor != nil && !t.marked {
			attempts[i].File = ""
		}
	}
	groups, accesses, err := b.user().Try(ctx, attempts...)
	if err != nil {
		return err
	}
	for i, t := range trials {
		v := view{step: b.at, moment: moment, groups: groups, probe: attempts[i].File, access: accesses[i], more: results.Facts{}}
		t.fail(t.record(v, listings[i]))
	}
	return nil
}

func (t *trial) record(v view, l listing) error {
	if len(l.tree) == 0 {
		return fmt.Errorf("the volume cannot be listed: %s", l.complaints)
	}
	v.tree, v.outside, v.prior = l.tree, l.outside, t.last
	if len(l.generations) > 0 {
		t.generation = l.generations[0]
	}
	whole := t.Steps[v.step].Mount.SubPath == ""
	if whole {
		v.before, t.last = t.last, l.tree
	} else {
		t.last = nil
	}
	t.views = append(t.views, v)
	if whole && t.marked && !l.marked && !t.JudgesData {
		return errors.New("the marker file is missing, so this is not the volume that the case seeded")
	}
	return nil
}
