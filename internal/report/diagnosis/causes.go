package diagnosis

import (
	"fmt"
	"slices"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// Explanation is one likely reason why cases failed or differed.
type Explanation struct {
	// Cause is a sentence. Where the facts fit no known cause, it sets what was expected beside what was seen.
	Cause string
	// Remedy is empty if none is known.
	Remedy string
	// DriverFile is ready to save, if the remedy is one.
	DriverFile string
}

// Group is the cases that share an explanation.
type Group struct {
	Explanation
	Cases []*results.Case
}

// Causes groups the driver's cases that failed or differed, but for its known failures.
func Causes(run *results.Run) []Group {
	var wrong []*results.Case
	for i := range run.Cases {
		if c := &run.Cases[i]; run.Driver != nil && c.Ran() && c.WentWrong() && c.KnownFailure == "" && slices.Contains(c.Labels, results.LabelClass) {
			wrong = append(wrong, c)
		}
	}
	explain := func(c *results.Case) Explanation { return explain(run, c) }
	return lists.Map(lists.GroupBy(wrong, explain), func(alike []*results.Case) Group { return Group{explain(alike[0]), alike} })
}

func explain(run *results.Run, c *results.Case) Explanation {
	s := symptomOf(run, c)
	// A new volume or a subPath shows too little, and most likely suffers from what the whole seeded volume does.
	if policy := builtIn(run, results.PolicyCase); !s.compared && policy != nil && policy.WentWrong() {
		s = symptomOf(run, policy)
	}
	for _, known := range causes {
		if known.fits(&s) {
			return Explanation{known.cause, known.remedy, driverFile(run.Driver, known.keys)}
		}
	}
	// These words are the rule's, and say nothing of what a user's own case has written out.
	if should, does := s.Details[facts.DetailShould], s.Details[facts.DetailDoes]; should != does && !slices.Contains(s.Labels, results.LabelCustom) {
		return Explanation{Cause: fmt.Sprintf("Expected %q, but %q.", should, does)}
	}
	return Explanation{Cause: s.Reason}
}

func driverFile(d *results.Driver, keys string) string {
	if keys != "" && d.Class != "" {
		return fmt.Sprintf("storageClass: %q\n%s", d.Class, keys)
	}
	return keys
}

// causes are tried in this order, and the first that fits is named.
var causes = []struct {
	fits          func(*symptom) bool
	cause, remedy string
	// keys are those of the driver file that the remedy speaks of.
	keys string
}{
	{
		fits:  func(s *symptom) bool { return s.Rule == ownership.CopyHoldsData.Name && s.remountIsSound() },
		cause: "A copy lacks files of its source. Some provisioners ignore a claim's dataSource, and make an empty volume.",
		remedy: "Fill the volume from volume_content_source before CreateVolume returns. " +
			"If the driver cannot copy, say `clone: false` or `snapshot: false` in the file for --driver.",
	},
	{
		fits: func(s *symptom) bool {
			return s.ID == movedCase && s.got.Any()&facts.Lost != 0 && s.plain != nil && s.plain.Any()&facts.Lost == 0
		},
		cause: "The files last on one node, and a second node finds the volume without them.",
		remedy: "If a volume lies on one node, return its accessible_topology from CreateVolume, so that pods are kept there. " +
			"Otherwise store what is cached before the unmount returns.",
	},
	{
		fits:   func(s *symptom) bool { return s.got.Any()&facts.Lost != 0 },
		cause:  "The driver loses files between one mount and the next.",
		remedy: "Have NodeUnpublishVolume store what is cached before it unmounts, and remove nothing inside the target.",
	},
	{
		fits:   func(s *symptom) bool { return s.changedByOperation() && s.got.Contents == s.want.Contents },
		cause:  "When it copies or expands a volume, the driver gives the root another owner or mode.",
		remedy: "Carry over the root's owner, group and mode too, setgid included, as `cp -a SOURCE/. TARGET` does.",
	},
	{
		fits:   (*symptom).changedByOperation,
		cause:  "When it copies or expands a volume, the driver changes the files' owners or modes.",
		remedy: "Copy as root, and keep numeric owners and whole modes, as `cp -a` does.",
	},
	{
		fits:   func(s *symptom) bool { return s.claimBroken && s.driver.NotCSI },
		cause:  "The driver file says that fsGroup is applied, but the kubelet does not walk this type of volume.",
		remedy: "Provision local volumes in place of hostPath ones, or take the capability fsGroup out of the file.",
	},
	{
		fits:   func(s *symptom) bool { return s.claimBroken && !s.declares(results.DeclaresMountGroup) },
		cause:  "The driver file says that fsGroup is applied, but the driver's fsGroupPolicy keeps the kubelet from applying it.",
		remedy: "Declare fsGroupPolicy: File in the CSIDriver, or take the capability fsGroup out of the file.",
	},
	{
		fits:   (*symptom).leavesRoot,
		cause:  "The driver ignores the class's mountPermissions when it publishes a volume, where csi-driver-nfs applies them each time.",
		remedy: "None is needed if the driver means the parameter otherwise.",
	},
	{
		fits: func(s *symptom) bool {
			return s.ID == inUseCase && s.declares(results.DeclaresMountGroup) && s.compared && s.got.Any() == facts.Untouched && s.policy.Create == facts.Allowed
		},
		cause:  "The driver takes the group when a node first mounts the volume, so a second pod there with another fsGroup does not get its own.",
		remedy: "Tell your users to give all pods on one volume the same fsGroup.",
	},
	{
		fits:   (*symptom).changesRoot,
		cause:  "The driver changes the root at each publish, so OnRootMismatch walks every time.",
		remedy: "Set the root's owner and mode once, in CreateVolume, and leave them alone in NodePublishVolume.",
	},
	{
		fits: func(s *symptom) bool {
			changed := s.plain != nil && s.plain.Contents&^facts.Lost != facts.Untouched || s.extra()&facts.OpenedToOthers != 0 && !s.hasOneOwner()
			// Where a mount's options give the owners and modes, they differ between mounts though no file is changed.
			return changed && !s.declares(results.DeclaresServerOwnership) && !s.mountsWithGroup()
		},
		cause:  "The driver changes the files' modes or owners at each publish, for any pod.",
		remedy: "Remove the recursive chmod or chown from NodePublishVolume. The kubelet gives the pod's group its rights.",
	},
	{
		fits:   (*symptom).mountsWithGroup,
		cause:  "The driver mounts the volume with the pod's group, and the server chooses owners and modes.",
		remedy: "If that is meant, say so in the file for --driver:", keys: "mountGroup: true\nserverOwnership: true\n",
	},
	{
		fits:   (*symptom).appliesGroup,
		cause:  "The driver applies the pod's fsGroup itself, where its policy says that the volume is left alone.",
		remedy: "If it has VOLUME_MOUNT_GROUP on purpose, say so in the file for --driver:", keys: "mountGroup: true\n",
	},
	{
		fits:   func(s *symptom) bool { return s.ignored() && s.declares(results.DeclaresMountGroup) },
		cause:  "The driver is declared to take the pod's group, and does nothing with it.",
		remedy: "Apply volume_mount_group when the volume is staged or published, or drop VOLUME_MOUNT_GROUP so that the kubelet does.",
	},
	{
		fits:   func(s *symptom) bool { return s.hasOneOwner() && !s.declares(results.DeclaresServerOwnership) },
		cause:  "The server or the mount chooses owners and modes, so no chown sticks.",
		remedy: "Declare fsGroupPolicy: None in the CSIDriver, to save the walk, and say so in the file for --driver:", keys: "serverOwnership: true\n",
	},
	{
		fits:   (*symptom).ignored,
		cause:  "The kubelet walks the volume, and nothing changes. Most often the server squashes root.",
		remedy: "Export with no_root_squash, or declare fsGroupPolicy: None. To test the volume as it is, say so in the file for --driver:", keys: "rootSquash: true\n",
	},
	{
		fits:   func(s *symptom) bool { return s.extra()&facts.OwnerChanged != 0 },
		cause:  "The driver changes each file's owner along with its group.",
		remedy: "Pass -1 as the owner to chown.",
	},
	{
		fits: func(s *symptom) bool {
			return s.want.Contents != facts.Untouched && s.got.Contents == facts.Untouched && s.got.Root != facts.Untouched
		},
		cause:  "The driver gives the group to the root, and to nothing below it.",
		remedy: "Apply the group to every entry, or mount with an option that shows them all with it.",
	},
	{
		fits: func(s *symptom) bool {
			return s.missing()&facts.ModeWidened != 0 && s.got.Any()&facts.GroupChanged != 0
		},
		cause:  "The driver gives the group, and not the rights to use the files.",
		remedy: "Add read and write for the group to each file, and search and setgid to each directory.",
	},
	{
		fits:   func(s *symptom) bool { return s.extra()&(facts.SetuidRemoved|facts.SetgidRemoved) != 0 },
		cause:  "The driver's chown clears setuid and setgid, and nothing puts them back.",
		remedy: "Read each mode before the chown, and set it again afterwards, as the kubelet does.",
	},
	{
		fits: func(s *symptom) bool {
			return s.got == s.want && s.got.Contents&facts.GroupChanged != 0 && s.skipsEntries()
		},
		cause:  "The driver gives the group to most entries, and passes over some.",
		remedy: "Visit names that start with a dot too, and change a symlink itself with lchown.",
	},
	{
		fits: func(s *symptom) bool {
			return s.Verdict == results.Differs && facts.Permission(s.Observed[s.seen.Look.Key(facts.VendorWrite)]).Unsupported()
		},
		cause:  "The file system cannot append to a file, whatever the user's rights.",
		remedy: "None is needed for programs that write whole files. For others, turn on the driver's write cache, such as rclone's vfs-cache-mode=writes.",
	},
}
