package diagnosis

import (
	"cmp"
	"slices"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// symptom is the first mount at which a case departed from its rule.
type symptom struct {
	*results.Case
	driver *results.Driver
	// seen is the volume at that mount, and expected what the rules made of it.
	seen, expected facts.Volume
	// policy is the last mount of the policy case, if that ran.
	policy facts.Volume
	// want and got say what should have changed, and what did. compared is false if nothing had listed the volume before.
	want, got facts.TreeChange
	compared  bool
	// claimBroken is true if the driver file's word that fsGroup is applied is all that is wrong.
	claimBroken bool
	// plain is what a mount without fsGroup changed in another case, which can only be the driver's doing. It is nil if unknown.
	plain       *facts.TreeChange
	plainWanted facts.TreeChange
}

func symptomOf(run *results.Run, c *results.Case) symptom {
	s := symptom{Case: c, driver: run.Driver}
	if control := builtIn(run, noFSGroupCase); control != nil {
		last := lastMount(control)
		s.plain, s.plainWanted = last.Change, *cmp.Or(facts.Volumes(control.Expected)[last.Look].Change, &facts.TreeChange{})
	}
	if policy := builtIn(run, results.PolicyCase); policy != nil {
		s.policy = lastMount(policy)
	}
	_, differences := c.VerdictOfFacts()
	if len(differences) == 0 {
		return s
	}
	look, name := facts.SplitKey(differences[0].Fact)
	s.seen, s.claimBroken = facts.Volumes(c.Observed)[look], len(differences) == 1 && name == facts.VendorApplied
	s.expected = facts.Volumes(c.Expected)[look]
	if s.compared = s.seen.Change != nil; s.compared {
		// Where the server chooses owners and modes, no change is expected or held against the driver.
		s.got, s.want = *s.seen.Change, *cmp.Or(s.expected.Change, s.seen.Change)
	}
	return s
}

// extra and missing are the ways in which the volume changed and should not have, and the reverse.
func (s *symptom) extra() facts.EntryChange   { return s.got.Any() &^ s.want.Any() }
func (s *symptom) missing() facts.EntryChange { return s.want.Any() &^ s.got.Any() }

func (s *symptom) declares(words string) bool { return slices.Contains(s.driver.Declared, words) }

// ignored reports whether the group should have been applied, and nothing happened.
func (s *symptom) ignored() bool {
	return s.missing()&facts.GroupChanged != 0 && s.got.Any() == facts.Untouched
}

// hasOneOwner reports whether the seed and the new file, which two users made, belong to the same one.
// A mount that takes no new file goes by the policy case.
func (s *symptom) hasOneOwner() bool {
	v := s.seen
	if v.Create != facts.Allowed {
		v = s.policy
	}
	seed, seeded := v.Tree["data"]
	return seeded && v.Create == facts.Allowed && seed.UID == v.Created.UID
}

// changesRoot reports whether the driver touches the root at each mount, and that accounts for the case.
func (s *symptom) changesRoot() bool {
	if s.plain == nil {
		return s.got.Root != s.want.Root && s.got.Contents == s.want.Contents && s.extra()&facts.GroupChanged == 0
	}
	return s.plain.Root != facts.Untouched && s.plain.Contents == facts.Untouched &&
		(s.got.Contents == s.want.Contents || s.Rule == ownership.RootMatches.Name)
}

// remountIsSound reports whether nothing shows that the driver changes a volume at any mount.
func (s *symptom) remountIsSound() bool {
	return s.plain == nil || s.plain.Any()&^s.plainWanted.Any() == facts.Untouched
}

// changedByOperation reports whether a clone, a restore or an expansion changed an owner or a mode.
func (s *symptom) changedByOperation() bool {
	return s.Rule == ownership.OwnershipKept.Name && s.got != s.want && s.remountIsSound()
}

// leavesRoot reports whether the root should have been reset for any pod, and was not.
func (s *symptom) leavesRoot() bool {
	return s.plainWanted.Root != facts.Untouched && s.plain != nil && s.plain.Any() == facts.Untouched
}

// appliesGroup reports whether a volume that the kubelet leaves alone was changed for the pod's fsGroup.
func (s *symptom) appliesGroup() bool {
	onlyWithFSGroup := s.plain != nil && s.plain.Any() == facts.Untouched
	return !s.declares(results.DeclaresMountGroup) && s.want.Any() == facts.Untouched && s.extra() != facts.Untouched &&
		(s.extra()&facts.GroupChanged != 0 || onlyWithFSGroup)
}

// mountsWithGroup reports whether a volume whose owners no one can choose has the pod's group all the same.
// The kubelet walks no volume whose driver takes the group, whatever the policy.
func (s *symptom) mountsWithGroup() bool {
	root, walked := s.expected.Tree[ownership.Root]
	hasGroup := walked && s.want.Any() != facts.Untouched && root.GID == s.seen.Tree[ownership.Root].GID
	return s.hasOneOwner() && (s.appliesGroup() || hasGroup && !s.declares(results.DeclaresMountGroup))
}

// skipsEntries reports whether an entry has another group than the root, which has the pod's.
func (s *symptom) skipsEntries() bool {
	for _, entry := range s.seen.Tree {
		if entry.GID != s.seen.Tree[ownership.Root].GID {
			return true
		}
	}
	return false
}
