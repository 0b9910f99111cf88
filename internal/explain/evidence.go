package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/objects"
)

// The reasons of the events that bear on a pod's start.
const (
	eventProgress       = "VolumePermissionChangeInProgress"
	eventAlreadyMounted = "AlreadyMountedVolume"
	eventFailedMount    = "FailedMount"
	eventFailedMap      = "FailedMapVolume"
	eventFailedAttach   = "FailedAttachVolume"
	eventAttached       = "SuccessfulAttachVolume"
	eventFailedSandbox  = "FailedCreatePodSandBox"
	eventPulling        = "Pulling"
	eventPulled         = "Pulled"
	eventFailed         = "Failed"
)

// walkFailure is in the FailedMount event of a CSI volume whose walk broke off.
const walkFailure = "applyFSGroup failed"

// history is a pod's events, oldest first.
type history []*corev1.Event

// last returns the newest event that passes, or nil.
func (h history) last(passes func(*corev1.Event) bool) *corev1.Event {
	for _, event := range slices.Backward(h) {
		if passes(event) {
			return event
		}
	}
	return nil
}

func (h history) lastOf(reasons ...string) *corev1.Event {
	return h.last(func(event *corev1.Event) bool { return slices.Contains(reasons, event.Reason) })
}

var namedVolume = regexp.MustCompile(`(?s)^.*?/volumes/kubernetes\.io~[^/]+/([^/\s,]+)|for volume "([^"]+)"`)

// directoryIn gives the name by which an event's message knows a volume: the one in a path, or else the one in quotes.
func directoryIn(event *corev1.Event) string {
	if match := namedVolume.FindStringSubmatch(event.Message); match != nil {
		return match[1] + match[2]
	}
	return ""
}

func (v Volume) isIn(event *corev1.Event) bool {
	directory := directoryIn(event)
	return slices.ContainsFunc(v.backings, func(b backing) bool {
		return b.directory != "" && (b.directory == directory ||
			event.Reason == eventAlreadyMounted && slices.Contains(strings.Fields(event.Message), b.directory))
	})
}

func showsWalk(event *corev1.Event) bool {
	return event.Reason == eventProgress || event.Reason == eventFailedMount && strings.Contains(event.Message, walkFailure)
}

// mostEvidence is how many pods' events are quoted for one volume.
const mostEvidence = 3

// eventEvidence quotes the last word of each pod on the volume, and reports whether one shows a walk.
func (e *explainer) eventEvidence(s subject, v *Volume) (evidence []string, walking bool) {
	if v.backings[0].madeByKubelet() {
		return nil, false
	}
	for _, pod := range s.Pods {
		event := history(e.Events(pod)).last(func(event *corev1.Event) bool {
			return (showsWalk(event) || event.Reason == eventAlreadyMounted) && v.isIn(event)
		})
		if event != nil {
			evidence, walking = append(evidence, "pod "+pod.Name+", "+e.quote(event)), walking || showsWalk(event)
		}
		if len(evidence) == mostEvidence {
			break
		}
	}
	return evidence, walking
}

// quote leaves out the kubelet's advice, which explain gives with its risk.
func (e *explainer) quote(event *corev1.Event) string {
	message, _, _ := strings.Cut(event.Message, ", consider using OnRootMismatch")
	if seen := objects.LastSeen(event); e.Live() && !seen.IsZero() {
		return fmt.Sprintf("event %s, %s ago: %s", event.Reason, e.since(seen), message)
	}
	return fmt.Sprintf("event %s: %s", event.Reason, message)
}

// redact hides secrets in all that the answer quotes from the cluster, which is its evidence.
// It comes last, since a diagnosis must see the messages whole.
func (e *explainer) redact(pod *Pod) {
	var quoted [][]string
	for _, d := range pod.Diagnoses {
		quoted = append(quoted, d.Evidence)
	}
	for _, v := range pod.Volumes {
		quoted = append(quoted, v.Evidence)
	}
	if len(slices.Concat(quoted...)) == 0 {
		return
	}
	var secrets cluster.Secrets
	for _, class := range e.Classes {
		secrets.Conceal(class.Parameters)
		secrets.ConcealOptions(class.MountOptions)
	}
	for _, v := range pod.Volumes {
		for _, b := range v.backings {
			secrets.Conceal(b.attributes)
			if b.pv != nil {
				secrets.ConcealOptions(b.pv.Spec.MountOptions)
			}
		}
	}
	for _, lines := range quoted {
		for i := range lines {
			lines[i] = secrets.Redact(lines[i])
		}
	}
}

func (e *explainer) since(moment time.Time) string {
	return duration.HumanDuration(max(e.Now.Sub(moment), 0))
}

// meterEvidence gives the kubelet's count for the volume's plugin. It has none for a single volume.
func (e *explainer) meterEvidence(s subject, v *Volume) []string {
	var plugin string
	switch b := &v.backings[0]; {
	case s.settings.FSGroup == nil || v.Rule == ruleUnused:
		return nil
	case b.driver != "":
		plugin = "kubernetes.io/csi:" + b.driver
	case b.volume.Plugin == ownership.Local:
		plugin = "kubernetes.io/local-volume"
	default:
		return nil
	}
	var evidence, seen []string
	for _, pod := range s.Pods {
		node := pod.Spec.NodeName
		readings, read := e.Walks[node]
		if !read || slices.Contains(seen, node) {
			continue
		}
		total := "no finished walk"
		if reading := readings[plugin]; reading.Walks > 0 {
			total = fmt.Sprintf("%s in %s", inert.Count(reading.Walks, "finished walk"), span(reading.Seconds))
		}
		evidence, seen = append(evidence, fmt.Sprintf("metric of node %s, for all %s volumes since its kubelet started: %s", node, plugin, total)), append(seen, node)
	}
	return evidence
}
