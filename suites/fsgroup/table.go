package fsgroup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// catalogue returns every case. The table_*.go files hold them, and this one the words that they are written in.
func catalogue() []experiment {
	return slices.Concat(
		claimCases(), volumeCases(), contentCases(), subPathCases(), policyCases(), policyChangeCases(), delegationCases(),
		readOnlyCases(), groupCases(), walkCases(), rootCases(), secondMountCases(), fieldCases(), kubeletCases(),
	)
}

const (
	fsGroup    = 2000
	otherGroup = 3000
	// foreign is a group that no pod has unless it says so, and stranger a user that none runs as.
	foreign  = 1000
	stranger = 999
)

const (
	rwo  = corev1.ReadWriteOnce
	rwx  = corev1.ReadWriteMany
	rox  = corev1.ReadOnlyMany
	rwop = corev1.ReadWriteOncePod
)

type accessModes = []corev1.PersistentVolumeAccessMode

func regular(path string, gid int64, mode ownership.Mode) file {
	return file{Path: path, Entry: ownership.Entry{Kind: ownership.File, GID: gid, Mode: mode}}
}

func directory(path string, gid int64, mode ownership.Mode) file {
	return file{Path: path, Entry: ownership.Entry{Kind: ownership.Directory, GID: gid, Mode: mode}}
}

func root(gid int64, mode ownership.Mode) file { return directory(ownership.Root, gid, mode) }

func symlink(path, target string) file {
	return file{Path: path, Entry: ownership.Entry{Kind: ownership.Symlink, GID: foreign, Mode: 0o777}, Target: target}
}

func (f file) ownedBy(uid int64) file {
	f.UID = uid
	return f
}

// contents are closed to every pod until they are walked, so a walk and a skipped walk cannot look alike.
func contents() []file {
	return []file{regular("data", foreign, 0o600), directory("sub", foreign, 0o700), regular("sub/data", foreign, 0o600).ownedBy(stranger)}
}

// seed writes the usual root and contents, and then any further files, which may replace those.
func seed(further ...file) step {
	return step{Write: slices.Concat([]file{root(foreign, 0o750)}, contents(), further)}
}

// seedMatching is seed with a root that satisfies OnRootMismatch.
func seedMatching() step { return seed(root(fsGroup, 0o2770)) }

func mountPlain() step { return step{Pod: &pod{}} }

// mountAs leaves the change policy unset, which means Always.
func mountAs(group int64) step { return step{Pod: &pod{FSGroup: &group}} }

func mountWith(policy corev1.PodFSGroupChangePolicy, group int64) step {
	return step{Pod: &pod{FSGroup: &group, ChangePolicy: policy}}
}

func mountOnMismatch() step { return mountWith(corev1.FSGroupChangeOnRootMismatch, fsGroup) }

func (s step) writing(files ...file) step {
	s.Write = files
	return s
}

func (s step) mounted(m mount) step {
	s.Mount = m
	return s
}

func (s step) then(c change) step {
	s.Then = c
	return s
}

func (s step) kept() step {
	s.Keep = true
	return s
}

func (s step) noting(event string) step {
	s.Event = event
	return s
}

func (s step) settingPolicy(policy storage.Policy) step {
	s.SetPolicy = policy
	return s
}

func (s step) asUser(uid int64) step {
	settings := *s.Pod
	settings.RunAsUser = &uid
	s.Pod = &settings
	return s
}

// walked is the usual case: seed, then one pod with fsGroup.
func walked(further ...file) []step { return []step{seed(further...), mountAs(fsGroup)} }

func stored(plugin ownership.Plugin, spec storage.Spec) volume {
	return volume{Plugin: plugin, Storage: &spec}
}

func local() volume { return stored(ownership.Local, storage.Spec{Kind: storage.Local}) }

func standardClass() volume {
	return stored(ownership.HostPath, storage.Spec{Kind: storage.Class, Class: "standard"})
}

// csi is a hand-made ReadWriteOnce PV without an fsType, of whichever driver the run prefers.
func csi(policy storage.Policy) volume {
	return stored(ownership.CSI, storage.Spec{
		Kind: storage.CSIStatic, Driver: storage.Driver{Backing: storage.BackingAny, Policy: policy}, AccessModes: accessModes{rwo},
	})
}

func csiFile() volume { return csi(storage.PolicyFile) }

// nfsClass is a ReadWriteMany claim on a class of the NFS driver.
func nfsClass(policy storage.Policy) volume { return csi(policy).dynamic().onNFS().withModes(rwx) }

func (v volume) with(edit func(*storage.Spec)) volume {
	spec := *v.Storage
	edit(&spec)
	v.Storage = &spec
	return v
}

func (v volume) dynamic() volume {
	return v.with(func(s *storage.Spec) { s.Kind = storage.CSIDynamic })
}

func (v volume) ephemeral() volume {
	return v.dynamic().with(func(s *storage.Spec) { s.Ephemeral = true })
}

func (v volume) inline() volume {
	return v.with(func(s *storage.Spec) { s.Kind, s.AccessModes = storage.CSIInline, nil })
}

func (v volume) onNFS() volume {
	return v.with(func(s *storage.Spec) { s.Driver.Backing = storage.BackingNFS })
}

// delegating is what only the lab driver can do.
func (v volume) delegating() volume {
	return v.with(func(s *storage.Spec) { s.Driver.Backing, s.Driver.MountGroup = storage.BackingDirectory, true })
}

func (v volume) private(key string) volume {
	return v.with(func(s *storage.Spec) { s.Driver.Private = key })
}

func (v volume) withModes(modes ...corev1.PersistentVolumeAccessMode) volume {
	return v.with(func(s *storage.Spec) { s.AccessModes = modes })
}

func (v volume) withFSType(fsType string) volume {
	return v.with(func(s *storage.Spec) { s.FSType = fsType })
}

func (v volume) withMountPermissions(mode string) volume {
	return v.with(func(s *storage.Spec) { s.MountPermissions = mode })
}

func (v volume) readOnly() volume { return v.with(func(s *storage.Spec) { s.ReadOnly = true }) }

func (v volume) annotated(gid string) volume {
	return v.with(func(s *storage.Spec) { s.GIDAnnotation = gid })
}

func emptyDir() volume { return volume{Plugin: ownership.EmptyDir} }

func memoryEmptyDir() volume { return volume{Plugin: ownership.EmptyDir, InMemory: true} }

// content is a volume with these items, or else with the object's one key under its own name.
func content(plugin ownership.Plugin, defaultMode ownership.Mode, items ...item) volume {
	if len(items) == 0 {
		items = []item{{Path: contentKey}}
	}
	return volume{Plugin: plugin, DefaultMode: defaultMode, Items: items}
}
