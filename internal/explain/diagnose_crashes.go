package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/inert"
)

// denial is a container that was refused a path on a volume, in a pod with that fsGroup.
type denial struct {
	container, volume string
	fsGroup           *int64
}

// crashes looks for a pod that is past its volumes and still does not run. Its phase does not show that:
// a pod whose container keeps crashing is Running.
func (p podState) crashes() *Diagnosis {
	statuses := slices.Concat(p.pod.Status.InitContainerStatuses, p.pod.Status.ContainerStatuses)
	if p.pod.Status.Phase == corev1.PodFailed && len(statuses) == 0 {
		return &Diagnosis{Verdict: NotStarted, Cause: CauseRejected, Detail: "The pod failed, and no container is known to have run.",
			Evidence: []string{"status: " + strings.Trim(p.pod.Status.Reason+": "+p.pod.Status.Message, ": ")}}
	}
	for _, status := range statuses {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
		// A node's restart ends containers for a reason that is Unknown.
		failed := !status.Ready && ended.ExitCode != 0 && !strings.HasSuffix(ended.Reason, "Unknown")
		looping := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff" || failed && status.RestartCount > 1
		if !looping && !failed {
			continue
		}
		// The rest of the message may be the application's log, which is not explain's to print.
		line := deniedLine.FindString(ended.Message)
		d := &Diagnosis{Verdict: NotStarted, Cause: CauseCrash, Detail: fmt.Sprintf("Container %s keeps crashing", status.Name), Evidence: []string{
			strings.TrimSuffix(fmt.Sprintf("%s, last exit code %d: %s", inert.Count(int(status.RestartCount), "restart"), ended.ExitCode, cmp.Or(line, ended.Reason)), ": "),
		}}
		if !looping {
			d.Detail = fmt.Sprintf("Container %s has failed", status.Name)
		}
		switch volume := p.volumeAt(status.Name, line); {
		case volume != "":
			d.Cause, d.denied = CauseDenied, denial{status.Name, volume, settingsOf(&p.pod.Spec).FSGroup}
			d.Detail += fmt.Sprintf(", with %q on volume %s. The pod has %s.", strings.ToLower(deniedLine.FindStringSubmatch(line)[1]), volume, describeSettings(settingsOf(&p.pod.Spec)))
			return d
		case strings.Contains(ended.Message, "lost+found"):
			d.Detail += ", and names lost+found, which every ext4 volume holds. Have the program use a directory below the mount."
			return d
		// In a pod that waits it is an init container, which has its own causes.
		case looping && !waits(p.pod):
			d.Detail += ". The volumes are mounted; its log may say why."
			return d
		}
	}
	return nil
}

var (
	deniedLine = regexp.MustCompile(`(?im)^.*(permission denied|operation not permitted).*$`)
	pathInText = regexp.MustCompile(`/[^\s:'"]*`)
)

// volumeAt names the container's volume that holds a path in the text. Of nested mounts the deepest counts.
func (p podState) volumeAt(container, text string) string {
	var deepest corev1.VolumeMount
	paths := pathInText.FindAllString(text, -1)
	for _, c := range containersOf(&p.pod.Spec) {
		for _, mount := range c.VolumeMounts {
			holds := func(path string) bool {
				return strings.HasPrefix(path+"/", strings.TrimSuffix(mount.MountPath, "/")+"/")
			}
			if c.Name == container && len(mount.MountPath) > len(deepest.MountPath) && slices.ContainsFunc(paths, holds) {
				deepest = mount
			}
		}
	}
	return deepest.Name
}
