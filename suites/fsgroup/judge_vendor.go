package fsgroup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// The facts of a vendor's volume, besides its entries. They part what Kubernetes promises from what it only happens to do.
const (
	factFiles     = "seeded files"
	factOwners    = "owners"
	factOthers    = "rights of others"
	factMember    = "process has the fsGroup"
	factNewGroup  = "group of a new file"
	factRootGroup = "group of the root"
	factRead      = "read the seeded file"
	factWrite     = facts.VendorWrite
	factApplied   = facts.VendorApplied
	// These two say all that the rules know of a new volume's root.
	factRootHasGroup = "the root has the fsGroup"
	factRootRights   = "the root has the group's rights and setgid"

	yes, no, lost = "yes", "no", "lost"
)

// A claim of fsGroup is held against the driver in these cases. The first also speaks for its policy.
const policyCase, newVolumeCase = "class/policy", "class/non-root-write"

func (e *experiment) vendorFacts(v *view) results.Facts {
	words, top, created := facts.Entries(v.Tree), v.Tree[ownership.Root], v.Create == facts.Allowed
	words[factRootGroup] = strconv.FormatInt(top.GID, 10)
	words[facts.VolumeNewFile], words[facts.VolumeMayCreate] = v.NewFile(), string(v.Create)
	if created {
		words[factNewGroup] = strconv.FormatInt(v.Created.GID, 10)
	}
	if v.Probe != "" {
		words[factRead], words[factWrite] = string(v.Read), string(v.Write)
	}
	if group := e.Steps[v.step].Pod.FSGroup; group != nil {
		words[factMember] = either(slices.Contains(v.Groups, *group), yes, no)
		if len(e.Steps) == 1 {
			const rights = ownership.Setgid | 0o070
			words[factRootHasGroup], words[factRootRights] = either(top.GID == *group, yes, no), either(top.Mode&rights == rights, yes, no)
		}
		if e.Vendor.AppliesFSGroup && (e.ID == policyCase || e.ID == newVolumeCase) && v.step == len(e.Steps)-1 {
			// A driver that applies the group itself may grant the access in any way.
			words[factApplied] = either(top.GID == *group || e.Vendor.MountGroup && created, yes, no)
		}
	}
	if v.Change != nil {
		words[facts.VolumeChange] = v.Change.String()
		words[factOwners] = either(v.Change.Any()&facts.OwnerChanged != 0, "changed", "kept")
		words[factOthers] = either(v.Change.Any()&facts.OpenedToOthers != 0, "widened", "not widened")
		if v.Change.HadContents {
			words[factFiles] = either(v.Change.Any()&facts.Lost != 0, lost, "kept")
		}
	}
	return words
}

// holdsOfAll reports whether every driver is held to the fact, whatever it declares and whichever rule applies.
func holdsOfAll(fact string) bool {
	return fact == factFiles || fact == factMember || fact == factApplied
}

func isAccess(fact string) bool {
	return fact == facts.VolumeMayCreate || fact == factRead || fact == factWrite
}

// judges reports whether the rules predict the fact on a vendor's volume.
func (e *experiment) judges(p *prediction, fact string) bool {
	switch {
	case holdsOfAll(fact):
		return true
	case fact == facts.VolumeNewFile, e.Vendor.ServerOwnership && !isAccess(fact):
		return false
	case e.Vendor.ServerOwnership && e.Vendor.MountGroup && e.Steps[p.step].Pod.FSGroup == nil:
		// Such a driver opens a mount by the pod's group, so without one it may be open or closed.
		return false
	case p.listed != nil:
		return true
	}
	// Nobody has listed a new volume, so only what follows from any root is known. The rest could only be held against itself.
	applied := p.Action != ownership.None && !p.volume.RootSquash
	switch fact {
	case factRootHasGroup:
		return true
	case factRootGroup, factRootRights, factNewGroup:
		return applied
	default:
		return fact == facts.VolumeMayCreate && (applied || p.volume.ReadOnly || e.Vendor.ServerOwnership)
	}
}

// promises reports whether Kubernetes documents the fact. Any other can only differ.
func (e *experiment) promises(p *prediction, fact, expected string) bool {
	switch {
	case holdsOfAll(fact):
		return true
	case p.Rule.Basis != results.Documented, e.ruleOf(p).Basis != results.Documented:
		return false
	case p.Action == ownership.Delegated && (p.volume.InUse || p.volume.ReadOnly):
		// A driver is handed a group when the node first mounts the volume, and need not take a second one.
		return false
	case isAccess(fact):
		// A server may allow or deny more than the modes say. Only fsGroup promises a user anything.
		return p.Action != ownership.None && expected == string(facts.Allowed)
	case fact == factOwners:
		return true
	case p.volume.MountGroup && fact != factOthers:
		// How such a driver makes the volume readable and writable is its own affair.
		return false
	case fact == factNewGroup:
		return p.Action != ownership.None
	case fact == factOthers, fact == facts.VolumeRoot, fact == facts.VolumeChange, fact == factRootRights:
		return p.volume.MountPermissions == 0
	default:
		return true
	}
}

// withAppends adds to the undocumented facts each append that the file system lacks. fsGroup promises only the right to try.
func withAppends(o *cases.Outcome) []string {
	undocumented := o.Undocumented
	for key := range o.Expected {
		if _, fact := facts.SplitKey(key); fact == factWrite && facts.Permission(o.Observed[key]).Unsupported() {
			undocumented = append(undocumented, key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(undocumented)))
}

// ruleOf is the rule that a vendor's mount shows.
func (e *experiment) ruleOf(p *prediction) rules.Rule {
	switch {
	case e.Steps[p.step].After != "":
		return ownership.OwnershipKept
	case p.volume.MountPermissions != 0 && p.Action == ownership.WalkUnlessRootMatches:
		return ownership.MountPermissions
	case p.volume.RootSquash && (p.Action == ownership.Walk || p.Action == ownership.WalkUnlessRootMatches):
		return ownership.SquashSilent
	case p.step == len(e.Steps)-1 && slices.Contains(p.rules, e.Rule):
		return e.Rule
	}
	return p.Rule
}

// conclude gives the outcome the rule and the statement of the first mount that broke a promise, or else of the last.
func (t *trial) conclude(o *cases.Outcome, predictions []prediction) {
	o.Rule, o.Err = rules.Rule{}, t.vendorErr()
	if t.stored != nil {
		o.Details["kubelet"] = t.nodes[0].Kubelet.String()
	}
	if t.Vendor.Topic != "" {
		o.Details[facts.DetailTopic] = t.Vendor.Topic
	}
	broken := map[facts.Look]bool{}
	for _, d := range results.Compare(o.Expected, o.Observed) {
		look, _ := facts.SplitKey(d.Fact)
		broken[look] = broken[look] || !slices.Contains(o.Undocumented, d.Fact)
	}
	var changed, copied bool
	for i := range predictions {
		p, seen := &predictions[i], &t.views[i]
		after := t.Steps[p.step].After
		o.Rule, changed, copied = t.ruleOf(p), changed || t.operationChanged(predictions, i), copied || after.Copies()
		switch last := p.step == len(t.Steps)-1; {
		case broken[p.Look]:
			o.Err = nil
			// What went wrong at an earlier mount says nothing of the topic, unless that is the policy itself.
			if !last && t.ID != policyCase && after == "" {
				delete(o.Details, facts.DetailTopic)
			}
		case last && changed:
			// That change is a finding, even if it hides the walk.
		case last:
			o.Err = cmp.Or(o.Err, t.checkWalkShows(p))
		default:
			continue
		}
		if o.Observed[p.Look.Key(factFiles)] == lost {
			o.Rule = either(copied, ownership.CopyHoldsData, ownership.DataSurvives)
		}
		if o.Err == nil {
			o.Details[facts.DetailShould] = either(o.Observed[p.Look.Key(factApplied)] == no, factApplied, t.should(p))
			o.Details[facts.DetailDoes] = t.describe(p, seen)
			t.concludeOperations(o, predictions, i, broken[p.Look])
		}
		return
	}
}

// checkWalkShows refuses a mount that a walk would not change. A case about the same group again is about its data.
func (t *trial) checkWalkShows(p *prediction) error {
	group := t.Steps[p.step].Pod.FSGroup
	if group == nil || *group == seedGroup || t.Vendor.ServerOwnership || p.Action == ownership.Delegated || !maps.Equal(p.before, ownership.Walked(p.before, *group)) {
		return nil
	}
	return cluster.UnavailableError("the seed's group and modes did not stick, so a walk and no walk would look alike; " +
		"if the server chooses them, say serverOwnership in the driver file")
}

// vendorErr is the trial's error, unless that only shows that a guess was wrong.
func (t *trial) vendorErr() error {
	if _, notOffered := errors.AsType[storage.NotOfferedError](t.err); notOffered || errors.Is(t.err, storage.ErrNodeLocal) {
		return cases.NotApplicableError(t.err.Error())
	}
	if t.err == nil || !t.Vendor.Undeclared {
		return t.err
	}
	if _, refused := errors.AsType[storage.RefusedError](t.err); refused {
		return cases.NotApplicableError(fmt.Sprintf("the class does not offer %s: %v", t.Vendor.Topic, t.err))
	}
	return cluster.UnavailableError(fmt.Sprintf("%s was tried on a guess, and did not work; state accessModes in the driver file: %v", t.Vendor.Topic, t.err))
}

// should claims of a new volume only what is judged.
func (e *experiment) should(p *prediction) string {
	if p.listed != nil || e.Vendor.ServerOwnership {
		return e.describe(p, &p.view)
	}
	return either(e.judges(p, factRootRights), "the root gets the group and its rights; a user can write", "the root does not get the group")
}

// describe says what a mount did, or should do, to the volume and for the user.
func (e *experiment) describe(p *prediction, v *view) string {
	var change string
	switch group := e.Steps[v.step].Pod.FSGroup; {
	case v.Change != nil && v.Change.HadContents && v.Change.Any()&facts.Lost != 0:
		change = "the files are lost"
	case e.Vendor.ServerOwnership:
		change = "the server chooses owners and modes"
	case v.Change == nil:
		change = "the root is " + v.Tree[ownership.Root].String()
	case maps.Equal(p.before, v.Tree):
		change = either(p.Action == ownership.WalkUnlessRootMatches, "the walk is skipped", "nothing is changed")
	case group != nil && maps.Equal(v.Tree, ownership.Walked(p.before, *group)):
		change = either(len(v.Tree) > 1, "every file", "the root") + " gets the group and its rights"
	default:
		change = v.Change.String()
	}
	if v.Create != facts.Allowed {
		return change + "; a user cannot add files"
	}
	return change + either(v.Probe == "" || v.Write == facts.Allowed, "; a user can write", "; a user can add files, but not write the old ones")
}

func describeVolume(v ownership.Volume) string {
	if v.Plugin != ownership.CSI {
		return cmp.Or(string(v.Plugin), "another plugin") + " PV"
	}
	modes := either(v.Inline, "inline", strings.Trim(fmt.Sprint(v.AccessModes), "[]"))
	words := modes + " with " + either(v.FSType == "", "no fsType", "fsType "+v.FSType)
	return words + either(v.MountPermissions == 0, "", " and mountPermissions "+v.MountPermissions.String())
}
