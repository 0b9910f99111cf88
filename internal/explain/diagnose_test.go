package explain_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/objects"
)

const (
	progress = "VolumePermissionChangeInProgress"
	walking  = "Setting volume ownership for u1/volumes/kubernetes.io~csi/pv1/mount, processed 2654670 files."
)

var web0 = objects.Target{Kind: objects.Pod, Name: "web-0"}

func ago(minutes float64) string {
	return time.Now().Add(-time.Duration(minutes * float64(time.Minute))).UTC().Format(time.RFC3339)
}

func event(minutes float64, reason, message string) string {
	return object("v1", "Event", in("e"), fmt.Sprintf(
		"involvedObject: {kind: Pod, namespace: shop, name: web-0, uid: u1}, lastTimestamp: %q, reason: %s, message: %q", ago(minutes), reason, message))
}

// pending is pod web-0, twenty minutes old.
func pending(spec, status string) string {
	return pod(fmt.Sprintf("%s, uid: u1, creationTimestamp: %q", in("web-0"), ago(20)), spec, "phase: Pending, "+status)
}

func waiting(reason, message string) string {
	return fmt.Sprintf("containerStatuses: [{name: app, state: {waiting: {reason: %s, message: %q}}}]", reason, message)
}

func TestDiagnoses(t *testing.T) {
	const placed = usual + ", nodeName: n1"
	stuck, recent := pending(placed, waiting("ContainerCreating", "")), node("v1.34.3", "")
	// on completes a pod and its events with a volume that is walked.
	on := func(documents ...string) []string {
		return append(documents, recent, bound, csiPV(rwx, ""), fileDriver)
	}
	initialising := func(command, more, status string) string {
		return pending(placed+", initContainers: [{name: fix, command: ["+command+"], "+more+"}]", "initContainerStatuses: [{name: fix, "+status+"}]")
	}
	labelled := strings.Replace(placed, "fsGroup: 2000", "fsGroup: 2000, seLinuxOptions: {level: s0}", 1)
	attaching := []string{stuck, bound, csiPV(rwo, ""), driver("fsGroupPolicy: File")}
	attached := node("v1.34.3", `volumesAttached: [{name: "kubernetes.io/csi/disk.csi.test^h1"}]`)
	failedAttach := event(2, "FailedAttachVolume", `Multi-Attach error for volume "pv1"`)
	another := func(document string) string {
		return strings.NewReplacer("web-0", "web-1", "u1", "u2").Replace(document)
	}
	// staging is a pod whose driver has answered so, on a volume of the driver with the attributes.
	staging := func(driver, attributes string, answers ...string) []string {
		documents := []string{stuck, bound, drivenPV(driver, attributes), node("v1.34.3", `volumesAttached: [{name: "kubernetes.io/csi/`+driver+`^h1"}]`)}
		for i, answer := range answers {
			documents = append(documents, event(float64(len(answers)-i), "FailedMount", `MountVolume.MountDevice failed for volume "pv1" : rpc error: code = `+answer))
		}
		return documents
	}
	const timeout, busy = "DeadlineExceeded desc = context deadline exceeded", "Aborted desc = An operation with the given Volume ID h1 already exists"
	crashing := func(state, message string) string {
		return strings.Replace(pending(placed, fmt.Sprintf(
			"containerStatuses: [{name: app, restartCount: 4, state: {%s}, lastState: {terminated: {exitCode: 1, message: %q}}}]", state, message)), "Pending", "Running", 1)
	}
	const backOff = "waiting: {reason: CrashLoopBackOff}"
	for _, c := range []struct {
		name, want, detail string
		documents          []string
	}{
		{"a walk", "fsgroup walk", "walking volume data, 20m after", on(stuck, event(1, progress, walking))},
		{"a walk that fails", "fsgroup walk-fails", "volume data breaks off", on(stuck, event(1, "FailedMount", `MountVolume.SetUp failed for volume "pv1" : applyFSGroup failed for vol h1`))},
		{"behind another's walk", "fsgroup walk", "for pod web-1", on(stuck, another(stuck), another(event(1, progress, walking)))},
		{"an earlier pod's walk", "cannot-tell", "would report one", on(stuck, strings.Replace(event(1, progress, walking), "uid: u1", "uid: u0", 1))},
		{"a walk long ago", "not-fsgroup mount", "Before that, a walk", on(stuck, event(15, progress, walking), event(1, "FailedMount", `configmap "c" not found`))},
		{"a walk, then a pull", "not-fsgroup image-pull", "Before that, a walk", on(stuck, event(2, progress, walking), event(1, "Pulling", "Pulling image"))},
		{"a walk and a failed mount", "fsgroup walk", "Besides: A mount fails", on(stuck, event(1, progress, walking), event(0, "FailedMount", "secret not found"))},
		{"an old kubelet", "cannot-tell", "before 1.33", []string{stuck, node("v1.30.3", ""), bound, csiPV(rwx, ""), fileDriver,
			event(1, "FailedMount", "Unable to attach or mount volumes: unmounted volumes=[data]: timed out waiting for the condition"), event(19, "FailedMount", "driver not found")}},
		{"too soon", "cannot-tell", "only after 30 s", on(pending(placed, fmt.Sprintf("conditions: [{type: PodScheduled, lastTransitionTime: %q}]", ago(0.1))))},
		{"no PV", "cannot-tell", "PersistentVolume pv1 does not exist", []string{stuck, recent, bound}},
		{"nothing to walk", "not-fsgroup", "walks none", []string{stuck, recent, bound, pv(rwx, "nfs: {}")}},
		{"delegated", "cannot-tell", "applies the group itself", []string{pending(grouped+", nodeName: n1, "+mounting+", volumes: [{name: data, csi: {driver: smb.csi.k8s.io}}]", ""), recent}},
		{"Azure Blob walks", "fsgroup driver-walk", "driver walks volume data", staging(blob, "protocol: nfs", timeout, busy)},
		{"Azure Files walks", "fsgroup driver-walk", "driver walks volume data", staging("file.csi.azure.com", "Protocol: nfs", timeout)},
		{"its walk fails", "fsgroup walk-fails", "breaks off", staging(blob, "protocol: nfs", "Internal desc = SetVolumeOwnership with volume(h1) on /d failed")},
		{"its mount fails", "not-fsgroup mount", "A mount fails", staging(blob, "protocol: nfs", timeout, "Internal desc = access denied by server")},
		{"it is told not to walk", "not-fsgroup mount", "A mount fails", staging(blob, "protocol: nfs, fsGroupChangePolicy: None", timeout)},
		{"it does not walk blobfuse", "not-fsgroup mount", "A mount fails", staging(blob, "protocol: fuse2", timeout)},
		{"a timeout and no PV", "cannot-tell", "in doubt", []string{stuck, recent, bound, event(1, "FailedMount", `MountDevice failed for volume "pv1" : `+timeout)}},
		{"a crash loop", "not-started crash", "app keeps crashing", on(crashing(backOff, "no database"))},
		{"between two crashes", "not-started crash", "app keeps crashing", on(crashing("running: {}", ""))},
		{"denied on the volume", "not-started permission-denied", `"permission denied" on volume data`, on(crashing(backOff, "up\nmkdir '/data/db': Permission denied\n"))},
		{"denied elsewhere", "not-started crash", "app keeps crashing", on(crashing(backOff, "open /database/x: permission denied"))},
		{"a new disk is not empty", "not-started crash", "every ext4 volume", on(crashing(backOff, "directory /data holds lost+found"))},
		{"recovered", "started", "Running", on(strings.Replace(crashing("running: {}", "/data: permission denied"), "restartCount", "ready: true, restartCount", 1))},
		{"an init container is denied", "not-started permission-denied", "fix has failed", on(initialising("migrate", "volumeMounts: [{name: data, mountPath: /d}]",
			`state: {terminated: {exitCode: 1, message: "chown /d: operation not permitted"}}`))},
		{"rejected by the kubelet", "not-started rejected", "no container", on(strings.Replace(pending(placed, "reason: OutOfcpu"), "Pending", "Failed", 1))},
		{"an attach that fails", "not-fsgroup attach", "attach of volume data", append(slices.Clone(attaching), recent, failedAttach)},
		{"one that hangs", "not-fsgroup attach", "waiting to attach", append(slices.Clone(attaching), recent)},
		{"one that succeeded later", "cannot-tell", "would report one", append(slices.Clone(attaching), attached, failedAttach, event(1, "SuccessfulAttachVolume", `Attach succeeded for volume "pv1"`))},
		{"no claim", "not-fsgroup unbound-claim", "claim files does not exist", []string{pending(usual, "")}},
		{"no room", "not-fsgroup scheduling", "no node yet", []string{pending(usual, "conditions: [{type: PodScheduled, message: Insufficient cpu}]"),
			object("v1", "PersistentVolumeClaim", in("files"), "status: {phase: Pending}")}},
		{"a node that is down", "not-fsgroup node", "n1 is not ready", []string{stuck, node("v1.34.3", "conditions: [{type: Ready, status: Unknown}]")}},
		{"no network", "not-fsgroup sandbox", "network", on(stuck, event(1, "FailedCreatePodSandBox", "no IP addresses"))},
		{"a missing image", "not-fsgroup image-pull", "container app", on(pending(placed, waiting("ImagePullBackOff", "")))},
		{"a missing secret", "not-fsgroup container", "cannot be created", on(pending(placed, waiting("CreateContainerConfigError", "secret not found")))},
		{"CRI-O relabels", "not-fsgroup selinux-relabel", "SELinux", on(pending(placed, waiting("CreateContainerError", "context deadline exceeded")),
			event(3, "Failed", "Error: Currently at stage container volume configuration: name is reserved"))},
		{"a labelled pod times out", "not-fsgroup selinux-relabel", "points to", on(pending(labelled, waiting("CreateContainerError", "context deadline exceeded")))},
		{"another times out", "not-fsgroup container", "cannot be created", on(pending(placed, waiting("CreateContainerError", "context deadline exceeded")))},
		{"a chown", "not-fsgroup chown-init-container", "has run for 12m", on(initialising("chown, -R, '1', /data", "", fmt.Sprintf("state: {running: {startedAt: %q}}", ago(12))))},
		{"another init container", "not-fsgroup init-container", "fix fails", on(initialising("migrate", "", "state: {waiting: {reason: CrashLoopBackOff}}"))},
		{"a sidecar is none", "not-fsgroup image-pull", "under way", on(initialising("proxy", "restartPolicy: Always", "started: true, state: {running: {}}"), event(1, "Pulling", ""))},
		{"running", "started", "Running", on(strings.Replace(pending(placed, ""), "Pending", "Running", 1))},
		{"running after a walk", "fsgroup walk", "has started", on(strings.Replace(pending(placed, ""), "Pending", "Running", 1), event(15, progress, walking))},
		{"running after a chown", "not-fsgroup chown-init-container", "took 5 min", on(strings.Replace(initialising("chown, -R, '1', /data", "",
			fmt.Sprintf("state: {terminated: {startedAt: %q, finishedAt: %q}}", ago(15), ago(10))), "Pending", "Running", 1))},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			diagnoses := apiWith(t, c.documents...).explain(t, explain.Options{}, "shop", web0).Pods[0].Diagnoses
			g.Expect(diagnoses).To(gomega.HaveLen(1))
			d := diagnoses[0]
			g.Expect(strings.TrimSpace(string(d.Verdict)+" "+string(d.Cause))).To(gomega.Equal(c.want), d.Detail)
			g.Expect(d.Detail).To(gomega.ContainSubstring(c.detail))
		})
	}
}

func TestFilesWithoutEventsCannotTell(t *testing.T) {
	g := gomega.NewWithT(t)
	documents := []string{pending(usual+", nodeName: n1", ""), bound, csiPV(rwx, ""), fileDriver}
	g.Expect(fromFiles(t, explain.Options{}, documents...).Pods[0].Diagnoses).To(gomega.ConsistOf(gomega.And(
		gomega.HaveField("Verdict", explain.CannotTell), gomega.HaveField("Detail", gomega.ContainSubstring("Event list is not in the files")))))

	// The kubelet's word stands in for the missing CSIDriver.
	newer := object("events.k8s.io/v1", "Event", in("e"), fmt.Sprintf("regarding: {kind: Pod, name: web-0}, reason: %s, note: %q", progress, walking))
	answer := fromFiles(t, explain.Options{}, append(documents[:3], newer)...).Pods[0]
	g.Expect(answer.Diagnoses).To(gomega.ConsistOf(gomega.HaveField("Verdict", explain.FSGroup)))
	g.Expect(brief(answer.Volumes[0])).To(gomega.Equal("walk progress-events"))
	g.Expect(answer.Volumes[0].Evidence).To(gomega.ConsistOf(gomega.ContainSubstring("processed 2654670 files")))
}

func TestEvidenceHidesSecrets(t *testing.T) {
	const said = `for volume "pv1" : -o password=by-pattern, from-pv, from-option, from-class, https://me:in-url@host`
	volume := pv(rwx, "mountOptions: [pwd=from-option], csi: {driver: disk.csi.test, volumeAttributes: {accessKey: from-pv}}")
	placed := usual + ", nodeName: n1"
	for name, documents := range map[string][]string{
		"an event":      {pending(placed, ""), event(1, "FailedMount", said)},
		"a walk":        {pending(placed, ""), event(1, "FailedMount", "applyFSGroup failed "+said)},
		"a container":   {pending(placed, waiting("CreateContainerError", said))},
		"the scheduler": {pending(usual, fmt.Sprintf("conditions: [{type: PodScheduled, message: %q}]", said))},
		"a node":        {pending(placed, ""), node("v1.34.3", fmt.Sprintf("conditions: [{type: Ready, status: Unknown, message: %q}]", said))},
		"a crash":       {pending(placed, fmt.Sprintf("containerStatuses: [{name: app, state: {terminated: {exitCode: 1, message: %q}}}]", "/data: permission denied "+said))},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			answer := fromFiles(t, explain.Options{}, append(documents, bound, volume, fileDriver, class("disk.csi.test", "restuserkey: from-class"))...)
			encoded, err := json.Marshal(answer)
			g.Expect([]string{textOf(t, answer, false), textOf(t, answer, true), string(encoded)}, err).To(gomega.HaveEach(gomega.And(
				gomega.ContainSubstring("password=[redacted]"), gomega.Not(gomega.MatchRegexp("by-pattern|from-|in-url")))))
		})
	}
}
