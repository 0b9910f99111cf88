package fsgroup

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

func trialsOf(t *testing.T, ids ...string) []*trial {
	t.Helper()
	trials := make([]*trial, len(ids))
	for i, id := range ids {
		trials[i] = newTrial(find(t, id), nil)
		trials[i].nodes = []cluster.Node{{Name: "first"}, {Name: "second"}}
	}
	return trials
}

func TestTheWholeExpectationOfOneCase(t *testing.T) {
	e := find(t, "field/local-in-use/first-without-group")
	got, err := e.expect(settingsOn("1.34.3", e))
	if err != nil {
		t.Fatal(err)
	}
	maps.DeleteFunc(got, func(fact, _ string) bool { return !strings.HasPrefix(fact, "pod 2: ") })
	want := results.Facts{
		"pod 2: change": "root: untouched; contents: untouched", "pod 2: groups of the process": "1001 2000",
		"pod 2: root": "0:1000 0750", "pod 2: file data": "0:1000 0600", "pod 2: dir sub": "0:1000 0700", "pod 2: file sub/data": "999:1000 0600",
		"pod 2: read data": "denied", "pod 2: write data": "denied", "pod 2: new file": "denied",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestACaseThatMissesItsRuleIsAnError(t *testing.T) {
	e := find(t, "policy/rwo-with-fs-type/fs-type/rwo")
	settings := settingsOn("1.34.3", e)
	settings[1].volume.FSType = ""
	if _, err := e.expect(settings); err == nil || !strings.Contains(err.Error(), "csi-no-fs-type") {
		t.Errorf("got %v", err)
	}
}

func TestTheLiveVolumeMustBeTheDeclaredOne(t *testing.T) {
	tr := trialsOf(t, "policy/file/fs-type/rwo")[0]
	type objects struct {
		claim  corev1.PersistentVolumeClaimVolumeSource
		pv     corev1.PersistentVolume
		driver *storagev1.CSIDriver
	}
	for difference, edit := range map[string]func(*objects){
		"":                 func(*objects) {},
		"policy":           func(o *objects) { o.driver.Spec.FSGroupPolicy = new(storagev1.NoneFSGroupPolicy) },
		"no CSIDriver":     func(o *objects) { o.driver = nil },
		"fsType":           func(o *objects) { o.pv.Spec.CSI.FSType = "" },
		"access modes":     func(o *objects) { o.pv.Spec.AccessModes = accessModes{rwx} },
		"readOnly":         func(o *objects) { o.claim.ReadOnly = true },
		"mountPermissions": func(o *objects) { o.pv.Spec.CSI.VolumeAttributes = map[string]string{"mountPermissions": "0777"} },
		"plugin":           func(o *objects) { o.pv.Spec.CSI, o.pv.Spec.Local = nil, &corev1.LocalVolumeSource{} },
	} {
		o := objects{driver: &storagev1.CSIDriver{Spec: storagev1.CSIDriverSpec{FSGroupPolicy: new(storagev1.FileFSGroupPolicy)}}}
		o.pv.Spec.CSI, o.pv.Spec.AccessModes = &corev1.CSIPersistentVolumeSource{FSType: "ext4"}, accessModes{rwo}
		edit(&o)
		tr.stored = &storage.Volume{PV: &o.pv, CSIDriver: o.driver}
		if err := tr.readSetting(1, &corev1.VolumeSource{PersistentVolumeClaim: &o.claim}); (err == nil) != (difference == "") {
			t.Errorf("difference %q: got %v", difference, err)
		}
	}
}

func TestASeedMustTake(t *testing.T) {
	tr := trialsOf(t, "volume/local")[0]
	seeded := overlay(nil, tr.Steps[0].Write...)
	for want, l := range map[string]listing{
		"":                                    {tree: seeded, marked: true},
		"marker":                              {tree: seeded},
		"data is file 0:0 0600, not file 0:1": {tree: overlay(seeded, regular("data", 0, 0o600)), marked: true},
	} {
		if err := tr.proveWritten(0, l); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMissingMarkerIsAnErrorUnlessDataIsJudged(t *testing.T) {
	for _, tr := range trialsOf(t, "volume/local", "second-mount/data-survives") {
		tr.marked = true
		if err := tr.record(view{step: 1}, listing{tree: overlay(nil, root(0, 0o755))}); (err == nil) != tr.JudgesData {
			t.Errorf("%s: got %v", tr.ID, err)
		}
	}
}

func TestListingsHoldNoRunSpecificName(t *testing.T) {
	tr, entry := trialsOf(t, "volume/secret")[0], ownership.Entry{}
	const generation = "..2026_01_02_03_04_05.678901234"
	l := tr.normalise(ownership.Tree{".": entry, "..data": entry, generation: entry, generation + "/key": entry, tr.marker(): entry})
	want := []string{".", "..data", "..timestamp", "..timestamp/key"}
	if got := slices.Sorted(maps.Keys(l.tree)); !slices.Equal(got, want) || !l.marked || !slices.Equal(l.generations, []string{generation}) {
		t.Errorf("got %+v", l)
	}
}

func TestOnlyAlikePodsAreShared(t *testing.T) {
	want := [][]string{
		{"volume/local", "walk/fifo", "read-only/claim"},
		{"on-root-mismatch/no-setgid", "mount-permissions/0777"},
		{"groups/gid-annotation"}, {"volume/local/no-fs-group"}, {"field/local-in-use"}, {"field/root-squash-blocks"},
	}
	var got [][]string
	for _, group := range alike(trialsOf(t, slices.Concat(want...)...), 1) {
		var ids []string
		for _, member := range group {
			ids = append(ids, member.ID)
		}
		got = append(got, ids)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEvenly(t *testing.T) {
	for count, want := range map[int][]int{0: nil, 1: {1}, 32: {32}, 33: {17, 16}, 70: {24, 24, 22}} {
		var got []int
		for _, part := range evenly(make([]*trial, count), 32) {
			got = append(got, len(part))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d trials: got %v, want %v", count, got, want)
		}
	}
}

func TestDocsNameOnlyCasesThatExist(t *testing.T) {
	docs, err := os.ReadFile("../../docs/fsgroup.md")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile("`fsgroup/([^`*]+)`").FindAllStringSubmatch(string(docs), -1)
	if len(named) < 36 {
		t.Errorf("the docs name only %d cases", len(named))
	}
	for _, match := range named {
		find(t, match[1])
	}
}
