package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// kubectl gives a command for the cluster that was read. Every printed command comes from here.
func (e *explainer) kubectl(words ...string) string {
	return shellescape.QuoteCommand(slices.Concat([]string{"kubectl"}, e.ClusterFlags, words))
}

// editPods completes a change of the pod's spec with where to make it, and what that does to the pods. It uses up the patch.
func (e *explainer) editPods(w *objects.Workload, change finding.Change) finding.Change {
	top, patch := w.Top(), change.Patch
	change.Patch = ""
	switch owner := metav1.GetControllerOfNoCopy(top.Object); {
	case owner != nil && owner.Kind == string(objects.Node):
		change.What += fmt.Sprintf(" It is a static pod, so edit its manifest on node %s.", owner.Name)
	case owner != nil:
		change.What += fmt.Sprintf(" Make the change through %s %s, which owns %s: an edit of the %s itself would not last.",
			owner.Kind, owner.Name, top.Target(), top.Kind.Word())
	case top.Custom:
		change.What += fmt.Sprintf(" Make the change in the pod template of %s.", top.Target())
	case top.Kind == objects.Pod || top.Kind == objects.Job:
		change.What += fmt.Sprintf(" That takes a new %s.", top.Kind.Word())
		change.Risk += e.claimsLostWith(top)
	default:
		if patch != "" {
			change.Command = e.patch(top, patch)
		}
		if manager := managerOf(top.Object); manager != "" {
			change.Risk += fmt.Sprintf(" %s manages %s and may undo an edit, so make the change there too.", manager, top.Target())
		}
		change.Risk += " " + e.rollout(top)
	}
	if slices.ContainsFunc(w.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil || v.Ephemeral != nil }) {
		change.Risk += " A pod that is replaced loses what its emptyDir and ephemeral volumes hold."
	}
	return change
}

func (e *explainer) patch(w *objects.Workload, patch string) string {
	for _, key := range slices.Backward(w.SpecPath) {
		patch = fmt.Sprintf(`{%q:%s}`, key, patch)
	}
	if w.Namespace == "" {
		return e.kubectl("patch", w.Target().String(), "-p", patch)
	}
	return e.kubectl("patch", w.Target().String(), "-n", w.Namespace, "-p", patch)
}

// managerOf names what applies the object without being its controller, as far as its metadata shows.
func managerOf(object metav1.Object) string {
	switch owners, labels := object.GetOwnerReferences(), object.GetLabels(); {
	case len(owners) > 0:
		return owners[0].Kind + " " + owners[0].Name
	case cmp.Or(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], labels["argocd.argoproj.io/instance"]) != "":
		return "Argo CD"
	case cmp.Or(labels["kustomize.toolkit.fluxcd.io/name"], labels["helm.toolkit.fluxcd.io/name"]) != "":
		return "Flux"
	default:
		return labels["app.kubernetes.io/managed-by"]
	}
}

// claimsLostWith warns of claims that the garbage collector deletes together with the workload.
func (e *explainer) claimsLostWith(w *objects.Workload) (sentences string) {
	for _, key := range e.mountedClaims(w, w.Spec.Volumes...) {
		if claim := e.Claims[key]; claim != nil && slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.Kind == string(w.Kind) && owner.Name == w.Name
		}) {
			sentences += fmt.Sprintf(" First take the ownerReference off claim %s, or it is deleted with the old %s, and its data may be too.", key.Name, w.Kind.Word())
		}
	}
	return sentences
}

// rollout says what an edit of the template does to the pods.
func (e *explainer) rollout(w *objects.Workload) string {
	const replaces = "The edit replaces the pods."
	switch o := w.Object.(type) {
	case *batchv1.CronJob:
		return "The edit holds from the next job."
	case *appsv1.Deployment:
		if o.Spec.Paused {
			return "The deployment is paused, so the edit replaces no pod until you resume it."
		}
		if volume, mode := e.exclusiveVolume(w); volume != "" && overlaps(&o.Spec) {
			return replaces + fmt.Sprintf(" The rolling update can stall: the claim of volume %s is %s, and an old pod holds it until a new one is ready. "+
				"Set the strategy to Recreate first, and expect a short outage.", volume, mode)
		}
		return replaces
	case *appsv1.StatefulSet:
		switch strategy := o.Spec.UpdateStrategy; {
		case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		case strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0:
			return "The edit replaces only the pods from the update's partition up, and reaches the rest when you lower it."
		case o.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return !isReady(pod) }):
			return replaces + " The update waits for each pod that is not ready, so delete one that never will be."
		default:
			return replaces
		}
	case *appsv1.DaemonSet:
		if o.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
			return replaces
		}
	}
	return fmt.Sprintf("This %s does not replace its pods after an edit: they must be deleted, one by one.", w.Kind.Word())
}

// overlaps reports whether a rollout keeps an old pod until a new one is ready.
func overlaps(spec *appsv1.DeploymentSpec) bool {
	rolling, replicas := ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), int(ptr.Deref(spec.Replicas, 1))
	pods := func(limit *intstr.IntOrString, roundUp bool) int {
		// The API server refuses a limit that is no number and no percentage.
		n, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(limit, new(intstr.FromString("25%"))), replicas, roundUp)
		return n
	}
	unavailable := pods(rolling.MaxUnavailable, false)
	if pods(rolling.MaxSurge, true) == 0 {
		unavailable = max(unavailable, 1)
	}
	return spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType && unavailable < replicas
}

// exclusiveVolume finds a volume whose claim a second pod may have to wait for.
func (e *explainer) exclusiveVolume(w *objects.Workload) (string, corev1.PersistentVolumeAccessMode) {
	for i, volume := range w.Spec.Volumes {
		b := e.backingsOf(w, &w.Spec.Volumes[i])[0]
		if b.claim == nil || b.ephemeral {
			continue
		}
		modes := b.claim.Spec.AccessModes
		if b.pv != nil {
			modes = b.pv.Spec.AccessModes
		}
		// Only an attach holds a ReadWriteOnce volume to one node.
		driver := e.Drivers[b.driver]
		attached := !slices.Contains([]ownership.Plugin{ownership.Local, ownership.HostPath, ownership.NFS}, b.volume.Plugin) &&
			(driver == nil || ptr.Deref(driver.Spec.AttachRequired, true))
		if len(modes) == 1 && (modes[0] == corev1.ReadWriteOncePod || modes[0] == corev1.ReadWriteOnce && attached) {
			return volume.Name, modes[0]
		}
	}
	return "", ""
}

// changeAttribute completes a change of a CSI volume's attributes with the steps that keep its data.
// Neither a class's parameters nor a PV's attributes can be edited.
func (e *explainer) changeAttribute(s subject, v *Volume, applies func(*backing) bool, change finding.Change) finding.Change {
	if v.backings[0].volume.Inline {
		return e.editPods(s.Workload, change)
	}
	const newClass = "For volumes made from now on, delete the class and make it again with the change in its parameters. That touches no volume."
	var pvs []string
	for i := range v.backings {
		if b := &v.backings[i]; b.pv != nil && !b.ephemeral && applies(b) && !slices.Contains(pvs, "pv/"+b.pv.Name) {
			pvs = append(pvs, "pv/"+b.pv.Name)
		}
	}
	if pvs == nil {
		change.What += " " + newClass
		change.Risk += " Do not delete a claim to get the change: that can destroy its data. Given its PV, explain prints steps that keep it."
		return change
	}
	change.What += " A PV's attributes cannot be edited, so the PV must be made again. First set the existing PV to Retain: " +
		"under the reclaim policy Delete, deleting its claim destroys the data."
	change.Command = e.kubectl(slices.Concat([]string{"patch"}, pvs, []string{"-p", `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`})...)
	stop := "Stop the pods that use the claim, and pause whatever would make them or the claim again."
	if set, ok := s.Top().Object.(*appsv1.StatefulSet); ok && set.Spec.PersistentVolumeClaimRetentionPolicy != nil &&
		set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		stop = "Set whenScaled to Retain in the StatefulSet's persistentVolumeClaimRetentionPolicy, or scaling down deletes all its claims. " + stop
	}
	change.Then = []string{
		fmt.Sprintf("Go on only when %s shows Retain. Save its YAML and its claim's.", strings.Join(pvs, " and ")),
		stop,
		"Delete the claim, and then the PV.",
		"Create the saved PV with the changed attribute, the same volumeHandle, Retain, and no claimRef. " +
			"Create the saved claim with its volumeName and without its pv.kubernetes.io annotations. Then start the pods.",
		newClass,
	}
	change.Risk += " The workload is down meanwhile, and any PV that is not set to Retain first can lose its data."
	return change
}
