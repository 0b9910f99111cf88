package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// These rules are explain's own. The first three cover volumes on which the suite has no case.
var (
	ruleUnused      = rules.Rule{Name: "unused-volume"}
	ruleBlock       = rules.Rule{Name: "block-device"}
	ruleWindows     = rules.Rule{Name: "windows"}
	ruleMissing     = rules.Rule{Name: "missing-object"}
	ruleUnknownType = rules.Rule{Name: "unknown-volume-type"}
	ruleDiffer      = rules.Rule{Name: "volumes-differ"}
)

// outcome is a decision and its grounds.
type outcome struct {
	ownership.Decision
	why     string
	missing []string
	// causes are the deciding rule, and each that would leave the volume alone if those before it did not.
	causes []rules.Rule
}

func none(rule rules.Rule, why string) outcome {
	return outcome{Decision: ownership.Decision{Action: ownership.None, Rule: rule}, why: why}
}

func unknown(rule rules.Rule, why string, missing ...string) outcome {
	return outcome{Decision: ownership.Decision{Action: ownership.Unknown, Rule: rule}, why: strings.ToUpper(why[:1]) + why[1:] + ".", missing: missing}
}

// volumes decides on each of the subject's volumes, in their order.
func (e *explainer) volumes(s subject) []Volume {
	volumes := make([]Volume, len(s.Spec.Volumes))
	for i := range volumes {
		volumes[i] = e.volume(s, &s.Spec.Volumes[i], e.backingsOf(s.Workload, &s.Spec.Volumes[i])...)
	}
	return volumes
}

func (e *explainer) volume(s subject, spec *corev1.Volume, backings ...backing) Volume {
	v := Volume{Name: spec.Name, Source: backings[0].describe(), spec: spec, backings: backings}
	if more := len(backings) - 1; more > 0 {
		v.Source += fmt.Sprintf(" (and %d more)", more)
	}
	v.Evidence, v.walking = e.eventEvidence(s, &v)
	o := e.decideAll(s, &v)
	// The kubelet's own word outranks a gap in the objects, and what is assumed of a driver or a neighbour.
	assumed := o.Action == ownership.Unknown || o.Action == ownership.Delegated || o.Rule == ownership.LocalInUse && s.Kind == objects.Pod ||
		o.Action == ownership.None && e.shipsPolicy(backings[0].driver)
	if v.walking && assumed && s.settings.FSGroup != nil {
		o = outcome{Decision: ownership.Decision{Action: ownership.Walk, Rule: ownership.ProgressEvents}, why: "The kubelet reports a walk of this volume."}
		if s.settings.ChangePolicy == corev1.FSGroupChangeOnRootMismatch {
			o.Action = ownership.WalkUnlessRootMatches
		}
	}
	v.Action, v.Rule, v.Why, v.Missing, v.causes = o.Action, o.Rule, o.why, o.missing, o.causes
	if b := v.walkedByDriver(); b != nil {
		v.Why = describeDriverWalk(b)
	}
	if backings[0].volume.InheritsGroup {
		v.Why += " " + ownership.OptionInheritsGroup.Sentence
	}
	if s.settings.FSGroup != nil {
		v.Assumptions = append(slices.Clip(backings[0].assumptions), e.pluginAssumptions(&v)...)
	}
	if !v.walking {
		v.usual = lists.Map(e.onUsualClasses(backings[0]), func(b backing) Volume { return e.volume(s, spec, b) })
	}
	if v.Action == ownership.Unknown {
		v.Usually = lists.Map(v.usual, func(one Volume) Usual { return Usual{one.backings[0].maker.Name, one.Action, one.Rule} })
	}
	return v
}

func (e *explainer) pluginAssumptions(v *Volume) []string {
	b := &v.backings[0]
	byPolicy := strings.HasPrefix(v.Rule.Name, "csi-") && v.Action != ownership.Delegated
	switch {
	case v.Action == ownership.Delegated && !slices.Contains(e.MountGroup, b.driver):
		return []string{"The driver has VOLUME_MOUNT_GROUP, as its current releases do by default."}
	case v.Rule == ownership.LocalWalked && !v.walking:
		return []string{"No other pod on the node has it mounted at that moment. If one has, as in a rolling update, it is not walked."}
	case byPolicy && e.shipsPolicy(b.driver):
		return []string{fmt.Sprintf("The CSIDriver is not at hand, and is as %s %s ships it.", b.maker.Title, b.maker.Source.Version)}
	case byPolicy && !v.walking && !b.maker.Known():
		return []string{fmt.Sprintf("The driver lacks VOLUME_MOUNT_GROUP, which no object shows. If it has it, add --mount-group %s.", b.driver)}
	}
	return nil
}

// decideAll answers only if all that may stand behind the volume is treated alike.
func (e *explainer) decideAll(s subject, v *Volume) outcome {
	switch {
	case s.settings.FSGroup == nil:
		return none(ownership.NoFSGroup, ownership.NoFSGroup.Sentence)
	case s.windows:
		return none(ruleWindows, "A Windows kubelet ignores fsGroup.")
	case usedAsDevice(s.Spec, v.Name):
		return none(ruleBlock, "A raw block device has no files to walk.")
	case len(mountsOf(s.Spec, v.Name)) == 0:
		return none(ruleUnused, "No container has a volumeMount for it, so the kubelet does not set it up at all.")
	}
	outcomes := make([]outcome, len(v.backings))
	for i := range v.backings {
		if outcomes[i] = e.decide(s, &v.backings[i]); outcomes[i].Action == ownership.Unknown {
			return outcomes[i]
		}
	}
	if at := slices.IndexFunc(outcomes, func(o outcome) bool { return o.Action != outcomes[0].Action }); at >= 0 {
		return unknown(ruleDiffer, fmt.Sprintf("it is %s for %s, but %s for %s; explain one pod, once its claim is bound",
			outcomes[0].Action, v.backings[0].describe(), outcomes[at].Action, v.backings[at].describe()))
	}
	return outcomes[0]
}

// The values that stand for all, where the objects leave one open. An empty policy is the default.
var (
	anyPolicy  = []storagev1.FSGroupPolicy{"", storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy}
	anyFSType  = []string{"", "ext4"}
	anyKubelet = []*version.Version{version.MajorMinor(1, 28), version.MajorMinor(1, 999)}
)

// decide asks the rules with every value that is still open. If the action turns on one, that is what is missing.
func (e *explainer) decide(s subject, b *backing) outcome {
	switch {
	case b.missing != "" && b.volume.ReadOnly:
		return none(ownership.ReadOnlySource, ownership.ReadOnlySource.Sentence)
	case b.missing != "":
		return unknown(ruleMissing, b.because, b.missing)
	case b.volume.Plugin == ownership.Image:
		return none(ownership.ImageNotWalked, "An image volume is mounted read-only by the runtime, and never walked.")
	}
	volume, holder := b.volume, e.holderOf(s, b)
	volume.InUse, volume.MountGroup = holder != nil, e.hasMountGroup(b.driver)
	policies, fsTypes, kubelets := e.policiesOf(b.driver), []string{volume.FSType}, s.kubelets
	if b.fsTypeOpen {
		fsTypes = anyFSType
	}
	if len(kubelets) == 0 {
		kubelets = anyKubelet
	}
	try := func(policy, fsType, kubelet int) ownership.Decision {
		volume.Policy, volume.FSType = policies[policy], fsTypes[fsType]
		return ownership.Decide(kubelets[kubelet], s.settings, volume)
	}
	var byPolicy, byFSType, byKubelet bool
	for p := range policies {
		for f := range fsTypes {
			for k := range kubelets {
				action := try(p, f, k).Action
				byPolicy = byPolicy || action != try(0, f, k).Action
				byFSType = byFSType || action != try(p, 0, k).Action
				byKubelet = byKubelet || action != try(p, f, 0).Action
			}
		}
	}
	// An fsType that is yet to be chosen cannot be named as a cause.
	switch decision := try(0, len(fsTypes)-1, 0); {
	case byPolicy:
		lacking := e.absent(*b, objects.Driver, b.driver)
		return unknown(ruleMissing, lacking.because+", and its fsGroupPolicy decides", lacking.missing)
	case byFSType:
		return unknown(ruleMissing, fmt.Sprintf("under ReadWriteOnceWithFSType it is walked if its PV has an fsType, which class %s leaves to the provisioner",
			b.class), b.withoutPV("").missing)
	case byKubelet:
		newest := try(0, len(fsTypes)-1, len(kubelets)-1)
		return unknown(ruleMissing, newest.Rule.Sentence+" --kubelet-version says which applies", "the pod's Node")
	case decision.Action == ownership.Unknown && volume.Plugin == "":
		return unknown(ruleUnknownType, "the volume has no source that podproof knows, or its key is misspelt")
	case decision.Action == ownership.Unknown:
		return unknown(ruleUnknownType, fmt.Sprintf("there is no rule for %s volumes", volume.Plugin))
	default:
		o := outcome{Decision: decision, why: e.why(decision, b, holder), causes: []rules.Rule{decision.Rule}}
		if len(policies) == 1 {
			o.addCauses(kubelets[len(kubelets)-1], s.settings, volume)
		}
		return o
	}
}

// addCauses takes away one reason after another for which the volume is left alone, and names those that appear.
func (o *outcome) addCauses(kubelet *version.Version, pod ownership.Pod, volume ownership.Volume) {
	for {
		var remedy string
		switch ownership.Decide(kubelet, pod, volume).Rule {
		case ownership.LocalInUse:
			volume.InUse, remedy = false, "Ending that pod"
		case ownership.PolicyNone:
			volume.Policy, remedy = storagev1.FileFSGroupPolicy, "Another policy"
		case ownership.ReadOnlySource:
			volume.ReadOnly, remedy = false, "Dropping readOnly"
		case ownership.PolicyNoFSType:
			volume.FSType, remedy = "ext4", "Setting an fsType"
		default:
			return
		}
		if next := ownership.Decide(kubelet, pod, volume); next.Action == ownership.None {
			o.why += fmt.Sprintf(" %s would not help: %s", remedy, next.Rule.Sentence)
			o.causes = append(o.causes, next.Rule)
		}
	}
}

// why is the rule, and those of the facts at hand that it does not spell out.
func (e *explainer) why(decision ownership.Decision, b *backing, holder *corev1.Pod) string {
	sentences := []string{decision.Rule.Sentence}
	switch decision.Rule {
	case ownership.LocalInUse:
		sentences = append(sentences, fmt.Sprintf("Pod %s has it.", holder.Name))
	case ownership.PolicyRWO, ownership.PolicyRWOP, ownership.PolicyShared, ownership.PolicyNoFSType:
		if e.Drivers[b.driver] == nil && e.Whole(objects.Driver) && e.policies[b.driver] == "" {
			sentences = append(sentences, "The driver has no CSIDriver object, so that policy holds.")
		}
		if !b.volume.Inline && !b.fsTypeOpen {
			sentences = append(sentences, fmt.Sprintf("This one has %v and fsType %s.", b.volume.AccessModes, cmp.Or(b.volume.FSType, "unset")))
		}
	}
	if decision.Action == ownership.WalkUnlessRootMatches {
		sentences = append(sentences, ownership.RootMatches.Sentence)
	}
	return strings.Join(sentences, " ")
}
