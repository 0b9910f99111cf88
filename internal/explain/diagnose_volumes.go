package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

const (
	// currentFor is how long an event stands for something that goes on. A failed mount is retried every two minutes
	// and a walk reports every minute, but a kubelet that has sent many events about a pod sends one in five minutes.
	currentFor = 7 * time.Minute
	// firstReport is when a walk gives its first event.
	firstReport = 30 * time.Second
)

// volumeStage is for a pod on a node that shows no sign of being past its volumes.
func (p podState) volumeStage() *Diagnosis {
	s, _ := p.subjectOf(objects.OfPod(p.pod))
	volumes := p.volumes(s)
	if unbound := p.unboundClaim(); unbound != "" {
		return notFSGroup(CauseClaim, fmt.Sprintf("The kubelet cannot mount yet: %s.", unbound))
	}
	return cmp.Or(p.walk(volumes), p.driverWalk(volumes), p.attach(volumes), p.mount(volumes), p.queue(volumes), p.silence(volumes))
}

// current is the pod's last event of a kind, unless it is too old to describe the present.
func (p podState) current(passes func(*corev1.Event) bool) *corev1.Event {
	event := p.events.last(passes)
	if event == nil {
		return nil
	}
	now := cmp.Or(p.Now, objects.LastSeen(p.events[len(p.events)-1]))
	if seen := objects.LastSeen(event); !seen.IsZero() && now.Sub(seen) > currentFor {
		return nil
	}
	return event
}

// volumeIn names the volume that an event is about.
func volumeIn(event *corev1.Event, volumes []Volume) string {
	if at := slices.IndexFunc(volumes, func(v Volume) bool { return v.isIn(event) }); at >= 0 {
		return "volume " + volumes[at].Name
	}
	return "a volume"
}

func (p podState) walk(volumes []Volume) *Diagnosis {
	event := p.current(showsWalk)
	if event == nil {
		return nil
	}
	d := &Diagnosis{Verdict: FSGroup, Cause: CauseWalk, Evidence: []string{p.quote(event)}}
	if event.Reason == eventFailedMount {
		d.Cause = CauseWalkFails
		d.Detail = fmt.Sprintf("The walk of %s breaks off, and starts over at each retry. Usual causes: root_squash with a directory "+
			"that others may not read, or files that vanish meanwhile.", volumeIn(event, volumes))
		return d
	}
	d.Detail = "The kubelet is walking " + volumeIn(event, volumes)
	if p.Live() && !p.placedAt().IsZero() {
		d.Detail += ", " + p.since(p.placedAt()) + " after the pod got its node"
	}
	d.Detail += ". Let it finish: the root is changed last, so a new pod would start over."
	return p.besides(d, volumes)
}

// besides adds what holds the pod up as well as a walk.
func (p podState) besides(d *Diagnosis, volumes []Volume) *Diagnosis {
	if other := cmp.Or(p.attach(volumes), p.mount(volumes)); other != nil {
		d.Detail += " Besides: " + other.Detail
		d.Evidence = append(d.Evidence, other.Evidence...)
	}
	return d
}

// placedAt is when the pod got its node.
func (p podState) placedAt() time.Time {
	return cmp.Or(p.condition(corev1.PodScheduled).LastTransitionTime.Time, p.pod.CreationTimestamp.Time)
}

func (p podState) attach(volumes []Volume) *Diagnosis {
	event := p.current(func(event *corev1.Event) bool {
		return event.Reason == eventFailedAttach || event.Reason == eventFailedMount && strings.Contains(event.Message, "WaitForAttach")
	})
	if event != nil && !p.attachedSince(event) {
		return notFSGroup(CauseAttach, fmt.Sprintf("The attach of %s to the node fails.", volumeIn(event, volumes)), p.quote(event))
	}
	node := p.Nodes[p.pod.Spec.NodeName]
	// A file may hold a node without its status, or from another time.
	if node == nil || !p.Live() {
		return nil
	}
	for _, v := range volumes {
		if name := p.attachmentOf(&v); name != "" && !slices.ContainsFunc(node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool { return string(a.Name) == name }) {
			return notFSGroup(CauseAttach, fmt.Sprintf("Volume %s is still waiting to attach to node %s.", v.Name, node.Name), "the node's status.volumesAttached lacks "+name)
		}
	}
	return nil
}

func (p podState) attachedSince(failure *corev1.Event) bool {
	return p.events.last(func(event *corev1.Event) bool {
		return event.Reason == eventAttached && directoryIn(event) == directoryIn(failure) && !objects.LastSeen(event).Before(objects.LastSeen(failure))
	}) != nil
}

// attachmentOf is the volume's name in a node's status, or empty if it is not known to need an attach.
func (p podState) attachmentOf(v *Volume) string {
	b := &v.backings[0]
	pv, driver := p.Volumes[b.directory], p.Drivers[b.driver]
	switch {
	case b.claim == nil || pv == nil || pv.Spec.CSI == nil || v.Rule == ruleUnused:
		return ""
	case driver == nil && !p.Whole(objects.Driver), driver != nil && !ptr.Deref(driver.Spec.AttachRequired, true):
		return ""
	}
	return fmt.Sprintf("kubernetes.io/csi/%s^%s", pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeHandle)
}

func (p podState) mount(volumes []Volume) *Diagnosis {
	event := p.current(func(event *corev1.Event) bool {
		// Older kubelets report the end of their own two-minute wait, whatever the cause.
		timedOut := strings.Contains(event.Message, "unmounted volumes") &&
			(strings.Contains(event.Message, "timed out waiting") || strings.Contains(event.Message, "context deadline exceeded"))
		byDriver := slices.ContainsFunc(volumes, func(v Volume) bool { return v.mayBeDriversWalk(event) })
		return (event.Reason == eventFailedMount || event.Reason == eventFailedMap) && !timedOut && !showsWalk(event) && !byDriver
	})
	if event == nil {
		return nil
	}
	return notFSGroup(CauseMount, "A mount fails.", p.quote(event))
}

// queue finds a pod on the node whose walk this one waits for: a kubelet mounts a CSI volume for one pod at a time.
func (p podState) queue(volumes []Volume) *Diagnosis {
	for _, v := range volumes {
		b := &v.backings[0]
		if b.claim == nil {
			continue
		}
		for _, pod := range p.placed[objects.KeyOf(b.claim)][p.pod.Spec.NodeName] {
			if pod == p.pod || !waits(pod) {
				continue
			}
			other := podState{p.explainer, pod, p.Events(pod)}
			if event := other.current(showsWalk); event != nil && v.isIn(event) && other.containers() == nil && other.sandbox() == nil {
				return &Diagnosis{
					Verdict: FSGroup, Cause: CauseWalk, Evidence: []string{"pod " + other.pod.Name + ", " + p.quote(event)},
					Detail: fmt.Sprintf("The pod waits its turn: on its node the kubelet is walking volume %s for pod %s.", v.Name, other.pod.Name),
				}
			}
		}
	}
	return nil
}

// silence is for a pod that waits for its volumes while nothing says why.
func (p podState) silence(volumes []Volume) *Diagnosis {
	cannotTell := func(format string, args ...any) *Diagnosis {
		d := &Diagnosis{Verdict: CannotTell, Detail: fmt.Sprintf(format, args...)}
		if event := p.current(func(event *corev1.Event) bool { return event.Reason == eventFailedMount }); event != nil {
			d.Evidence = []string{p.quote(event)}
		}
		return d
	}
	var suspects []string
	for _, v := range volumes {
		switch {
		case v.Action == ownership.Unknown:
			return cannotTell("The pod has not got past its volumes, and volume %s is in doubt. %s", v.Name, v.Why)
		case v.walks() && v.mayTakeLong():
			suspects = append(suspects, v.Name)
		}
	}
	if suspects == nil {
		if at := slices.IndexFunc(volumes, func(v Volume) bool { return v.Action == ownership.Delegated }); at >= 0 {
			return cannotTell("The kubelet walks nothing, but the driver of volume %s applies the group itself. Only its log shows how long that takes.", volumes[at].Name)
		}
		return notFSGroup("", "The kubelet walks none of this pod's lasting volumes. No event says what else it waits for.")
	}
	fits := fmt.Sprintf("A walk of volume %s fits, but ", strings.Join(suspects, " or "))
	askTheLog := fmt.Sprintf(` After 30 s of a walk, the kubelet's log on node %s has "Setting volume ownership".`, p.pod.Spec.NodeName)
	switch kubelet := p.kubeletOf(p.pod.Spec.NodeName); {
	case len(p.events) == 0 && !p.Whole(objects.Event):
		return cannotTell("%sthe pod's Event list%s.", fits, p.whyAbsent(objects.Event))
	case kubelet == nil:
		return cannotTell("%sonly a kubelet from %s reports one, and Node %s%s.%s", fits, ownership.ProgressEvents.First, p.pod.Spec.NodeName, p.whyAbsent(objects.Node), askTheLog)
	case !ownership.ReportsProgress(kubelet, ownership.CSI):
		return cannotTell("%sa kubelet before %s sends no event for one.%s", fits, ownership.ProgressEvents.First, askTheLog)
	case p.Live() && p.Now.Sub(p.placedAt()) < 2*firstReport:
		return cannotTell("%sits first event comes only after 30 s. Ask again shortly.", fits)
	default:
		return cannotTell("%sthis kubelet would report one within 30 s, and has not lately. Suspect a mount that hangs.%s", fits, askTheLog)
	}
}
