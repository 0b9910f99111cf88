package fsgroup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// catalogue returns every case. The cases_*.go files hold them, and this one the words that they are written in.
func catalogue() []experiment {
	return withDefaults(slices.Concat(
		claimCases(), volumeCases(), contentCases(), subPathCases(), policyCases(), policyChangeCases(), delegationCases(),
		readOnlyCases(), groupCases(), walkCases(), rootCases(), secondMountCases(), fieldCases(), kubeletCases(),
		processCases(), initCases(), userNamespaceCases(), imageCases(), credentialCases(), ownerAndModeCases(),
		diskCases(), mountOptionCases(), submountCases(),
	)...)
}

const (
	fsGroup    = 2000
	otherGroup = 3000
	// No observed process has seedGroup unless its case says so, and none runs as seedUser.
	seedGroup = 1000
	seedUser  = 999
)

const (
	rwo  = corev1.ReadWriteOnce
	rwx  = corev1.ReadWriteMany
	rox  = corev1.ReadOnlyMany
	rwop = corev1.ReadWriteOncePod
)

type accessModes = []corev1.PersistentVolumeAccessMode

func octal(mode ownership.Mode) *fileMode { return &fileMode{mode} }

func regular(path string, gid int64, mode ownership.Mode) file {
	return file{Kind: ownership.File, Path: path, GID: gid, Mode: octal(mode)}
}

func directory(path string, gid int64, mode ownership.Mode) file {
	return file{Kind: ownership.Directory, Path: path, GID: gid, Mode: octal(mode)}
}

func root(gid int64, mode ownership.Mode) file { return directory(ownership.Root, gid, mode) }

func symlink(path, target string) file {
	return file{Kind: ownership.Symlink, Path: path, GID: seedGroup, Target: target}
}

func (f file) ownedBy(uid int64) file {
	f.UID = uid
	return f
}

// contents are closed to every pod until they are walked, so a walk and a skipped walk cannot look alike.
func contents() []file {
	return []file{regular("data", seedGroup, 0o600), directory("sub", seedGroup, 0o700), regular("sub/data", seedGroup, 0o600).ownedBy(seedUser)}
}

// seed writes the usual root and contents, and then any further files, which may replace those.
func seed(further ...file) step {
	return step{Write: slices.Concat([]file{root(seedGroup, 0o750)}, contents(), further)}
}

// seedMatching is seed with a root that satisfies OnRootMismatch.
func seedMatching() step { return seed(root(fsGroup, 0o2770)) }

// inGroup leaves the change policy unset, which means Always.
func inGroup(group int64) *pod { return &pod{FSGroup: &group} }

func mountPlain() step { return step{Pod: &pod{}} }

func mountAs(group int64) step { return step{Pod: inGroup(group)} }

func mountWith(policy corev1.PodFSGroupChangePolicy, group int64) step {
	return step{Pod: &pod{FSGroup: &group, ChangePolicy: policy}}
}

func mountOnMismatch() step { return mountWith(corev1.FSGroupChangeOnRootMismatch, fsGroup) }

func (s step) writing(files ...file) step {
	s.Write = files
	return s
}

func (s step) kept() step {
	s.Keep = true
	return s
}

// walked is the usual case: seed, then one pod with fsGroup.
func walked(further ...file) []step { return []step{seed(further...), mountAs(fsGroup)} }

var (
	emptyDir       = volume{Kind: "empty-dir"}
	memoryEmptyDir = volume{Kind: "empty-dir", InMemory: true}
	local          = volume{Kind: "local"}
	csiFile        = csi(storage.PolicyFile)
	ephemeral      = volume{Kind: "csi-dynamic", Driver: csiFile.Driver, Ephemeral: true}
	// nfsFile is a ReadWriteMany claim on a class of the NFS driver.
	nfsFile = csi(storage.PolicyFile, rwx).as("csi-dynamic").onNFS()
)

// csi is a hand-made PV without an fsType, of whichever driver the run prefers. It is ReadWriteOnce if no mode is given.
func csi(policy storage.Policy, modes ...corev1.PersistentVolumeAccessMode) volume {
	return volume{Kind: "csi-static", Driver: driver{Policy: policy, Backing: storage.BackingAny}, AccessModes: modes}
}

func (v volume) as(kind string) volume {
	v.Kind = kind
	return v
}

func (v volume) onNFS() volume {
	v.Driver.Backing = storage.BackingNFS
	return v
}

func (v volume) withFSType(fsType string) volume {
	v.FSType = fsType
	return v
}
