package scale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/framework/timeouts"
	"github.com/podproof/podproof/framework/walkmeter"
)

const (
	mountPath = "/data"
	// untouchedWitness is the group and mode that the scripts give the witness, which any walk changes.
	untouchedWitness = "999 600"
	witnessGroup     = 999
	firstGroup       = 2000
	// classUser runs every pod on a class, so that they meet the Pod Security level restricted.
	classUser = 1001
	// slowestWalk per entry bounds a wait when nothing has been measured yet.
	slowestWalk = 50 * time.Millisecond
)

// sample is one start of a pod, or of all replicas.
type sample struct {
	view
	// walk counts no walks unless the ladder is metered.
	walk         walkmeter.Reading
	start, check time.Duration
	events       []string
}

// view is what the pod saw of the volume.
type view struct {
	// ungrouped counts the entries that lack the fsGroup.
	entries, ungrouped        int
	witness, fileSystem, host string
}

func parseView(out string) (view, error) {
	fields := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		fields[key] = value
	}
	entries, entriesErr := strconv.Atoi(fields["entries"])
	ungrouped, ungroupedErr := strconv.Atoi(fields["ungrouped"])
	if entriesErr != nil || ungroupedErr != nil || fields["witness"] == "" {
		return view{}, fmt.Errorf("read the check's output %q", out)
	}
	return view{entries, ungrouped, fields["witness"], fields["filesystem"], fields["host"]}, nil
}

func (l *ladder) pod(volume *storage.Volume, m mode, group int64) *corev1.Pod {
	l.pods++
	pod := cluster.AsRoot(cluster.IdlePod(l.namespace, m.name+"-"+strconv.Itoa(l.pods), volume.Node, l.image))
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: volume.Source}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: mountPath}}
	if m.policy != "" {
		pod.Spec.SecurityContext.FSGroup, pod.Spec.SecurityContext.FSGroupChangePolicy = &group, &m.policy
	}
	if l.onClass() {
		pod.Name = l.Cluster.Name(suiteName + "-" + pod.Name)
		cluster.Restrict(&pod.Spec)
		security := pod.Spec.SecurityContext
		security.RunAsUser, security.RunAsGroup, security.SupplementalGroups = new(int64(classUser)), new(l.currentGroup()), []int64{witnessGroup}
	}
	return pod
}

// currentGroup is the one that a class's root has, or is given for seeding.
func (l *ladder) currentGroup() int64 { return cmp.Or(l.rootGroup, firstGroup-1) }

func (o Options) podsOf(m mode) int {
	if m == replicas {
		return o.Replicas
	}
	return 1
}

// take starts the mode's pods on the tree as it is, looks, and waits until they have unmounted it.
func (l *ladder) take(ctx context.Context, m mode) (sample, error) {
	began := time.Now()
	volume, plugin, group := l.volume, l.volume.Plugin, l.rootGroup
	if m == policyNone {
		// That driver never walks, so it has no series for a control to move. All CSI series together do.
		volume, plugin = l.policyNoneVolume, walkmeter.AnyCSIDriver
	}
	if m != rootMatching {
		// Setgid directories gave the last group to every new file, so a walk to it would prove nothing.
		group = firstGroup + int64(l.pods)
	}
	pods := make([]*corev1.Pod, l.options.podsOf(m))
	for i := range pods {
		pods[i] = l.pod(volume, m, group)
	}
	l.step(fmt.Sprintf("Mount the %s files in the mode %s, and time the start.", grouped(l.files), m.name))
	s, err := l.observe(ctx, m, plugin, group, pods)
	if ctx.Err() == nil {
		s.events = l.Cluster.EventLines(ctx, pods[0])
	}
	if err := errors.Join(err, l.deletePods(ctx, pods...)); err != nil {
		return s, err
	}
	if m.walks {
		l.rootGroup = group
		l.controlled = l.controlled || s.witness != untouchedWitness && (s.walk.Walks > 0 || !l.metered)
	}
	l.costs.learnSample(s, len(pods), time.Since(began))
	return s, nil
}

func (l *ladder) observe(ctx context.Context, m mode, plugin string, group int64, pods []*corev1.Pod) (sample, error) {
	var s sample
	before, err := l.readMetric(ctx, plugin, "metric before "+pods[0].Name)
	if err != nil {
		return s, err
	}
	if s.start, err = l.start(ctx, m, pods); err != nil {
		return s, err
	}
	after, err := l.readMetric(ctx, plugin, "metric after "+pods[0].Name)
	if err != nil {
		return s, err
	}
	s.walk = walkmeter.Reading{Walks: after.Walks - before.Walks, Seconds: after.Seconds - before.Seconds}
	if s.walk.Walks < 0 {
		return s, errors.New("the kubelet's metric fell, so it restarted during the sample")
	}
	if !l.metered && m.walks {
		s.walk.Seconds = max(0, (s.start - l.plainStart).Seconds())
	}
	began := time.Now()
	s.view, err = l.look(ctx, pods[0], group)
	s.check = time.Since(began)
	return s, err
}

// readMetric returns the kubelet's running total for one volume plugin. A script prints it under the heading.
func (l *ladder) readMetric(ctx context.Context, plugin, heading string) (walkmeter.Reading, error) {
	if s := l.script; s != nil {
		metrics := s.Kubectl("", "get", "--raw", "/api/v1/nodes/"+s.Node(l.volume.Node)+"/proxy/metrics")
		s.Heading(heading)
		s.Run(metrics + " | grep -E " + s.Words("^"+walkmeter.Metric+"_(sum|count).*"+walkmeter.Operation+".*"+plugin) + " || true")
	}
	if !l.metered {
		return walkmeter.Reading{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.volume.Node.Timeout())
	defer cancel()
	readings, err := walkmeter.Read(ctx, l.Cluster.API, l.volume.Node.Name)
	return readings.Total(plugin), err
}

// timeout allows for the slowest walks of the tree.
func (l *ladder) timeout(walks int) time.Duration {
	return l.volume.Node.Timeout() + time.Duration(walks*l.tree.entries(l.files))*slowestWalk
}

// start returns how long it took until a watch showed the last pod ready.
func (l *ladder) start(ctx context.Context, m mode, pods []*corev1.Pod) (time.Duration, error) {
	expected := l.costs.walk * float64(len(pods)*l.tree.entries(l.files))
	defer l.heartbeat(func(elapsed time.Duration) string {
		message := fmt.Sprintf("%s at %s files, waiting for the pod for %s", m.name, grouped(l.files), rough(elapsed.Seconds()))
		if m.walks && expected > 0 {
			message += fmt.Sprintf("; the walk should take about %s", rough(expected))
		}
		return message
	})()
	if l.script != nil {
		l.script.Run("BEGAN=$(date +%s)")
		defer l.script.Run(`echo "ready after $(($(date +%s) - BEGAN)) s"`)
	}
	began := time.Now()
	for _, pod := range pods {
		if err := l.Cluster.Create(ctx, pod); err != nil {
			return 0, err
		}
	}
	group, ctx := l.Cluster.Group(ctx)
	for _, pod := range pods {
		group.Go(func() error { return l.Cluster.WaitReady(ctx, pod, l.timeout(len(pods))) })
	}
	err := group.Wait()
	return time.Since(began), err
}

// look refuses a view that is not the whole tree: a cache may have hidden part of it from the walk too.
func (l *ladder) look(ctx context.Context, pod *corev1.Pod, group int64) (view, error) {
	defer l.heartbeat(func(time.Duration) string { return fmt.Sprintf("checking %s files", grouped(l.files)) })()
	ctx, cancel := context.WithTimeout(ctx, l.timeout(1))
	defer cancel()
	l.step(fmt.Sprintf("Count the entries, and those without group %d. A witness of %q was not walked.", group, untouchedWitness))
	l.Cluster.Heading("volume in " + pod.Name)
	out, err := l.Cluster.Run(ctx, pod, cluster.Command{Args: fixtures.Script("ladder-check", mountPath, strconv.FormatInt(group, 10))})
	if err != nil || l.script != nil {
		return view{}, err
	}
	seen, err := parseView(out)
	if want := l.tree.entries(l.files); err == nil && seen.entries != want {
		err = fmt.Errorf("the pod sees %s entries where %s were made, so the sample is void", grouped(seen.entries), grouped(want))
	}
	return seen, err
}

func (l *ladder) deletePods(ctx context.Context, pods ...*corev1.Pod) error {
	timeout := l.volume.Node.DeleteTimeout()
	if ctx.Err() != nil {
		timeout = timeouts.InterruptedWalk
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	group, _ := l.Cluster.Group(ctx)
	for _, pod := range pods {
		group.Go(func() error { return l.Cluster.DeletePod(ctx, pod, timeout) })
	}
	return group.Wait()
}
