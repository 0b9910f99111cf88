package explain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
)

// sharedVolume is a finding of the workload whose start changes the files.
func (e *explainer) sharedVolume(s subject, v *Volume) []finding.Finding {
	rewritten, caveat := v.where(func(v Volume) bool { return v.walks() || v.Rule == ownership.LocalInUse || v.walkedByDriver() != nil })
	if rewritten == nil {
		return nil
	}
	group := *s.settings.FSGroup
	for _, claim := range e.mountedClaims(s.Workload, *v.spec) {
		others := e.others(s, claim)
		switch grouped := withGroups(others); {
		case len(grouped) > 0 && rewritten.backings[0].volume.Plugin == ownership.Local:
			return found(finding.SharedVolume, "", "", e.sameGroup(s, grouped[0]),
				"Whichever pod mounts claim %s first gives all its files to its own group, so this one (fsGroup %d) and %s shut each other out%s.", claim.Name, group, named(grouped), caveat)
		case len(grouped) > 0:
			return found(finding.SharedVolume, "", "", e.sameGroup(s, grouped[0]),
				"Its start gives all files of claim %s to group %d, which shuts out %s%s.", claim.Name, group, named(grouped), caveat)
		case len(others) > 0 && v.Rule != ownership.LocalInUse:
			// Root does not mind its files' group.
			severity := finding.Info
			if slices.ContainsFunc(others, func(user claimUser) bool { return user.writer.notRoot }) {
				severity = finding.Warning
			}
			return found(finding.SharedVolume, severity, "", e.leaveFiles(s, v, others[0]),
				"Its start gives the files that %s keeps on claim %s to group %d and opens their modes, which a database may refuse%s.", named(others), claim.Name, group, caveat)
		}
	}
	return nil
}

func withGroups(users []claimUser) []claimUser {
	return slices.DeleteFunc(slices.Clone(users), func(user claimUser) bool { return user.group == noGroup })
}

func named(users []claimUser) string {
	names := strings.Join(lists.Map(users[:min(len(users), mostSharers)], func(user claimUser) string {
		if user.group == noGroup {
			return user.workload.Target().String()
		}
		return fmt.Sprintf("%s (fsGroup %d)", user.workload.Target(), user.group)
	}), ", ")
	if len(users) > mostSharers {
		names += " and others"
	}
	return names
}

const sameGroupRisk = "The next start walks the whole volume once more, and shuts out the pods that still run with another group."

// sameGroup chooses the lower group, so that the findings on both workloads have one fix.
func (e *explainer) sameGroup(s subject, other claimUser) finding.Change {
	changed, group := s.Top(), other.group
	if *s.settings.FSGroup < group {
		changed, group = other.workload, *s.settings.FSGroup
	}
	return e.editPods(changed, finding.Change{
		What:  fmt.Sprintf("Give every workload on the claim the same fsGroup: set %d on %s.", group, changed.Target()),
		Patch: fmt.Sprintf(`{"securityContext":{"fsGroup":%d}}`, group),
		Risk:  sameGroupRisk,
	})
}

// leaveFiles gives the subject access without a walk.
func (e *explainer) leaveFiles(s subject, v *Volume, owner claimUser) finding.Change {
	if onlyReads(s, v) {
		return e.editPods(s.Workload, readOnlyClaim)
	}
	group := cmp.Or(ptr.Deref(owner.writer.gid, 0), *s.settings.FSGroup)
	groups, _ := json.Marshal(append(slices.Clone(s.supplementalGroups()), group)) // Numbers cannot fail.
	return finding.Change{
		What:  fmt.Sprintf("Remove fsGroup, and add %d to supplementalGroups, which changes no file.", group),
		Patch: fmt.Sprintf(`{"securityContext":{"fsGroup":null,"supplementalGroups":%s}}`, groups),
		Risk:  "The files must be open to that group as they are, and the pod's other volumes lose fsGroup too. Modes that a walk has opened stay open.",
	}
}

func (e *explainer) sharingWarnings(s subject, v *Volume) (warnings []string) {
	for _, claim := range e.mountedClaims(s.Workload, *v.spec) {
		if others := withGroups(e.others(s, claim)); len(others) > 0 && s.settings.FSGroup != nil {
			warnings = append(warnings, fmt.Sprintf("Claim %s is shared with %s. %s", claim.Name, named(others), sharingHarm(v)))
		}
	}
	return warnings
}

func sharingHarm(v *Volume) string {
	switch {
	case v.backings[0].volume.Plugin == ownership.Local:
		return "The pod that mounts it first gives the files its group, and shuts the others out."
	case v.walks():
		return "Each start gives all files to that pod's group and shuts the others out, and OnRootMismatch walks whenever the group changes."
	case v.Action == ownership.None:
		return "This pod does not change the files' group, so what the others make or walk may be closed to it."
	default:
		return "Where the group is applied, each start takes the files from the others."
	}
}
