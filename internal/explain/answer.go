package explain

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// Answer is all that explain has to say. Its JSON form is the command's.
type Answer struct {
	// Findings come worst first. Before an upgrade they are only those that it would bring.
	Findings []finding.Finding `json:"findings"`
	Silenced []Silenced        `json:"silenced,omitempty"`
	// Differences is nil unless an upgrade was asked about.
	Differences []Difference `json:"differences,omitzero"`
	Pods        []Pod        `json:"pods"`
	Estimates   []Estimate   `json:"estimates,omitempty"`
	// Warnings are filled with ExposedOnly, from all workloads, so that one which is left out loses none.
	Warnings []string `json:"warnings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Incomplete is true if something was not read. Notes say what.
	Incomplete bool `json:"incomplete,omitempty"`

	options Options
	// all has the workloads that ExposedOnly leaves out too.
	all []Pod
}

// Pod is one pod, or the template of one workload.
type Pod struct {
	Name         string                        `json:"name"`
	Namespace    string                        `json:"namespace,omitempty"`
	Kind         objects.Kind                  `json:"kind"`
	FSGroup      *int64                        `json:"fsGroup,omitempty"`
	ChangePolicy corev1.PodFSGroupChangePolicy `json:"fsGroupChangePolicy,omitempty"`
	// Diagnoses are of the pods that have not started, or were slow to.
	Diagnoses []Diagnosis `json:"diagnoses,omitempty"`
	Volumes   []Volume    `json:"volumes"`
	Warnings  []string    `json:"warnings,omitempty"`

	findings []finding.Finding
	// proviso is what the absence of findings rests on.
	proviso string
	// source is the chart or kustomization that it comes from.
	source string
	// stray is one of the workload's pods that is exposed, though its template is not.
	stray *Pod
}

// Volume says what the kubelet does about one volume's ownership.
type Volume struct {
	Name   string           `json:"name"`
	Action ownership.Action `json:"action"`
	Rule   rules.Rule       `json:"rule"`
	// Source says in words what stands behind the volume.
	Source string `json:"source"`
	Why    string `json:"why"`
	// Missing names what would turn an unknown action into a known one.
	Missing []string `json:"missing,omitempty"`
	// Usually is what the usual classes would do, if the action is unknown for want of the class.
	Usually  []Usual  `json:"usually,omitempty"`
	Modes    *Modes   `json:"modes,omitempty"`
	Evidence []string `json:"evidence,omitempty"`
	// Changes would avoid the walk. The smallest comes first.
	Changes  []finding.Change `json:"changes,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	// Assumptions are what the answer rests on and no object shows.
	Assumptions []string `json:"assumptions,omitempty"`

	spec *corev1.Volume
	// backings are all that may stand behind the volume. There is at least one.
	backings []backing
	// usual is the volume on each of the usual classes, if its own is not at hand.
	usual []Volume
	// causes are all the rules by which it is left alone.
	causes []rules.Rule
	// walking is true if the kubelet has reported a walk of it.
	walking bool
	// shared is true if a workload with another fsGroup mounts the claim.
	shared bool
}

// Usual is what becomes of a volume under one of the most common provisioners.
type Usual struct {
	Provisioner string           `json:"provisioner"`
	Action      ownership.Action `json:"action"`
	Rule        rules.Rule       `json:"rule"`
}

// Modes is what a volume's entries end up with.
type Modes struct {
	// Group, FilesGain and DirectoriesGain describe the walk of a volume whose content is not known.
	Group           *int64         `json:"group,omitempty"`
	FilesGain       ownership.Mode `json:"filesGain,omitempty"`
	DirectoriesGain ownership.Mode `json:"directoriesGain,omitempty"`
	// Entries give "uid:gid mode" for a volume that the kubelet makes: "." is its root, and "*" any key.
	Entries map[string]string `json:"entries,omitempty"`
}

// Verdict says whether fsGroup holds a pod up.
type Verdict string

// The verdicts.
const (
	FSGroup    Verdict = "fsgroup"
	NotFSGroup Verdict = "not-fsgroup"
	CannotTell Verdict = "cannot-tell"
	// NotStarted is for a pod that waits for nothing, and yet does not run.
	NotStarted Verdict = "not-started"
	// Started is for a pod that was asked about by name and shows no delay.
	Started Verdict = "started"
)

// Cause is what holds a pod up.
type Cause string

// The causes.
const (
	CauseWalk          Cause = "walk"
	CauseWalkFails     Cause = "walk-fails"
	CauseDriverWalk    Cause = "driver-walk"
	CauseScheduling    Cause = "scheduling"
	CauseClaim         Cause = "unbound-claim"
	CauseNode          Cause = "node"
	CauseAttach        Cause = "attach"
	CauseMount         Cause = "mount"
	CauseSandbox       Cause = "sandbox"
	CauseImage         Cause = "image-pull"
	CauseRelabel       Cause = "selinux-relabel"
	CauseChown         Cause = "chown-init-container"
	CauseInitContainer Cause = "init-container"
	CauseContainer     Cause = "container"
	CauseCrash         Cause = "crash"
	CauseDenied        Cause = "permission-denied"
	CauseRejected      Cause = "rejected"
)

// Diagnosis says why one pod is, or was, slow to start.
type Diagnosis struct {
	Pod     string  `json:"pod"`
	Verdict Verdict `json:"verdict"`
	Cause   Cause   `json:"cause,omitempty"`
	Detail  string  `json:"detail"`
	// Evidence quotes the cluster.
	Evidence []string `json:"evidence,omitempty"`

	// denied is set for CauseDenied.
	denied denial
}
