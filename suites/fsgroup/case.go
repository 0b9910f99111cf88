package fsgroup

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// The JSON keys here and in volume.go are those of a case file. Stored files must go on opening, so keys are only ever added.

// experiment is one case: a volume, and the pods that mount it one after another. It is plain data.
type experiment struct {
	// ID lacks the suite's name.
	ID      string
	Summary string
	// Claims are the published claims that the case reproduces. Such a case has a Literal.
	Claims []string
	// Rule is the rule that the case exists to test. If the set-up does not lead to it, the case is an error.
	Rule   rules.Rule
	Volume volume
	Steps  []step
	// Probe is the file that each pod's user reads and appends to, if not the usual one.
	Probe string
	// Literal holds expected facts that are written out, and so owe nothing to the rules.
	Literal results.Facts
	// JudgesData makes lost data a failure. In any other case it means that the set-up broke.
	JudgesData bool
	// Vendor is set in a case about the driver under test. Its Rule is then named only if that driver leads to it.
	Vendor *vendorCase
}

// step is the life of one pod. Its fields take effect in the order written.
type step struct {
	// SetPolicy changes the policy of the volume's private driver, and waits until the kubelet acts on it.
	SetPolicy storage.Policy `json:"setPolicy,omitempty"`
	// After is done to a vendor's volume while no pod mounts it. This step and those that follow get the copy, if it makes one.
	After storage.Operation `json:"after,omitempty"`
	// Pod is started and observed. If nil, a pod without fsGroup is started only to write.
	Pod   *pod  `json:"pod,omitempty"`
	Mount mount `json:"mount,omitzero"`
	// Interrupt acts on the kubelet in the middle of this pod's walk, which needs a volume that was filled.
	Interrupt interruption `json:"interrupt,omitempty"`
	// MayBlock makes it a fact, and no error, if the walk fails and the pod never starts.
	MayBlock bool `json:"mayBlock,omitempty"`
	// Event is the reason of an event whose presence on the pod is a fact.
	Event string `json:"event,omitempty"`
	// Fill adds enough files for a walk to be caught in the act.
	Fill bool `json:"fill,omitempty"`
	// SmallFill is set where the case has come to run on NFS, which is walked many times more slowly.
	SmallFill bool `json:"-"`
	// Write seeds the volume or tampers with it, as root.
	Write []file `json:"write,omitempty"`
	// Then is done under the running pod, which is then observed again.
	Then change `json:"then,omitempty"`
	// Keep leaves the pod running beside those of later steps, and observes it again after the last.
	Keep bool `json:"keep,omitempty"`
}

// pod holds the settings that are common to all volumes of a pod.
type pod struct {
	FSGroup            *int64                        `json:"fsGroup,omitempty"`
	ChangePolicy       corev1.PodFSGroupChangePolicy `json:"fsGroupChangePolicy,omitempty"`
	SupplementalGroups []int64                       `json:"supplementalGroups,omitempty"`
	// RunAsUser runs the whole pod as one user. Otherwise root lists the volume, and defaultUser tries to use it.
	RunAsUser *int64 `json:"runAsUser,omitempty"`
	// RunAsGroup is that user's group, if not its own number.
	RunAsGroup   *int64                          `json:"runAsGroup,omitempty"`
	GroupsPolicy corev1.SupplementalGroupsPolicy `json:"supplementalGroupsPolicy,omitempty"`
	HostUsers    *bool                           `json:"hostUsers,omitempty"`
	// InitContainer adds one that runs as root. It does the step's writing, which thus comes before the look.
	InitContainer bool `json:"initContainer,omitempty"`
	SecondNode    bool `json:"secondNode,omitempty"`
}

// mount holds the settings of one volume in a pod.
type mount struct {
	ClaimReadOnly bool `json:"claimReadOnly,omitempty"`
	ReadOnly      bool `json:"readOnly,omitempty"`
	// RecursiveReadOnly is the value Enabled, and needs ReadOnly.
	RecursiveReadOnly bool   `json:"recursiveReadOnly,omitempty"`
	SubPath           string `json:"subPath,omitempty"`
}

type interruption string

const (
	killKubelet interruption = "kill-kubelet"
	// pauseKubelet makes a walk last over 30 s on a machine of any speed.
	pauseKubelet interruption = "pause-kubelet"
)

type change string

const (
	updateContent  change = "update-content"
	restartKubelet change = "restart-kubelet"
)

// file is an entry to write. Its path, and a hard link's target, start at the volume's root.
type file struct {
	Kind ownership.Kind `json:"kind"`
	Path string         `json:"path"`
	UID  int64          `json:"uid"`
	GID  int64          `json:"gid"`
	// Mode is nil for a symlink.
	Mode *fileMode `json:"mode,omitempty"`
	// Target is where a symlink points, or the earlier file to which a regular file is a hard link.
	Target string `json:"target,omitempty"`
	// Outside makes a symlink's Target a path in outsideFiles.
	Outside bool `json:"outside,omitempty"`
}

func (f file) entry() ownership.Entry {
	return ownership.Entry{Kind: f.Kind, UID: f.UID, GID: f.GID, Mode: f.Mode.or(0o777)}
}

// outsideFiles are in a directory of the node that is no part of the volume.
var outsideFiles = []file{root(seedGroup, 0o700), regular("target", seedGroup, 0o600)}

const (
	defaultUser = 1001
	usualProbe  = "data"

	eventAlreadyMounted = "AlreadyMountedVolume"
	eventProgress       = "VolumePermissionChangeInProgress"
)

// withDefaults fills in what tables and files leave out, and what the steps need of the volume.
func withDefaults(table ...experiment) []experiment {
	for i := range table {
		e := &table[i]
		e.Volume.Shared = e.anyStep(func(s step) bool { return s.node() > 0 })
		if e.anyStep(func(s step) bool { return s.SetPolicy != "" }) {
			e.Volume.Driver.Private = e.ID
		}
		e.Volume = e.Volume.withDefaults()
	}
	return table
}

func (e *experiment) info() cases.Info {
	spec := e.Volume.spec()
	info := cases.Info{ID: name + "/" + e.ID, Summary: e.Summary, Claims: e.Claims, Images: spec.Images(), AnyDriver: spec.Driver.Backing == storage.BackingAny}
	for _, label := range []struct {
		name    string
		applies bool
	}{
		{cases.LabelClaims, len(e.Claims) > 0},
		{cases.LabelNFS, spec.MountsNFS()},
		{cases.LabelMultiNode, spec.Shared},
		{cases.LabelDisruptive, e.disruptive()},
		{cases.LabelSlow, e.anyStep(func(s step) bool { return s.Interrupt == pauseKubelet })},
		{"csi", e.Volume.plugin() == ownership.CSI},
		{cases.LabelClass, e.Vendor != nil},
		{"as-root", e.Vendor != nil && e.Vendor.AsRoot},
		{cases.LabelLife, len(e.operations()) > 0},
	} {
		if label.applies {
			info.Labels = append(info.Labels, label.name)
		}
	}
	return info
}

// on returns the case with the driver that this storage gives it, if it takes any.
func (e experiment) on(served *storage.Storage) *experiment {
	if e.Volume.Driver.Backing == storage.BackingAny {
		e.Volume.Driver.Backing, e.Steps = served.Settle(e.Volume.spec().Driver).Backing, slices.Clone(e.Steps)
		e.Steps[0].SmallFill = e.Volume.spec().MountsNFS()
	}
	return &e
}

func (e *experiment) anyStep(is func(step) bool) bool { return slices.ContainsFunc(e.Steps, is) }

func (e *experiment) disruptive() bool {
	return e.anyStep(func(s step) bool { return s.Interrupt != "" || s.Then == restartKubelet })
}

// needsRoot reports whether a pod of the case must run as root, to seed or as its subject.
func (e *experiment) needsRoot() bool {
	if e.Vendor != nil {
		return e.Vendor.AsRoot
	}
	return e.Volume.isStored() || e.anyStep(func(s step) bool { return s.Pod == nil || len(s.Write) > 0 || s.Pod.hasRoot() })
}

func (e *experiment) pointsOutside() bool {
	return e.anyStep(func(s step) bool { return slices.ContainsFunc(s.Write, func(f file) bool { return f.Outside }) })
}

// view is a volume as the pod of a step has it at one moment. Observation and prediction each make their own.
type view struct {
	facts.Volume
	step int
}

// newView names the look, and the file to read and append to in it, if a step has written that by then.
func (e *experiment) newView(at int, moment facts.Moment) view {
	v, probe, pods := view{step: at}, cmp.Or(e.Probe, usualProbe), 0
	for i, s := range e.Steps {
		if s.Pod != nil {
			pods++
		}
		if i == at {
			v.Look = facts.Look{Pod: pods, Moment: moment}
		}
		if done := i < at || i == at && (moment != "" || s.writesFirst()) || moment == facts.Afterwards; done && s.writes(path.Join(e.Steps[at].Mount.SubPath, probe)) {
			v.Probe = probe
		}
	}
	if pods == 1 {
		v.Look.Pod = 0
	}
	if e.Volume.plugin().HoldsContent() {
		v.Probe = cmp.Or(e.Probe, e.Volume.Items[0].Path)
	} else if e.Volume.isImage() {
		v.Probe = imageProbe
	}
	return v
}

func (s step) writes(path string) bool {
	return slices.ContainsFunc(s.Write, func(f file) bool { return f.Path == path })
}

// needsRoot reports whether the step does more than the user who seeds a vendor's volume could.
func (s step) needsRoot() bool {
	return s.Pod == nil || s.Pod.hasRoot() || slices.ContainsFunc(s.Write, func(f file) bool { return f.UID != seedUser })
}

// node is an index into a volume's nodes.
func (s step) node() int { return either(s.Pod != nil && s.Pod.SecondNode, 1, 0) }

func (p *pod) forRules() ownership.Pod {
	return ownership.Pod{
		FSGroup: p.FSGroup, ChangePolicy: p.ChangePolicy, RunAsUser: either(p.InitContainer && p.user() != 0, nil, p.RunAsUser), UserNamespace: p.inUserNamespace(),
	}
}

// user and group are those of the process that tries the volume.
func (p *pod) user() int64  { return ptr.Deref(p.RunAsUser, defaultUser) }
func (p *pod) group() int64 { return ptr.Deref(p.RunAsGroup, p.user()) }

func (p *pod) hasRoot() bool         { return p.user() == 0 || p.InitContainer }
func (p *pod) inUserNamespace() bool { return p != nil && !ptr.Deref(p.HostUsers, true) }
func (s step) writesFirst() bool     { return s.Pod != nil && s.Pod.InitContainer }

func (p *pod) String() string {
	switch {
	case p == nil:
		return "a pod without fsGroup, only to write"
	case p.FSGroup == nil:
		return "a pod without fsGroup"
	case p.ChangePolicy != "":
		return fmt.Sprintf("a pod with fsGroup %d and %s", *p.FSGroup, p.ChangePolicy)
	}
	return fmt.Sprintf("a pod with fsGroup %d", *p.FSGroup)
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
