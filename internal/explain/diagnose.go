package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/internal/explain/objects"
)

// A pod starts in stages: a node, its volumes (attach, mount, walk), the sandbox, and then for each container its image,
// its creation (with any relabelling) and its run. Evidence of a later stage rules out all earlier ones.

// podState is a pod under diagnosis, with its events.
type podState struct {
	*explainer
	pod    *corev1.Pod
	events history
}

func notFSGroup(cause Cause, detail string, evidence ...string) *Diagnosis {
	return &Diagnosis{Verdict: NotFSGroup, Cause: cause, Detail: detail, Evidence: slices.DeleteFunc(evidence, func(line string) bool { return line == "" })}
}

func waits(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending }
func runs(pod *corev1.Pod) bool  { return pod.Status.Phase == corev1.PodRunning }

// diagnose gives nil for a manifest, which has no status. Each stage gives nil if it shows nothing.
func (e *explainer) diagnose(pod *corev1.Pod) (d *Diagnosis) {
	p := podState{e, pod, e.Events(pod)}
	switch {
	case pod.Status.Phase == "":
		return nil
	case waits(pod):
		d = cmp.Or(p.placement(), p.crashes(), p.containers(), p.sandbox())
	default:
		d = cmp.Or(p.containers(), p.crashes(), p.afterwards())
	}
	if d == nil {
		d = p.volumeStage()
	}
	d.Pod = pod.Name
	if walk := p.events.lastOf(eventProgress); walk != nil && (d.Verdict == NotFSGroup || d.Verdict == NotStarted) {
		d.Detail += " Before that, a walk for fsGroup took over 30 s."
		d.Evidence = append(d.Evidence, e.quote(walk))
	}
	return d
}

func (p podState) condition(kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range p.pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func (p podState) placement() *Diagnosis {
	if p.pod.Spec.NodeName != "" {
		return p.nodeDown()
	}
	said := p.condition(corev1.PodScheduled).Message
	if event := p.events.lastOf("FailedScheduling"); said == "" && event != nil {
		said = p.quote(event)
	}
	// A claim that waits for its first consumer is unbound for as long as anything else keeps the pod from a node.
	if lower := strings.ToLower(said); said == "" || strings.Contains(lower, "persistentvolumeclaim") || strings.Contains(lower, "persistent volumes to bind") {
		if unbound := p.unboundClaim(); unbound != "" {
			return notFSGroup(CauseClaim, fmt.Sprintf("The pod has no node: %s.", unbound), said)
		}
	}
	return notFSGroup(CauseScheduling, "The pod has no node yet, so nothing is mounted.", said)
}

func (p podState) nodeDown() *Diagnosis {
	node := p.Nodes[p.pod.Spec.NodeName]
	if node == nil {
		return nil
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue {
			return notFSGroup(CauseNode, fmt.Sprintf("Node %s is not ready.", node.Name), condition.Message)
		}
	}
	return nil
}

func (p podState) unboundClaim() string {
	w := objects.OfPod(p.pod)
	for i := range w.Spec.Volumes {
		keys, _ := p.ClaimsOf(w, &w.Spec.Volumes[i])
		for _, key := range keys {
			switch claim := p.Claims[key]; {
			case claim == nil && p.Whole(objects.Claim):
				return "claim " + key.Name + " does not exist"
			case claim != nil && claim.Status.Phase != "" && claim.Status.Phase != corev1.ClaimBound:
				return "claim " + key.Name + " is not bound"
			}
		}
	}
	return ""
}

var imageReasons = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable"}

// containers looks for a container that the kubelet has got to.
func (p podState) containers() *Diagnosis {
	for i, status := range slices.Concat(p.pod.Status.InitContainerStatuses, p.pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{})
		said := strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		switch {
		case slices.Contains(imageReasons, waiting.Reason):
			return notFSGroup(CauseImage, fmt.Sprintf("The image pull of container %s fails.", status.Name), said)
		case strings.HasPrefix(waiting.Reason, "CreateContainer"), waiting.Reason == "RunContainerError":
			detail := fmt.Sprintf("The volumes are ready, but container %s cannot be created.", status.Name)
			return cmp.Or(p.relabelling(waiting.Message), notFSGroup(CauseContainer, detail, said))
		case i < len(p.pod.Status.InitContainerStatuses) && waits(p.pod):
			if d := p.initContainer(&status, said); d != nil {
				return d
			}
		}
	}
	return nil
}

func (p podState) initSpec(name string) *corev1.Container {
	for _, container := range p.pod.Spec.InitContainers {
		if container.Name == name {
			return &container
		}
	}
	return &corev1.Container{}
}

func (p podState) initContainer(status *corev1.ContainerStatus, said string) *Diagnosis {
	container, state := p.initSpec(status.Name), "is still running"
	switch ended := status.State.Terminated; {
	case status.State.Running != nil:
		// A sidecar that is up holds nothing back.
		if container.RestartPolicy != nil && status.Started != nil && *status.Started {
			return nil
		}
		if started := status.State.Running.StartedAt; p.Live() && !started.IsZero() {
			state = "has run for " + p.since(started.Time)
		}
	case ended != nil && ended.ExitCode != 0, strings.HasPrefix(said, "CrashLoopBackOff"):
		state = "fails"
	default:
		return nil
	}
	if command := ownWalk(container); command != "" {
		return notFSGroup(CauseChown, fmt.Sprintf("The volumes are ready. Init container %s, which runs %s over a tree, %s.", status.Name, command, state), said)
	}
	return notFSGroup(CauseInitContainer, fmt.Sprintf("The volumes are ready. Init container %s %s.", status.Name, state), said)
}

var (
	relabels         = regexp.MustCompile(`container volume configuration|relabel`)
	creationTimesOut = regexp.MustCompile(`context deadline exceeded|is reserved`)
)

// relabelling knows CRI-O's name for the stage in which it labels volumes. A bare timeout counts only in a labelled pod.
func (p podState) relabelling(message string) *Diagnosis {
	messages := []string{message}
	for _, event := range slices.Backward(p.events) {
		if event.Reason == eventFailed {
			messages = append(messages, event.Message)
		}
	}
	const advice = " See seLinuxChangePolicy, and seLinuxMount on the CSIDriver."
	if at := slices.IndexFunc(messages, relabels.MatchString); at >= 0 {
		return notFSGroup(CauseRelabel, "The volumes are mounted, and the runtime is held up in SELinux relabelling."+advice, messages[at])
	}
	if at := slices.IndexFunc(messages, creationTimesOut.MatchString); at >= 0 && labelsFiles(&p.pod.Spec) {
		return notFSGroup(CauseRelabel, "The volumes are mounted, and creating the container times out. In a pod with seLinuxOptions that points to SELinux relabelling."+advice, messages[at])
	}
	return nil
}

// sandbox looks for signs that the kubelet is past the volumes, though no container says so.
func (p podState) sandbox() *Diagnosis {
	event := p.events.lastOf(eventFailedSandbox, eventPulling, eventPulled, eventFailed, "Created", "Started", "AddedInterface")
	// After a node's restart the volumes are set up again.
	if again := p.events.lastOf(eventProgress); event != nil && again != nil && objects.LastSeen(again).After(objects.LastSeen(event)) {
		return nil
	}
	switch {
	case event == nil && p.condition(corev1.PodReadyToStartContainers).Status != corev1.ConditionTrue:
		return nil
	case event == nil:
		return notFSGroup(CauseContainer, "The volumes and the sandbox are ready; an image pull or the runtime holds the containers up.")
	case event.Reason == eventFailedSandbox:
		return notFSGroup(CauseSandbox, "The volumes are ready, but the pod's sandbox or network cannot be made.", p.quote(event))
	case event.Reason == eventPulling:
		return notFSGroup(CauseImage, "The volumes are ready, and an image pull is under way.", p.quote(event))
	case event.Reason == eventFailed && strings.Contains(strings.ToLower(event.Message), "pull"):
		return notFSGroup(CauseImage, "The volumes are ready, but an image pull fails.", p.quote(event))
	}
	detail := "The volumes are ready, and the runtime is creating the containers."
	if labelsFiles(&p.pod.Spec) {
		detail += " If that takes long in a pod with seLinuxOptions, suspect SELinux relabelling."
	}
	return cmp.Or(p.relabelling(""), notFSGroup(CauseContainer, detail, p.quote(event)))
}

// slowChown is the time from which a finished chown is worth a word.
const slowChown = 10 * time.Second

// afterwards says what held up a pod that has started, while its events last.
func (p podState) afterwards() *Diagnosis {
	if event := p.events.lastOf(eventProgress); event != nil {
		return &Diagnosis{Verdict: FSGroup, Cause: CauseWalk, Detail: "The pod has started. A walk of over 30 s was reported for it.", Evidence: []string{p.quote(event)}}
	}
	for _, status := range p.pod.Status.InitContainerStatuses {
		ended, command := status.State.Terminated, ownWalk(p.initSpec(status.Name))
		if ended == nil || command == "" || ended.StartedAt.IsZero() {
			continue
		}
		if took := ended.FinishedAt.Sub(ended.StartedAt.Time); took >= slowChown {
			return notFSGroup(CauseChown, fmt.Sprintf("The pod has started. Init container %s, which runs %s over a tree, took %s.", status.Name, command, span(took.Seconds())))
		}
	}
	return &Diagnosis{Verdict: Started, Detail: fmt.Sprintf("It is %s, and waits for no volume.", p.pod.Status.Phase)}
}
