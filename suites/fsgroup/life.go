package fsgroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// This file holds what a step does, and how it is judged, if its pod comes after a clone, a snapshot or an expansion.

// operations are those of the case's steps, in order.
func (e *experiment) operations() (ops []storage.Operation) {
	for _, s := range e.Steps {
		if s.After != "" {
			ops = append(ops, s.After)
		}
	}
	return ops
}

// volumes is how many the case has by its end.
func (e *experiment) volumes() int64 {
	return 1 + int64(len(slices.DeleteFunc(e.operations(), func(op storage.Operation) bool { return !op.Copies() })))
}

// possible ends the trials whose operations cannot be tried, before they cost a volume, and returns the others.
func possible(ctx context.Context, trials []*trial, found *storage.Findings) []*trial {
	room := int64(found.MaxVolumes - found.MaxKept)
	for _, t := range trials {
		t.began = time.Now()
		for _, op := range t.operations() {
			t.fail(found.Obstacles[op])
		}
		if t.volumes() > room {
			t.fail(cluster.UnavailableError(fmt.Sprintf("the case needs %d volumes at once, and --max-volumes, --keep-failed or a quota leaves room for %d", t.volumes(), room)))
		}
	}
	settle(ctx, trials)
	return alive(trials)
}

// operate does what comes before the step's pod. From then on the trial's volume is the copy.
func (r *runner) operate(ctx context.Context, t *trial, at int) error {
	switch op := t.Steps[at].After; {
	case op.Copies():
		r.say(either(op == storage.Clone, "Clone the volume.", "Take a snapshot, and restore it into a new volume."), t)
		var name string
		if r.script == nil {
			name = r.newName("volume")
			t.copies = append(t.copies, name)
		}
		copied, err := r.Storage.Copy(ctx, t.stored, op, name)
		if err != nil {
			return err
		}
		t.stored, t.source, t.nodes = copied, copied.Source, copied.Nodes
	case op == storage.Expansion && !t.Vendor.ExpandsOnlyOnline:
		return r.expand(ctx, t)
	}
	return nil
}

func (r *runner) expand(ctx context.Context, t *trial) (err error) {
	r.say("Expand the volume.", t)
	t.size, err = r.Storage.Expand(ctx, t.stored)
	return err
}

// awaitExpanded proves, under the step's running pod, that the volume has grown.
func (b *batch) awaitExpanded(ctx context.Context, t *trial) error {
	if t.Steps[b.at].After != storage.Expansion {
		return nil
	}
	if t.Vendor.ExpandsOnlyOnline {
		if err := b.expand(ctx, t); err != nil {
			return err
		}
	}
	b.say("Wait until the claim reports its new size.", t)
	t.details["expanded to"] = t.size.String()
	return b.Storage.AwaitExpanded(ctx, t.stored, t.size)
}

// accountForSource prepares each listing after an operation, until one has shown what became of every entry.
func (b *batch) accountForSource(ctx context.Context, t *trial, l listing) error {
	if t.Steps[b.at].After != "" {
		t.unaccounted = t.last
	}
	if t.unaccounted == nil || t.last == nil || t.Steps[b.at].Mount.SubPath != "" {
		return nil
	}
	// Every seeded file has content, so one that comes without is lost. A closed directory makes this fail, and the listing shows that.
	empty, err := b.Cluster.Exec(ctx, b.pod, cluster.Command{Container: b.lister(), Args: []string{"find", t.mountPath(), "-type", "f", "-size", "0", "-print0"}})
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(empty.Stdout, "\x00") {
		delete(l.tree, strings.TrimPrefix(name, t.mountPath()+"/"))
	}
	return t.account(b.at, l, b.listerProcess())
}

// account sets what the listing is held against. An entry that a closed directory hides is missed only once a walk has opened that.
func (t *trial) account(at int, l listing, lister ownership.Process) error {
	visible := withoutHidden(t.unaccounted, l.tree, lister)
	missing := maps.Clone(visible)
	maps.DeleteFunc(missing, func(name string, _ ownership.Entry) bool { return l.tree[name].Kind != "" })
	if !l.marked && len(visible) > 1 && len(missing) == 0 {
		return errors.New("the marker file is missing, so this volume did not come from the one that the case seeded")
	}
	if len(visible) == len(t.unaccounted) {
		t.unaccounted = nil
	}
	if t.Steps[at].After == "" {
		maps.Copy(missing, t.last)
		visible = missing
	}
	t.last, t.settings[at].listed = visible, visible
	return nil
}

// withoutHidden takes out of before what the lister cannot see in after, because a directory has come closed. That is not lost.
func withoutHidden(before, after ownership.Tree, lister ownership.Process) ownership.Tree {
	visible := maps.Clone(before)
	maps.DeleteFunc(visible, func(name string, _ ownership.Entry) bool {
		listed := name
		for listed != ownership.Root && after[listed].Kind == "" {
			listed = path.Dir(listed)
		}
		return listed != name && after[listed].Kind == ownership.Directory && after[listed] != before[listed] && !lister.CanList(after, listed)
	})
	return visible
}

// listerProcess is the user of the container that lists.
func (b *batch) listerProcess() ownership.Process {
	p := b.step.Pod
	user := map[string]int64{rootContainer: 0, ownerContainer: seedUser, userContainer: p.user()}[b.lister()]
	return ownership.NewProcess(p.forRules(), user, either(b.lister() == ownerContainer, seedGroup, user), p.SupplementalGroups...)
}

// concludeOperations puts what each operation did before what the mount at this index did.
// If one changed the volume and no promise was broken, the case has that one's rule.
func (t *trial) concludeOperations(o *cases.Outcome, predictions []prediction, at int, broken bool) {
	for i := at - 1; i >= 0; i-- {
		if t.Steps[predictions[i].step].After == "" {
			continue
		}
		should := either(t.Vendor.ServerOwnership, "the files are kept", "owners and modes are kept")
		does := should
		if t.operationChanged(predictions, i) {
			does, o.Rule = t.views[i].Change.String(), either(broken, o.Rule, ownership.OwnershipKept)
		}
		o.Details[facts.DetailShould] = should + "; then " + o.Details[facts.DetailShould]
		o.Details[facts.DetailDoes] = does + "; then " + o.Details[facts.DetailDoes]
	}
}

// operationChanged reports whether the mount at this index follows an operation that changed an owner or a mode.
func (t *trial) operationChanged(predictions []prediction, at int) bool {
	p := &predictions[at]
	return t.Steps[p.step].After != "" && !t.Vendor.ServerOwnership && !maps.Equal(p.Tree, t.views[at].Tree)
}
