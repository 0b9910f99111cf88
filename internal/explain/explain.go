// Package explain says from Kubernetes objects what will go wrong with a workload's volumes and name lookups, and what
// holds a pod up. It uses the suite's rules, and reads nothing itself.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// Options say what is asked, and what the user knows and the objects do not show.
type Options struct {
	// Namespace and Targets choose the workloads. Without them it is all that no other owns.
	Namespace string
	Targets   []objects.Target
	// ExposedOnly leaves out of Pods the workloads none of whose lasting volumes can be walked.
	ExposedOnly bool
	// Upgrade, if set, asks what would change.
	Upgrade Upgrade
	// Kubelet, if set, stands for the version of every node.
	Kubelet *version.Version
	// MountGroup names further CSI drivers that have the node capability VOLUME_MOUNT_GROUP.
	MountGroup []string
	// Class, if set, stands for each StorageClass that is not at hand.
	Class *storagev1.StorageClass
	// ClusterFlags choose the cluster that was read, and go into every printed command.
	ClusterFlags []string
}

// explainer answers for the workloads of one set.
type explainer struct {
	*objects.Set
	Options
	neighbours
	unboundPVs []*corev1.PersistentVolume
	// allKubelets has one version for each minor that the nodes run.
	allKubelets []*version.Version
	// source is empty unless the set is one of several.
	source string
	// policies outrank the CSIDrivers.
	policies map[string]storagev1.FSGroupPolicy
}

func newExplainer(set *objects.Set, options Options) *explainer {
	e := &explainer{Set: set, Options: options, unboundPVs: unboundPVs(set)}
	e.findNeighbours()
	for name := range set.Nodes {
		e.allKubelets = withMinor(e.allKubelets, e.kubeletOf(name))
	}
	return e
}

// Explain gives one answer for the sets. Its only error is a target that none of them has.
func Explain(sets []*objects.Set, options Options) (Answer, error) {
	selected, err := objects.Select(sets, options.Namespace, options.Targets)
	if err != nil {
		return Answer{}, err
	}
	a := Answer{Pods: []Pod{}, options: options}
	var upgrade comparison
	for i, set := range sets {
		e := newExplainer(set, options)
		if len(sets) > 1 {
			e.source = set.Source
		}
		a.note(slices.Concat(set.Notes, set.Unmetered)...)
		a.Incomplete = a.Incomplete || len(set.Notes) > 0
		for _, kubelet := range withMinor(withMinor(e.allKubelets, options.Kubelet), options.Upgrade.Kubelet) {
			a.note(ownership.VersionNote(kubelet))
		}
		for _, w := range selected[i] {
			pod := e.explain(w)
			if options.Upgrade.asked() {
				pod.findings = upgrade.add(pod, e.upgraded().explain(w))
			}
			a.add(pod, w)
		}
	}
	if options.Upgrade.asked() {
		a.Differences = append([]Difference{}, upgrade.differences...)
		a.note(upgrade.doubts(options.Upgrade)...)
	}
	a.Findings = finding.Sorted(a.Findings)
	return a, nil
}

func (a *Answer) note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(a.Notes, note) {
			a.Notes = append(a.Notes, note)
		}
	}
}

func (a *Answer) add(pod Pod, w *objects.Workload) {
	pod.findings = a.silence(pod, w)
	a.Findings, a.all = append(a.Findings, pod.findings...), append(a.all, pod)
	for _, v := range pod.Volumes {
		if v.usual != nil && slices.ContainsFunc(pod.findings, func(f finding.Finding) bool { return f.Volume == v.Name }) {
			a.note("some claims were judged by the usual classes; for a sure answer add your StorageClass with -f, or name it with --provisioner")
		}
	}
	if a.options.ExposedOnly {
		a.Warnings = append(a.Warnings, pod.beyondRows()...)
		if pod.stray != nil {
			pod = *pod.stray
		}
	}
	if !a.options.ExposedOnly || pod.exposed() {
		a.Pods = append(a.Pods, pod)
	}
}

// beyondRows gives what needs attention and has no row among the exposed volumes.
func (p *Pod) beyondRows() []string {
	warnings := slices.Clone(p.Warnings)
	for _, d := range p.Diagnoses {
		if d.Cause == CauseDenied || d.Verdict == CannotTell && !p.exposed() {
			warnings = append(warnings, fmt.Sprintf("pod %s: %s. %s", d.Pod, d.words(), d.Detail))
			break
		}
	}
	for _, v := range p.Volumes {
		for _, warning := range v.Warnings {
			if !v.exposed() {
				warnings = append(warnings, fmt.Sprintf("volume %s: %s", v.Name, warning))
			}
		}
	}
	for i := range warnings {
		warnings[i] = p.title() + ": " + warnings[i]
	}
	return warnings
}

func (e *explainer) explain(w *objects.Workload) Pod {
	s, warning := e.subjectOf(w)
	pod := Pod{
		Name: w.Name, Namespace: w.Namespace, Kind: w.Kind, FSGroup: s.settings.FSGroup, ChangePolicy: s.settings.ChangePolicy,
		Volumes: e.volumes(s), source: e.source,
	}
	if warning != "" {
		pod.Warnings = append(pod.Warnings, warning)
	}
	pod.Warnings = append(pod.Warnings, podWarnings(s, pod.Volumes)...)
	for i := range pod.Volumes {
		v := &pod.Volumes[i]
		v.Modes, v.Evidence = modesOf(s, v), append(v.Evidence, e.meterEvidence(s, v)...)
		v.Warnings = e.sharingWarnings(s, v)
		v.shared = len(v.Warnings) > 0
		v.Warnings, v.Changes = append(v.Warnings, e.volumeWarnings(s, v)...), e.changesFor(s, v)
		for _, f := range decimalModes(v) {
			v.Warnings = append(v.Warnings, f.Message+" "+f.Fix.What)
		}
	}
	for _, live := range w.Pods {
		if d := e.diagnose(live); d != nil && (d.Verdict != Started || w.Kind == objects.Pod) {
			pod.Diagnoses = append(pod.Diagnoses, *d)
		}
	}
	// What fsGroup does is the question, so it comes first.
	slices.SortStableFunc(pod.Diagnoses, func(a, b Diagnosis) int {
		order := []Verdict{FSGroup, CannotTell, NotStarted, NotFSGroup, Started}
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
	e.redact(&pod)
	pod.findings, pod.proviso = e.check(s, &pod), e.proviso(s, pod.Volumes)
	if w.Kind == objects.Pod || pod.exposed() {
		return pod
	}
	if stray := e.exposedPod(w); stray != nil {
		pod.stray = new(e.explain(stray))
		for _, f := range pod.stray.findings {
			if f.Check == finding.SlowWalk {
				pod.findings = append(pod.findings, f)
			}
		}
		if warning == "" {
			pod.Warnings = append(pod.Warnings, fmt.Sprintf("Pod %[1]s differs from the template, and may be walked; explain pod/%[1]s says why.", stray.Name))
		}
	}
	return pod
}

func (p *Pod) exposed() bool {
	return slices.ContainsFunc(p.Volumes, Volume.exposed) ||
		slices.ContainsFunc(p.Diagnoses, func(d Diagnosis) bool { return d.Verdict == FSGroup })
}

// exposed reports whether the volume may cost a long walk, or be taken over by another group.
func (v Volume) exposed() bool {
	return v.mayTakeLong() || v.Action == ownership.Delegated && v.shared
}

// mayTakeLong leaves out the volumes that the kubelet makes itself, which hold a few files.
func (v Volume) mayTakeLong() bool {
	return v.Action == ownership.Unknown || v.walks() && !v.backings[0].madeByKubelet() || v.walkedByDriver() != nil
}

func (v Volume) walks() bool {
	return v.Action == ownership.Walk || v.Action == ownership.WalkUnlessRootMatches
}

// lasts reports whether the volume holds data that outlives the pod. An inline volume of a driver that is not known
// most often holds secrets or a socket, and an inline hostPath the node's own files.
func (v Volume) lasts() bool {
	b := &v.backings[0]
	return !b.madeByKubelet() && !b.startsEmpty && v.spec.Image == nil && v.spec.HostPath == nil && (v.spec.CSI == nil || b.maker.Known())
}
