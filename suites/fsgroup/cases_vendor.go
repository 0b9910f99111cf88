package fsgroup

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// vendorCase is what a case about the driver under test has besides. Unless it is AsRoot, no pod of it runs as root:
// a user seeds the volume under one fsGroup, and it is then observed under another.
type vendorCase struct {
	*storage.Subject
	// Topic, if set, puts the case in the statement that ends a run.
	Topic  string
	AsRoot bool
	// NeedsFiles makes the case not-applicable on a volume that a user cannot write to. Any other goes on with the root alone.
	NeedsFiles bool
	// Undeclared is true if the driver may not offer the volume's access mode.
	Undeclared bool
}

// vendorTable builds the cases for one driver.
type vendorTable struct {
	*storage.Subject
	cases []experiment
}

func (t *vendorTable) add(id, summary string, rule rules.Rule, vendor vendorCase, v volume, steps ...step) *experiment {
	vendor.Subject, v.Kind = t.Subject, classKind
	t.cases = append(t.cases, experiment{
		ID: "class/" + id, Summary: summary, Rule: rule, Volume: v, Steps: steps, JudgesData: true, Vendor: &vendor,
	})
	return &t.cases[len(t.cases)-1]
}

// seedUnder has a pod with the group write the usual contents, and any further files.
func (t *vendorTable) seedUnder(group int64, further ...file) step {
	files := slices.Concat(contents(), further)
	for i := range files {
		files[i].UID = seedUser
		// A kubelet that is squashed must still list each directory, or it fails the mount.
		if t.RootSquash && files[i].Kind == ownership.Directory {
			files[i].Mode = octal(files[i].Mode.Mode | 0o055)
		}
	}
	return mountAs(group).writing(files...)
}

var (
	// byPolicy leaves the rule to the driver's policy.
	byPolicy rules.Rule
	// ordinary is a volume of the driver under test, claimed as it usually is.
	ordinary volume
)

func vendorCases(subject *storage.Subject) []experiment {
	t := &vendorTable{Subject: subject}
	if t.HasClass() || t.HandMade != nil {
		t.addPolicies()
		t.addSecondMounts()
		t.addAccessModes()
		t.addEntries()
	}
	t.addSources()
	if t.HasClass() {
		t.addLife()
	}
	if (t.HasClass() || t.HandMade != nil && !t.Scratch) && !t.RootSquash && !t.ServerOwnership {
		t.addAsRoot()
	}
	return withDefaults(t.cases...)
}

func (t *vendorTable) addPolicies() {
	t.add("policy", "A volume that was seeded under one fsGroup and is mounted under another gets what the driver's policy says.",
		byPolicy, vendorCase{Topic: "With fsGroup"}, ordinary, mountPlain(), t.seedUnder(seedGroup), mountAs(fsGroup))
	t.add("non-root-write", "Where fsGroup is applied, a user who is not root can write to a new volume.",
		byPolicy, vendorCase{Topic: "A new volume"}, ordinary, mountAs(fsGroup))
	t.add("no-fs-group", "Without fsGroup, a mount changes nothing.",
		ownership.NoFSGroup, vendorCase{Topic: "Without fsGroup"}, ordinary, t.seedUnder(seedGroup), mountPlain())
	t.add("always/root-matching", "Where the kubelet walks, Always does so although the root matches.",
		byPolicy, vendorCase{Topic: "Always, the root matching"}, ordinary, t.seedUnder(fsGroup), mountWith(corev1.FSGroupChangeAlways, fsGroup))
	t.add("on-root-mismatch/root-matching", "Where the kubelet walks, OnRootMismatch skips a volume whose root matches.",
		ownership.RootMatches, vendorCase{Topic: "OnRootMismatch, the root matching"}, ordinary, t.seedUnder(fsGroup), mountOnMismatch())
	t.add("on-root-mismatch/other-group", "Where the kubelet walks, OnRootMismatch does so if the root has another group.",
		ownership.RootMismatches, vendorCase{Topic: "OnRootMismatch, another group"}, ordinary, t.seedUnder(seedGroup), mountOnMismatch())
}

func (t *vendorTable) addSecondMounts() {
	t.add("second-mount/other-group", "Each pod in turn gets the policy applied for its own fsGroup.",
		byPolicy, vendorCase{Topic: "A second pod, another group"}, ordinary, t.seedUnder(seedGroup), mountAs(fsGroup), mountAs(otherGroup))
	t.add("second-mount/data-survives", "What one pod wrote is there for the next.",
		byPolicy, vendorCase{NeedsFiles: true}, ordinary, t.seedUnder(seedGroup), mountAs(seedGroup))
	if !slices.Contains(t.OrdinaryModes(), rwop) {
		t.add("second-mount/in-use", "A second pod on the node mounts the volume, with another fsGroup, while the first still runs.",
			byPolicy, vendorCase{}, ordinary, t.seedUnder(seedGroup).kept(), mountAs(fsGroup))
	}
	if t.SingleNode {
		return
	}
	elsewhere := step{Pod: &pod{FSGroup: new(int64(fsGroup)), SecondNode: true}}
	t.add("second-node/moved", "A volume that leaves one node for another keeps its files, and gets the policy applied there.",
		byPolicy, vendorCase{Topic: "On a second node"}, ordinary, t.seedUnder(seedGroup), elsewhere)
	// Two nodes on one block device would corrupt it, so this is never tried on a guess.
	if slices.Contains(t.AccessModes, rwx) {
		t.add("second-node/shared", "A second node mounts a ReadWriteMany volume, with another fsGroup, while the first still does.",
			byPolicy, vendorCase{}, volume{AccessModes: accessModes{rwx}}, t.seedUnder(seedGroup).kept(), elsewhere)
	}
}

// addAccessModes leaves out ReadOnlyMany, since nothing could seed such a volume.
func (t *vendorTable) addAccessModes() {
	for _, m := range []struct {
		id   string
		mode corev1.PersistentVolumeAccessMode
	}{{"rwo", rwo}, {"rwx", rwx}, {"rwop", rwop}} {
		offered := slices.Contains(t.AccessModes, m.mode) || slices.Equal(t.OrdinaryModes(), accessModes{m.mode})
		if offered || len(t.AccessModes) == 0 && t.HasClass() {
			t.add("access-modes/"+m.id, fmt.Sprintf("A %s claim gets what the driver's policy says.", m.mode), byPolicy,
				vendorCase{Topic: string(m.mode), Undeclared: !offered}, volume{AccessModes: accessModes{m.mode}}, t.seedUnder(seedGroup), mountAs(fsGroup))
		}
	}
}

func (t *vendorTable) addEntries() {
	needsFiles := vendorCase{NeedsFiles: true}
	entries := func(id, summary string, rule rules.Rule, files ...file) *experiment {
		return t.add("walk/"+id, summary, rule, needsFiles, ordinary, t.seedUnder(seedGroup, files...), mountAs(fsGroup))
	}
	entries("hidden-names", "A name that starts with a dot is treated like any other.", ownership.WalkAddsBits,
		regular(".hidden", seedGroup, 0o600)).Probe = ".hidden"
	if !t.ServerOwnership {
		entries("modes", "Where fsGroup is applied, each mode gains the group's rights and loses nothing.", ownership.WalkAddsBits,
			regular("closed", seedGroup, 0o000), regular("read-only", seedGroup, 0o444), regular("program", seedGroup, 0o755), directory("open", seedGroup, 0o755))
		entries("setuid", "A file keeps its setuid bit.", ownership.WalkSpecialBits, regular("tool", seedGroup, ownership.Setuid|0o700))
		entries("symlink", "Where fsGroup is applied, a symlink itself gets the group.", ownership.WalkSymlink, symlink("alias", "data"))
	}
	t.add("read-only", "A claim that the pod marks readOnly is not changed. The kubelet itself keeps the pod from writing, whatever the driver does.",
		ownership.ReadOnlySource, vendorCase{}, ordinary, t.seedUnder(seedGroup), step{Pod: inGroup(fsGroup), Mount: mount{ClaimReadOnly: true}})
	t.add("sub-path", "A pod that mounts only a subPath finds the policy applied there.",
		byPolicy, needsFiles, ordinary, t.seedUnder(seedGroup), step{Pod: inGroup(fsGroup), Mount: mount{SubPath: "sub"}})
}

func (t *vendorTable) addSources() {
	if t.HasClass() {
		t.add("ephemeral", "A generic ephemeral volume gets what the driver's policy says.",
			byPolicy, vendorCase{}, volume{Ephemeral: true}, mountAs(fsGroup))
	}
	if t.HasClass() && t.HandMade != nil {
		t.add("hand-made", "A hand-made PV gets what the driver's policy says.",
			byPolicy, vendorCase{Topic: "A hand-made PV"}, volume{HandMade: true}, t.seedUnder(seedGroup), mountAs(fsGroup))
	}
	for i := 1; i <= len(t.Inline); i++ {
		t.add(fmt.Sprintf("inline/%d", i), fmt.Sprintf("Inline volume %d gets what the driver's policy says.", i),
			byPolicy, vendorCase{Topic: fmt.Sprintf("Inline volume %d", i)}, volume{Inline: i}, mountAs(fsGroup))
	}
}

// addLife tells the driver's doing from the kubelet's by a pod without fsGroup, which has the seed's rights through another field.
func (t *vendorTable) addLife() {
	for _, life := range []struct {
		op    storage.Operation
		topic string
	}{{storage.Clone, "A clone"}, {storage.Snapshot, "A restored snapshot"}, {storage.Expansion, "An expanded volume"}} {
		unwalked := step{After: life.op, Pod: &pod{SupplementalGroups: []int64{fsGroup}}}
		t.add("life/"+string(life.op), life.topic+" keeps its files, owners and modes, so that OnRootMismatch still skips it.",
			ownership.RootMatches, vendorCase{Topic: life.topic, NeedsFiles: true}, ordinary, t.seedUnder(fsGroup), unwalked, mountOnMismatch())
	}
}

func (t *vendorTable) addAsRoot() {
	asRoot := vendorCase{AsRoot: true}
	t.add("as-root/other-owners", "Files that root and another user own get what the policy says, and keep their owners.",
		ownership.WalkAddsBits, asRoot, ordinary, walked()...)
	t.add("as-root/root-lacks-setgid", "Where the kubelet walks, OnRootMismatch does so if the root has the group but no setgid bit.",
		ownership.RootMismatches, asRoot, ordinary, seed(root(fsGroup, 0o770)), mountOnMismatch())
}
