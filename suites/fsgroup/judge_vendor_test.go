package fsgroup

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/report"
)

func TestADriversCasesFollowWhatItDeclares(t *testing.T) {
	for name, test := range map[string]struct {
		subject    storage.Subject
		has, lacks string
	}{
		"a class alone":    {storage.Subject{Class: "c"}, "policy access-modes/rwx second-node/moved as-root/other-owners", "second-node/shared hand-made inline/1"},
		"only RWO":         {storage.Subject{Class: "c", AccessModes: accessModes{rwo}, SingleNode: true}, "access-modes/rwo", "access-modes/rwx second-node/moved"},
		"only RWX":         {storage.Subject{Class: "c", AccessModes: accessModes{rwx}}, "access-modes/rwx second-node/shared", "access-modes/rwo"},
		"only RWOP":        {storage.Subject{Class: "c", AccessModes: accessModes{rwop}}, "access-modes/rwop", "second-mount/in-use"},
		"root is squashed": {storage.Subject{Class: "c", RootSquash: true}, "policy", "as-root/other-owners"},
	} {
		var ids []string
		for _, e := range vendorCases(&test.subject) {
			ids = append(ids, strings.TrimPrefix(e.ID, "class/"))
			if err := e.Volume.spec().Validate(); err != nil || !e.info().Has(cases.LabelClass) {
				t.Errorf("%s: %s lacks its label, or %v", name, e.ID, err)
			}
		}
		for id := range strings.FieldsSeq(test.has + " " + test.lacks) {
			if slices.Contains(ids, id) != slices.Contains(strings.Fields(test.has), id) {
				t.Errorf("%s: %s is wrongly there or not there", name, id)
			}
		}
	}
}

// treeOf reads "uid:gid mode" for the root, and then for the file data if there is one.
func treeOf(t *testing.T, entries ...string) ownership.Tree {
	t.Helper()
	tree := ownership.Tree{}
	for i, text := range entries {
		entry := ownership.Entry{Kind: []ownership.Kind{ownership.Directory, ownership.File}[i]}
		owners, mode, _ := strings.Cut(text, " ")
		if _, err := fmt.Sscanf(owners, "%d:%d", &entry.UID, &entry.GID); err != nil || entry.Mode.UnmarshalText([]byte(mode)) != nil {
			t.Fatalf("bad entry %q", text)
		}
		tree[[]string{ownership.Root, usualProbe}[i]] = entry
	}
	return tree
}

func TestOnlyABrokenPromiseFailsADriver(t *testing.T) {
	const file, none = storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy
	seeded, walked := treeOf(t, "0:1000 2775", "999:1000 0600"), treeOf(t, "0:2000 2775", "999:2000 0660")
	closed, open := treeOf(t, "0:0 0755"), treeOf(t, "0:0 0777", "0:0 0777")
	can := facts.Access{Read: facts.Allowed, Write: facts.Allowed, Create: facts.Allowed, Created: creating(fsGroup).Created}
	cannot := facts.Access{Read: facts.Denied, Write: facts.Denied, Create: facts.Denied}
	for name, test := range map[string]struct {
		subject       storage.Subject
		policy        storagev1.FSGroupPolicy
		before, after ownership.Tree
		access        facts.Access
		want          results.Verdict
		says          string
	}{
		"File, walked":           {policy: file, before: seeded, after: walked, access: can, want: results.Pass},
		"File, not walked":       {policy: file, before: seeded, after: seeded, access: cannot, want: results.Fail, says: "untouched"},
		"File, walked, no write": {policy: file, before: seeded, after: walked, access: cannot, want: results.Fail, says: "create a file"},
		"File, data lost":        {policy: file, before: seeded, after: treeOf(t, "0:2000 2775"), access: can, want: results.Fail, says: "lost"},
		"File, seed not taken":   {policy: file, before: walked, after: walked, access: can, want: results.NotRun, says: "look alike"},
		"None, untouched":        {policy: none, before: closed, after: closed, access: cannot, want: results.Pass},
		"None, changed":          {policy: none, before: closed, after: treeOf(t, "0:2000 2775"), access: can, want: results.Fail, says: "group changed"},
		"None, an ACL allows":    {policy: none, before: closed, after: closed, access: can, want: results.Differs, says: "create a file"},
		"delegated, its own way": {
			subject: storage.Subject{MountGroup: true}, policy: file, before: seeded, after: treeOf(t, "0:2000 0770", "999:2000 0770"), access: can, want: results.Differs,
		},
		"delegated, ignored": {subject: storage.Subject{MountGroup: true}, policy: file, before: seeded, after: seeded, access: cannot, want: results.Fail},
		"delegated, owner changed": {
			subject: storage.Subject{MountGroup: true}, policy: file, before: seeded, after: treeOf(t, "2000:2000 2775", "2000:2000 0660"), access: can, want: results.Fail, says: "owners",
		},
		"squashed, as declared":  {subject: storage.Subject{RootSquash: true}, policy: file, before: closed, after: closed, access: cannot, want: results.Pass},
		"squashed, undeclared":   {policy: file, before: closed, after: closed, access: cannot, want: results.Fail},
		"the server's own":       {subject: storage.Subject{ServerOwnership: true}, policy: file, before: open, after: open, access: can, want: results.Pass},
		"the server's own, lost": {subject: storage.Subject{ServerOwnership: true}, policy: file, before: open, after: closed, access: can, want: results.Fail, says: "lost"},
		"a bucket, no append": {
			subject: storage.Subject{ServerOwnership: true, MountGroup: true}, policy: file, before: open, after: open, want: results.Differs, says: "Illegal seek",
			access: facts.Access{Read: facts.Allowed, Write: "Illegal seek", Create: facts.Allowed, Created: can.Created},
		},
		"a bucket, no right": {
			subject: storage.Subject{ServerOwnership: true, MountGroup: true}, policy: file, before: open, after: open, want: results.Fail, says: "denied",
			access: facts.Access{Read: facts.Allowed, Write: facts.Denied, Create: facts.Allowed, Created: can.Created},
		},
		"fsGroup declared, None": {subject: storage.Subject{AppliesFSGroup: true}, policy: none, before: closed, after: closed, access: cannot, want: results.Fail, says: "as the driver file says"},
	} {
		got := judgedOn(test.subject, policyCase, test.policy, test.before, test.after, test.access)
		if got.Verdict != test.want || !strings.Contains(got.Reason, test.says) {
			t.Errorf("%s: got %s (%s), want %s", name, got.Verdict, got.Reason, test.want)
		}
	}
}

func creating(group int64) facts.Access {
	return facts.Access{Create: facts.Allowed, Created: ownership.Entry{Kind: ownership.File, UID: defaultUser, GID: group, Mode: 0o644}}
}

// judgedOn judges a driver's case whose earlier mounts went by the rules, and whose last was seen so.
func judgedOn(subject storage.Subject, id string, policy storagev1.FSGroupPolicy, before, after ownership.Tree, access facts.Access) results.Case {
	subject.Class = "c"
	all := vendorCases(&subject)
	e := &all[slices.IndexFunc(all, func(e experiment) bool { return e.ID == id })]
	trial, last := newTrial(e, nil), len(e.Steps)-1
	for at := range trial.settings {
		trial.settings[at] = setting{kubelet: version.MajorMinor(1, 34), volume: ownership.Volume{
			Plugin: ownership.CSI, Policy: policy, MountGroup: subject.MountGroup, RootSquash: subject.RootSquash,
		}}
	}
	trial.settings[last].listed, trial.settings[last].seeded = before, len(before) > 1
	for _, p := range e.predict(trial.settings) {
		trial.views = append(trial.views, p.view)
	}
	seen := &trial.views[last]
	seen.Tree, seen.Change, seen.Groups, seen.Access = after, facts.ChangeBetween(before, after), []int64{defaultUser, fsGroup}, access
	return cases.Judge(e.info(), trial.outcome())
}

func TestANewVolumeIsJudgedOnlyByWhatDoesNotDependOnItsRoot(t *testing.T) {
	const file, none = storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy
	can, cannot := creating(fsGroup), facts.Access{Create: facts.Denied}
	expected := map[storagev1.FSGroupPolicy]results.Facts{}
	for _, test := range []struct {
		policy storagev1.FSGroupPolicy
		root   string
		access facts.Access
		want   results.Verdict
	}{
		{file, "0:2000 2775", can, results.Pass},
		{file, "7:2000 2777", can, results.Pass},
		{file, "0:2000 0775", can, results.Fail},
		{file, "0:0 0777", creating(defaultUser), results.Fail},
		{file, "0:2000 2775", cannot, results.Fail},
		{none, "0:0 0755", cannot, results.Pass},
		{none, "9:9 0777", creating(defaultUser), results.Pass},
		{none, "0:2000 2775", can, results.Fail},
	} {
		got := judgedOn(storage.Subject{}, newVolumeCase, test.policy, nil, treeOf(t, test.root), test.access)
		if got.Verdict != test.want {
			t.Errorf("%s, %s: got %s (%s), want %s", test.policy, test.root, got.Verdict, got.Reason, test.want)
		}
		if first, again := expected[test.policy]; again && !maps.Equal(first, got.Expected) || got.Expected[facts.VolumeRoot] != "" {
			t.Errorf("%s, %s: the expectation %v follows the observation, or claims the whole root", test.policy, test.root, got.Expected)
		}
		expected[test.policy] = got.Expected
	}
}

func TestAMountThatShutsUsersOutIsNoError(t *testing.T) {
	g, all := gomega.NewWithT(t), vendorCases(&storage.Subject{Class: "c"})
	shutOut := func(id string, at int) (*trial, error) {
		trial := newTrial(&all[slices.IndexFunc(all, func(e experiment) bool { return e.ID == id })], nil)
		trial.name = "v"
		return trial, trial.record(view{step: at}, listing{complaints: "find: /volumes/v: Permission denied"})
	}
	_, err := shutOut("class/no-fs-group", 1)
	g.Expect(err).To(gomega.BeAssignableToTypeOf(cases.NotApplicableError("")))
	_, err = shutOut(policyCase, 2)
	g.Expect(err).To(gomega.MatchError(gomega.HavePrefix("the volume cannot be listed")), "this pod has fsGroup")

	policy, err := shutOut(policyCase, 0)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	policy.settings = policy.asDeclared(version.MajorMinor(1, 34))
	for _, p := range policy.predict(policy.settings)[1:] {
		policy.views = append(policy.views, p.view)
	}
	g.Expect(cases.Judge(policy.info(), policy.outcome()).Verdict).To(gomega.Equal(results.Pass))
	policy.views[1].Tree = policy.settings[2].listed
	g.Expect(cases.Judge(policy.info(), policy.outcome()).Verdict).To(gomega.Equal(results.Fail), "the later mounts are judged all the same")
}

func TestAMountThatOpensByTheGroupMayBeClosedWithoutOne(t *testing.T) {
	g, closed := gomega.NewWithT(t), treeOf(t, "0:0 0755", "0:0 0755")
	verdict := func(subject storage.Subject, after ownership.Tree) results.Verdict {
		cannot := facts.Access{Read: facts.Allowed, Write: facts.Denied, Create: facts.Denied}
		return judgedOn(subject, "class/no-fs-group", storagev1.FileFSGroupPolicy, closed, after, cannot).Verdict
	}
	g.Expect(verdict(storage.Subject{ServerOwnership: true, MountGroup: true}, closed)).To(gomega.Equal(results.Pass))
	g.Expect(verdict(storage.Subject{ServerOwnership: true, MountGroup: true}, treeOf(t, "0:0 0755"))).To(gomega.Equal(results.Fail), "its data is lost")
	g.Expect(verdict(storage.Subject{ServerOwnership: true}, closed)).To(gomega.Equal(results.Differs))
}

func TestTheStatementEndsWithFSGroupHavingNoEffect(t *testing.T) {
	closed := treeOf(t, "0:0 0755")
	c := judgedOn(storage.Subject{}, policyCase, storagev1.NoneFSGroupPolicy, closed, closed, facts.Access{Create: facts.Denied})
	var text strings.Builder
	err := report.Matrix(&text, []*results.Run{{Driver: &results.Driver{Name: "x"}, Cases: []results.Case{c}}}, false)
	if err != nil || !strings.HasSuffix(text.String(), "It breaks no rule in the 1 case that ran.\n  fsGroup has no effect on its volumes, and no user can write to them.\n") {
		t.Errorf("got %s (%v)", text.String(), err)
	}
}
