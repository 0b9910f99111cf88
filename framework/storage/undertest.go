package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/sweep"
)

const refusalInterval = 2 * time.Second

// RefusedError is a provisioner's final no to a claim.
type RefusedError string

func (e RefusedError) Error() string { return "the provisioner refuses the claim: " + string(e) }

// finalRefusal is a failure that a retry cannot cure: CSI's codes for a bad request, what others say of an access mode,
// and what csi-provisioner says of a driver that cannot copy.
var finalRefusal = regexp.MustCompile(`(?i)code = (InvalidArgument|OutOfRange)|access ?mode|capability is not reported`)

// createUnderTest makes a volume of the Subject. A sweep removes it, so its scope is one that nothing closes.
func (s *Storage) createUnderTest(ctx context.Context, v *Volume) error {
	v.scope = newScope(s.cluster)
	subject := s.options.Subject
	if len(v.spec.AccessModes) == 0 {
		v.spec.AccessModes = subject.OrdinaryModes()
	}
	v.spec.Bytes = subject.capped(max(v.spec.Bytes, subject.bytes()))
	if !s.cluster.Live() {
		v.spec.Class = subject.Class
		return cmp.Or(v.placeOn(s.cluster.Nodes()), s.print(ctx, v))
	}
	f, err := s.Examine(ctx)
	if err != nil {
		return err
	}
	// Whether a second node is missing, or could never have the volume, shows only in its PV.
	v.Node = f.Nodes[0]
	defer func() {
		for _, node := range append([]cluster.Node{v.Node}, v.Nodes...) {
			s.usedNodes.Store(node.Name, true)
		}
	}()
	switch {
	case v.spec.Inline > 0:
		v.Source.CSI = subject.Inline[v.spec.Inline-1].DeepCopy()
		v.Source.CSI.Driver = cmp.Or(v.Source.CSI.Driver, f.Driver.Name)
	case v.spec.HandMade || f.class == nil:
		err = s.claimFromTemplate(ctx, v)
	default:
		err = s.provision(ctx, v, f)
	}
	if err != nil {
		return err
	}
	nodes, err := reaching(v.PV, f.Nodes, v.spec.Shared)
	return cmp.Or(err, v.placeOn(nodes))
}

// print writes a claim on the Subject's class into a script.
func (s *Storage) print(ctx context.Context, v *Volume) error {
	for _, node := range v.Nodes {
		recipe.ScriptOf(s.cluster).Node(node)
	}
	s.cluster.Step("Create the claim.")
	return s.claimOnClass(ctx, v)
}

// ErrNodeLocal is the answer to a case that needs a second node, if the driver binds each volume to one.
var ErrNodeLocal = errors.New("the driver's volumes are local to one node")

// reaching returns those of the nodes that can mount the PV, which is nil for a volume that comes with its pod.
func reaching(pv *corev1.PersistentVolume, nodes []cluster.Node, shared bool) ([]cluster.Node, error) {
	if pv == nil || pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return nodes, nil
	}
	affinity, err := nodeaffinity.NewNodeSelector(pv.Spec.NodeAffinity.Required)
	if err != nil {
		return nil, fmt.Errorf("read the node affinity of PV %s: %w", pv.Name, err)
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node cluster.Node) bool { return !affinity.Match(node.Object) })
	if !shared || len(nodes) != 1 {
		return nodes, nil
	}
	// Drivers name the node under keys of their own. A zone that happens to hold one node goes by another name.
	term, only := pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0], nodes[0]
	for _, wanted := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		if slices.Equal(wanted.Values, []string{only.Name}) || wanted.Key == corev1.LabelHostname && len(wanted.Values) == 1 {
			return nil, ErrNodeLocal
		}
	}
	return nodes, nil
}

func (s *Storage) provision(ctx context.Context, v *Volume, f *Findings) error {
	if s.options.Subject.Class == "" {
		create := func(ctx context.Context) error { return s.cluster.Create(ctx, f.class.DeepCopy()) }
		if err := s.native.volumes.once(ctx, "class "+f.class.Name, create); err != nil {
			return err
		}
	}
	if err := s.checkNoSpareVolume(ctx, f); err != nil {
		return err
	}
	claim := s.newClaim(v, f.class.Name)
	if waitsForPod(f.class) {
		// This is the scheduler's own signal to provision. Left to itself, it would first look for a PV that exists.
		claim.Annotations = map[string]string{volume.AnnSelectedNode: v.Node.Name}
	} else if f.zoned && v.spec.Ephemeral {
		return cluster.UnavailableError("the class binds at once, so an ephemeral volume may be made out of its pod's reach")
	}
	if err := v.claim(ctx, claim); err != nil || v.spec.Ephemeral {
		return err
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go wait.UntilWithContext(waiting, func(ctx context.Context) {
		// If the events cannot be read, the wait runs its course.
		events, _ := s.cluster.Events(ctx, claim)
		for _, event := range events {
			if event.Reason == "ProvisioningFailed" && finalRefusal.MatchString(event.Message) {
				stop(RefusedError(event.Message))
			}
		}
	}, refusalInterval)
	err := s.awaitPV(waiting, v, claim.Name)
	if refused, ok := errors.AsType[RefusedError](context.Cause(waiting)); ok {
		// Else its removal would first wait for it to be bound.
		return errors.Join(refused, s.cluster.Delete(ctx, claim))
	}
	return err
}

func (s *Storage) claimFromTemplate(ctx context.Context, v *Volume) error {
	if s.options.Subject.HandMade == nil {
		return errors.New("the driver under test has no template for a hand-made PV")
	}
	template := s.options.Subject.HandMade(v.name).Spec
	taken, err := findPVs(ctx, s.cluster, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == template.CSI.Driver && pv.Spec.CSI.VolumeHandle == template.CSI.VolumeHandle
	})
	if err != nil {
		return err
	}
	if len(taken) > 0 {
		return cluster.UnavailableError(fmt.Sprintf("the template's volume is that of PV %s, and podproof mounts no volume that exists already", taken[0].GetName()))
	}
	if len(template.AccessModes) > 0 && slices.Equal(v.spec.AccessModes, s.options.Subject.OrdinaryModes()) {
		v.spec.AccessModes = template.AccessModes
	}
	// Nothing else is taken from the template: an annotation or a reclaim policy could have the volume itself deleted.
	pv := &corev1.PersistentVolume{}
	pv.Spec.CSI, pv.Spec.MountOptions, pv.Spec.NodeAffinity = template.CSI, template.MountOptions, template.NodeAffinity
	return s.claimHandMade(ctx, v, pv)
}

// Sweep removes what the run made, but for what Keep has been given.
func (s *Storage) Sweep(progress func(string)) sweep.Run {
	run := sweep.Of(s.cluster)
	run.Kept, run.Progress = s.Kept(), progress
	return run
}

// Keep spares a failed case's pod and its claim, if the user asked for that and there is room. It says whether it did.
func (s *Storage) Keep(v *Volume, pod *corev1.Pod) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !v.spec.is(UnderTest) || !s.cluster.Live() || len(s.kept) >= s.findings.MaxKept {
		return false
	}
	s.kept = append(s.kept, []string{pod.Name, v.claimIn(pod)})
	return true
}

// Kept names the pods and claims that Keep has spared.
func (s *Storage) Kept() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.kept...)
}
