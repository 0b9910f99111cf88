package ownership

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules"
)

type modes = []corev1.PersistentVolumeAccessMode

var (
	v134           = version.MustParseGeneric("1.34.3")
	always         = Pod{FSGroup: new(int64(2000))}
	onRootMismatch = Pod{FSGroup: new(int64(2000)), ChangePolicy: corev1.FSGroupChangeOnRootMismatch}
	csiFile        = Volume{Plugin: CSI, Policy: storagev1.FileFSGroupPolicy}
)

func dir(gid int64, mode Mode) Entry  { return Entry{Kind: Directory, GID: gid, Mode: mode} }
func file(gid int64, mode Mode) Entry { return Entry{Kind: File, GID: gid, Mode: mode} }

func listing(tree Tree) map[string]string {
	lines := map[string]string{}
	for name, entry := range tree {
		lines[name] = entry.String()
	}
	return lines
}

func TestWalked(t *testing.T) {
	for _, test := range []struct {
		kind Kind
		mode Mode
		want string
	}{
		{File, 0, "7:2000 0660"}, {File, 0o400, "7:2000 0660"}, {File, 0o600, "7:2000 0660"}, {File, 0o644, "7:2000 0664"},
		{File, 0o755, "7:2000 0775"}, {File, 0o2755, "7:2000 2775"}, {File, 0o4755, "7:2000 4775"}, {FIFO, 0o600, "7:2000 0660"},
		{Directory, 0o700, "7:2000 2770"}, {Directory, 0o755, "7:2000 2775"}, {Directory, 0o1777, "7:2000 3777"},
		{Symlink, 0o777, "7:2000"},
	} {
		before := Tree{"x": {Kind: test.kind, UID: 7, GID: 1000, Mode: test.mode}}
		if got := Walked(before, 2000)["x"].String(); got != test.want {
			t.Errorf("%s %s: got %s, want %s", test.kind, test.mode, got, test.want)
		}
	}
}

func TestDecide(t *testing.T) {
	const rwoPolicy, none = storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy, storagev1.NoneFSGroupPolicy
	rwo, rwx, rox := modes{corev1.ReadWriteOnce}, modes{corev1.ReadWriteMany}, modes{corev1.ReadOnlyMany}
	for _, test := range []struct {
		pod    Pod
		volume Volume
		want   Decision
	}{
		{Pod{}, csiFile, Decision{None, NoFSGroup}},
		{onRootMismatch, Volume{Plugin: EmptyDir}, Decision{Walk, EmptyDirWalked}},
		{onRootMismatch, Volume{Plugin: Secret}, Decision{Walk, ContentWalked}},
		{always, Volume{Plugin: HostPath}, Decision{None, UnmanagedVolume}},
		{always, Volume{Plugin: NFS}, Decision{None, UnmanagedVolume}},
		{always, Volume{Plugin: "flexVolume"}, Decision{Action: Unknown}},
		{always, Volume{Plugin: "iscsi", InUse: true, AccessModes: rox}, Decision{Walk, ISCSIWalked}},
		{onRootMismatch, Volume{Plugin: "fc"}, Decision{WalkUnlessRootMatches, FCWalked}},
		{always, Volume{Plugin: "iscsi", ReadOnly: true}, Decision{None, ReadOnlySource}},
		{always, Volume{Plugin: "fc", ReadOnly: true}, Decision{None, ReadOnlySource}},
		{always, Volume{Plugin: Local}, Decision{Walk, LocalWalked}},
		{onRootMismatch, Volume{Plugin: Local}, Decision{WalkUnlessRootMatches, LocalWalked}},
		{always, Volume{Plugin: Local, InUse: true}, Decision{None, LocalInUse}},
		{always, Volume{Plugin: Local, ReadOnly: true}, Decision{None, ReadOnlySource}},
		{onRootMismatch, Volume{Plugin: CSI, Policy: none, MountGroup: true}, Decision{Delegated, MountGroupAnyway}},
		{onRootMismatch, Volume{Plugin: CSI, MountGroup: true}, Decision{Delegated, MountGroup}},
		{always, Volume{Plugin: CSI, Policy: none, FSType: "ext4", AccessModes: rwo}, Decision{None, PolicyNone}},
		{always, Volume{Plugin: CSI, Policy: storagev1.FileFSGroupPolicy, ReadOnly: true}, Decision{None, ReadOnlySource}},
		{always, Volume{Plugin: CSI, Policy: storagev1.FileFSGroupPolicy, InUse: true, AccessModes: rox}, Decision{Walk, PolicyFile}},
		{always, Volume{Plugin: CSI, Policy: rwoPolicy, AccessModes: rwo}, Decision{None, PolicyNoFSType}},
		{always, Volume{Plugin: CSI, Policy: rwoPolicy, FSType: "nfs", Inline: true}, Decision{Walk, PolicyInline}},
		{always, Volume{Plugin: CSI, Policy: rwoPolicy, FSType: "nfs", AccessModes: slices.Concat(rwx, rwo)}, Decision{Walk, PolicyRWO}},
		{always, Volume{Plugin: CSI, Policy: rwoPolicy, FSType: "nfs", AccessModes: slices.Concat(rwx, rox)}, Decision{None, PolicyShared}},
		{always, Volume{Plugin: CSI, FSType: "nfs", AccessModes: rwo}, Decision{Walk, PolicyRWO}},
	} {
		if got := Decide(v134, test.pod, test.volume); got != test.want {
			t.Errorf("%+v: got %v, want %v", test.volume, got, test.want)
		}
	}
}

func TestVersionBoundaries(t *testing.T) {
	type answers struct {
		Patch, RWOP, Events bool
		Note                string
	}
	rwop := Volume{Plugin: CSI, FSType: "ext4", AccessModes: modes{corev1.ReadWriteOncePod}}
	for text, want := range map[string]answers{
		"1.29.4":       {},
		"1.30.0":       {Patch: true},
		"1.31.14":      {Patch: true},
		"1.32.0-rc.1":  {Patch: true, RWOP: true},
		"1.33.0":       {Patch: true, RWOP: true, Events: true},
		"1.37.3":       {Patch: true, RWOP: true, Events: true},
		"1.38.0-alpha": {true, true, true, "Kubernetes 1.38 is newer than the fsGroup rules; those of 1.37 are used"},
	} {
		v := version.MustParseSemantic(text)
		got := answers{CanPatchPolicy(v), Decide(v, always, rwop) == Decision{Walk, PolicyRWOP}, ReportsProgress(v, Local), VersionNote(v)}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestOnRootMismatch(t *testing.T) {
	const skipped, walked = "0:1000 0644", "0:2000 0664"
	for _, test := range []struct {
		root             Entry
		mountPermissions Mode
		want             string
	}{
		{dir(2000, 0o2770), 0, skipped}, {dir(2000, 0o2775), 0, skipped},
		{dir(2000, 0o775), 0, walked}, {dir(2000, 0o777), 0, walked}, {dir(2000, 0o2750), 0, walked}, {dir(0, 0o2775), 0, walked},
		{dir(2000, 0o2777), 0o755, walked}, {dir(2000, 0o2777), 0o777, walked}, {dir(2000, 0o2777), 0o2777, skipped},
	} {
		volume := csiFile
		volume.MountPermissions = test.mountPermissions
		after := Mount(v134, onRootMismatch, volume, Tree{Root: test.root, "f": file(1000, 0o644)})
		if got := after.Tree["f"].String(); got != test.want {
			t.Errorf("root %s, mountPermissions %s: got %s, want %s", test.root, test.mountPermissions, got, test.want)
		}
	}
}

func TestMountsThatChangeNothing(t *testing.T) {
	squashed, inUse := csiFile, Volume{Plugin: Local, InUse: true}
	squashed.RootSquash = true
	for _, test := range []struct {
		volume Volume
		want   Result
	}{
		{squashed, Result{Tree: Tree{Root: dir(0, 0o755)}, Rules: []rules.Rule{PolicyFile, SquashSilent}}},
		{squashed, Result{Tree: Tree{Root: dir(0, 0o755), "d": dir(0, 0o700)}, Blocked: true, Rules: []rules.Rule{PolicyFile, SquashBlocks}}},
		{inUse, Result{Tree: Tree{Root: dir(3000, 0o2775)}, AlreadyMounted: true, Rules: []rules.Rule{LocalInUse}}},
		{inUse, Result{Tree: Tree{Root: dir(2000, 0o755)}, Rules: []rules.Rule{LocalInUse}}},
	} {
		if diff := cmp.Diff(test.want, Mount(v134, always, test.volume, test.want.Tree)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRemount(t *testing.T) {
	before := Tree{Root: dir(2000, 0o2770), "f": file(1000, 0o600)}
	for plugin, want := range map[Plugin]string{CSI: "0:2000 0660", Local: "0:1000 0600", EmptyDir: "0:1000 0600"} {
		volume := Volume{Plugin: plugin, Policy: storagev1.FileFSGroupPolicy}
		if got := Remount(v134, always, volume, before).Tree["f"].String(); got != want {
			t.Errorf("%s: got %s, want %s", plugin, got, want)
		}
	}
}

func TestProject(t *testing.T) {
	items := []Item{{Path: "key", Mode: 0o400}, {Path: "a/b", Mode: 0o600}, {Path: "plain", Mode: 0o644}}
	want := map[string]string{
		".": "0:2000 3777", "..data": "0:2000", "key": "0:2000", "a": "0:2000", "plain": "0:2000",
		"..timestamp": "0:2000 2755", "..timestamp/a": "0:2000 2755",
		"..timestamp/key": "0:2000 0440", "..timestamp/a/b": "0:2000 0640", "..timestamp/plain": "0:2000 0644",
	}
	if diff := cmp.Diff(want, listing(Project(v134, always, Secret, items).Tree)); diff != "" {
		t.Error(diff)
	}
	if got := Project(v134, always, ConfigMap, items).Tree[Root].String(); got != "0:2000 2777" {
		t.Errorf("configMap root: got %s", got)
	}
}

func TestToken(t *testing.T) {
	user := new(int64(1001))
	for want, pod := range map[string]Pod{
		"0:0 0644": {}, "1001:0 0600": {RunAsUser: user}, "0:2000 0640": always, "1001:2000 0640": {FSGroup: always.FSGroup, RunAsUser: user},
	} {
		if got := Project(v134, pod, Projected, []Item{{Path: "token", Mode: 0o644, Token: true}}).Tree["..timestamp/token"].String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATokensLinkFollowsItsOwnerFrom136(t *testing.T) {
	pod, items := Pod{RunAsUser: new(int64(1001))}, []Item{{Path: "token", Token: true}, {Path: "ca.crt"}}
	for kubelet, want := range map[string][2]int64{"1.35.8": {0, 0}, "1.36.0": {1001, 0}} {
		tree := Project(version.MustParseGeneric(kubelet), pod, Projected, items).Tree
		if got := [2]int64{tree["token"].UID, tree["ca.crt"].UID}; got != want {
			t.Errorf("%s: the links of token and ca.crt belong to %v, want %v", kubelet, got, want)
		}
	}
}

func TestNewSubPath(t *testing.T) {
	for root, want := range map[Entry]string{dir(2000, 0o2777): "0:2000 2777", dir(1000, 0o755): "0:0 0755"} {
		if got := NewSubPath(root, MountOptions{}).String(); got != want {
			t.Errorf("root %s: got %s, want %s", root, got, want)
		}
	}
}

func TestAccess(t *testing.T) {
	process := NewProcess(always, 1001, 1001, 3000, 2000)
	if !slices.Equal(process.Groups, []int64{1001, 2000, 3000}) {
		t.Errorf("groups: got %v", process.Groups)
	}
	tree := Tree{
		Root: dir(2000, 0o2770), "group": file(3000, 0o640), "foreign": file(1000, 0o660), "closed": dir(1000, 0o750),
		"closed/open": file(2000, 0o666), "own": {Kind: File, UID: 1001, GID: 2000, Mode: 0o260},
	}
	for name, want := range map[string][2]bool{"group": {true, false}, "foreign": {}, "closed/open": {}, "own": {false, true}, "missing": {}} {
		if got := [2]bool{process.CanRead(tree, name), process.CanWrite(tree, name)}; got != want {
			t.Errorf("%s: read and write are %v, want %v", name, got, want)
		}
	}
	for root, want := range map[Entry]string{dir(2000, 0o2770): "1001:2000 0644", dir(2000, 0o770): "1001:1001 0644", dir(0, 0o755): ""} {
		if created, ok := process.Create(Tree{Root: root}, MountOptions{}); ok != (want != "") || ok && created.String() != want {
			t.Errorf("create under %s: got %s, %t, want %q", root, created, ok, want)
		}
	}
}

func TestModeText(t *testing.T) {
	var mode Mode
	if err := mode.UnmarshalText([]byte("2775")); err != nil || mode != 0o2775 {
		t.Errorf("got %s, %v", mode, err)
	}
	for _, bad := range []string{"", "0888", "17777", "-1", "rwx"} {
		if mode.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
