package runner

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/testbed/images"
)

var good = vendorDriver{Name: "good", Reclaim: "Retain", Binding: "WaitForFirstConsumer"}

// TestLiveVendor walks through docs/vendors.md.
func TestLiveVendor(t *testing.T) {
	if os.Getenv("PODPROOF_LIVE") == "" {
		t.Skip("set PODPROOF_LIVE=1 to create a kind cluster")
	}
	l := newVendorLab(t, good, true)
	l.apply(t, "testdata/bystanders.yaml", l.manifests(t, vendorDriver{Name: "bad", Policy: "None", Fault: "chown-despite-none"}),
		l.manifests(t, vendorDriver{Name: "idle", Policy: "ReadWriteOnceWithFSType"}))

	unprepared := l.run(t, onClass(l.asAccount, "good")...)
	g := gomega.NewWithT(t)
	g.Expect(unprepared.code).To(gomega.Equal(ExitBroken))
	g.Expect(unprepared.stderr).To(gomega.ContainSubstring("may not:\n  patch persistentvolumes, to have the volumes of a Retain class deleted\ndeploy"))
	l.apply(t, "../../deploy/rbac-retain.yaml")
	// The binder may get to it only at its next sync, and a step would take that write for podproof's.
	g.Eventually(func() (*corev1.PersistentVolumeClaim, error) {
		return l.admin.API.CoreV1().PersistentVolumeClaims("podproof").Get(t.Context(), "theirs", metav1.GetOptions{})
	}).WithTimeout(2 * time.Minute).WithPolling(200 * time.Millisecond).Should(gomega.HaveField("Status.Phase", corev1.ClaimBound))

	l.step(t, "refusals", l.refusals)
	l.step(t, "whole", l.wholeRun)
	l.step(t, "clone", l.clones)
	l.step(t, "fault", l.faultyDriver)
	l.step(t, "keep-failed", l.keptFailure)
	l.step(t, "no-effect", l.idleDriver)
	l.step(t, "secret", l.leakyClass)
	l.step(t, "killed", l.killedRun)
	l.step(t, "job", l.job)
}

// step must leave the cluster as it found it.
func (l *vendorLab) step(t *testing.T, name string, do func(*testing.T, *gomega.WithT)) {
	t.Run(name, func(t *testing.T) {
		g := gomega.NewWithT(t)
		before := l.settledState(t, g)
		do(t, g)
		g.Expect(l.settledState(t, g)).To(gomega.ConsistOf(before))
	})
}

// settledState waits for what Kubernetes itself removes after a run.
func (l *vendorLab) settledState(t *testing.T, g *gomega.WithT) []string {
	// It removes an emptied namespace after five seconds.
	g.Eventually(func() (*corev1.NamespaceList, error) {
		return l.admin.API.CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Terminating"})
	}).WithTimeout(time.Minute).WithPolling(200 * time.Millisecond).Should(gomega.HaveField("Items", gomega.BeEmpty()))
	// It detaches after the kubelet's next status report, which may come when the PV has gone.
	g.Eventually(func() (*storagev1.VolumeAttachmentList, error) {
		return l.admin.API.StorageV1().VolumeAttachments().List(t.Context(), metav1.ListOptions{})
	}).WithTimeout(time.Minute).WithPolling(200 * time.Millisecond).Should(gomega.HaveField("Items", gomega.BeEmpty()))
	return l.state(t)
}

func (l *vendorLab) refusals(t *testing.T, g *gomega.WithT) {
	for _, refusal := range []struct {
		args []string
		code int
		says string
	}{
		{onClass(l.asAccount, "goood"), ExitBadInput, `no storage class "goood"; it has: bad, good, idle, leaky, rerooting, standard, stocked`},
		{onClass(l.asAccount, "stocked"), ExitBadInput, "could be bound to PV stock"},
		{onClass(l.asAdmin, "good", "--namespace", "missing"), ExitBadInput, `no namespace "missing"`},
		{onClass(l.asAccount, "good", "--namespace", "default"), ExitBroken, "create pods/exec in namespace default"},
		{onClass(l.asAccount, "good", "--node-selector", "disk=none"), ExitBroken, "does not match the node selector disk=none"},
		{[]string{"run", "--kubeconfig", l.asAccount, "--storage-class", "good"}, ExitBroken, "--toleration " + taint},
		{onClass(l.asAccount, "standard", "--driver", l.write(t, "not-csi.yaml", "mountGroup: true")), ExitBadInput, "features of a CSI driver"},
		// The quota has room for six more claims.
		{onClass(l.asAccount, "good", "--dry-run"), ExitOK, "at most 6 at once"},
	} {
		e := l.run(t, refusal.args...)
		g.Expect(e.String()).To(gomega.ContainSubstring(refusal.says))
		g.Expect(e.code).To(gomega.Equal(refusal.code))
		g.Expect(e.out).NotTo(gomega.BeAnExistingFile())
	}
}

// awaitVolumeInUse waits until a pod of some run has its volume.
func (l *vendorLab) awaitVolumeInUse(t *testing.T, g *gomega.WithT) {
	g.Eventually(func() []corev1.Pod {
		return must(l.admin.API.CoreV1().Pods("podproof").List(t.Context(), metav1.ListOptions{LabelSelector: cluster.RunLabel, FieldSelector: "status.phase=Running"})).Items
	}).WithTimeout(time.Minute).WithPolling(100 * time.Millisecond).ShouldNot(gomega.BeEmpty())
}

func (l *vendorLab) wholeRun(t *testing.T, g *gomega.WithT) {
	volumes := must(l.admin.API.CoreV1().PersistentVolumes().Watch(t.Context(), metav1.ListOptions{LabelSelector: cluster.RunLabel}))
	peak := make(chan int)
	go func() {
		now, most := 0, 0
		for event := range volumes.ResultChan() {
			now += map[watch.EventType]int{watch.Added: 1, watch.Deleted: -1}[event.Type]
			most = max(most, now)
		}
		peak <- most
	}()
	// The quota would allow six.
	_, wait := l.start(t, onClass(l.asAccount, "good", "--max-volumes=5")...)
	l.awaitVolumeInUse(t, g)
	g.Expect(l.run(t, "cleanup", "--kubeconfig", l.asAccount).stderr).To(gomega.ContainSubstring("it is still running"))
	e := wait()
	volumes.Stop()
	g.Expect(<-peak).To(gomega.BeElementOf(4, 5), "the most volumes at once")
	g.Expect(e.code).To(gomega.Equal(ExitOK))
	notRun := []string{"as-root/other-owners", "as-root/root-lacks-setgid"}
	if len(l.nodes) == 1 {
		notRun = append(notRun, "second-node/moved")
	}
	g.Expect(e.ids(results.NotRun)).To(gomega.ConsistOf(notRun))
	undeclared := []string{"life/clone", "life/snapshot", "life/expansion"}
	g.Expect(e.ids(results.NotApplicable)).To(gomega.ConsistOf(undeclared))
	g.Expect(e.ids(results.Pass)).To(gomega.HaveLen(len(e.results().Cases) - len(notRun) - len(undeclared)))
	g.Expect(e.ids(results.Pass)).To(gomega.ContainElements("policy", "access-modes/rwx", "on-root-mismatch/root-matching", "scale/class/always/5000"))
	g.Expect(e.stdout).To(gomega.And(gomega.MatchRegexp(`violates\s+PodSecurity\s+"restricted`), gomega.ContainSubstring("It does what it declares")))
	g.Expect(e.results().Hazards).To(gomega.ConsistOf(gomega.HaveField("ID", "shared-volume-walked")))
	g.Expect(written(e)).NotTo(gomega.ContainSubstring(l.token))
}

// written is all that a run printed and saved.
func written(e ended) string {
	text := e.String()
	_ = filepath.WalkDir(e.out, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		text += string(content)
		return nil
	})
	return text
}

// clones has two runs side by side, to save time.
func (l *vendorLab) clones(t *testing.T, g *gomega.WithT) {
	declared := []string{"--strict", "--label-filter", "life", "--driver", l.write(t, "clones.yaml", "clone: true")}
	_, wait := l.start(t, onClass(l.asAccount, "rerooting", declared...)...)
	kept, reset := l.run(t, onClass(l.asAccount, "good", declared...)...), wait()
	g.Expect([]int{kept.code, reset.code}).To(gomega.HaveEach(ExitOK))
	g.Expect(kept.ids(results.Pass)).To(gomega.ConsistOf("life/clone"))
	g.Expect(kept.results().Cases[0].Details[facts.DetailDoes]).To(gomega.HavePrefix("owners and modes are kept; then the walk is skipped"))
	g.Expect(kept.results().Hazards).To(gomega.BeEmpty())
	g.Expect(reset.ids(results.Differs)).To(gomega.ConsistOf("life/clone"))
	g.Expect(reset.stdout).To(gomega.ContainSubstring("Carry over the root's owner"))
	g.Expect(reset.results().Hazards).To(gomega.ConsistOf(gomega.HaveField("ID", "root-reset")))
}

func (l *vendorLab) faultyDriver(t *testing.T, g *gomega.WithT) {
	e := l.run(t, onClass(l.asAccount, "bad", "--focus", "fsgroup/class/policy")...)
	g.Expect(e.code).To(gomega.Equal(ExitFailed))
	g.Expect(e.stdout).To(gomega.ContainSubstring("The driver applies the pod's fsGroup itself"))
	g.Expect(e.stdout).To(gomega.MatchRegexp(`storageClass: "bad"\n +mountGroup: true\n`))
}

// keptFailure runs as an administrator, who may find the driver's pods, and with a case of the vendor's own that must fail.
func (l *vendorLab) keptFailure(t *testing.T, g *gomega.WithT) {
	const mine = "{id: fsgroup/mine/%s, volume: {kind: class}, steps: [{pod: {fsGroup: 2000}}], expect: {root: '0:%d 2775'}}\n"
	file := l.write(t, "mine.yaml", fmt.Sprintf(mine, "right", 2000)+"---\n"+fmt.Sprintf(mine, "wrong", 7))
	e := l.run(t, onClass(l.asAdmin, "good", "--namespace", "podproof", "--cases", file, "--keep-failed")...)
	g.Expect(e.code).To(gomega.Equal(ExitFailed))
	g.Expect(e.ids(results.Fail)).To(gomega.ConsistOf("fsgroup/mine/wrong"))
	g.Expect(e.results().Cases[0].Details).To(gomega.HaveKey(facts.DetailFileSystem))
	g.Expect(e.results().Driver.Images).To(gomega.ContainElement(gomega.And(
		gomega.HaveField("Reference", "vendor.example/driver:latest"), gomega.HaveField("Digest", gomega.HavePrefix("sha256:")))))
	g.Expect(filepath.Glob(filepath.Join(e.out, "logs", "driver-good-*"))).NotTo(gomega.BeEmpty())
	ours := metav1.ListOptions{LabelSelector: cluster.RunLabel}
	g.Expect(l.admin.API.CoreV1().Pods("podproof").List(t.Context(), ours)).To(gomega.HaveField("Items", gomega.HaveExactElements(gomega.HaveField("Status.Phase", corev1.PodRunning))))
	g.Expect(l.admin.API.CoreV1().PersistentVolumeClaims("podproof").List(t.Context(), ours)).To(gomega.HaveField("Items", gomega.HaveLen(1)))
	g.Expect(l.run(t, "cleanup", "--kubeconfig", l.asAccount).code).To(gomega.Equal(ExitOK))
}

// idleDriver keeps the default policy by doing nothing, since its volumes have no fsType.
func (l *vendorLab) idleDriver(t *testing.T, g *gomega.WithT) {
	with := func(driverFile string) ended {
		return l.run(t, onClass(l.asAccount, "idle", "--strict", "--focus", "fsgroup/class/policy", "--driver", l.write(t, "idle.yaml", driverFile))...)
	}
	e := with("name: idle.vendor.example")
	g.Expect(e.code).To(gomega.Equal(ExitOK))
	g.Expect(e.stdout).To(gomega.HaveSuffix("fsGroup has no effect on its volumes, and no user can write to them.\n"))

	claim := "DriverInfo: {Name: idle.vendor.example, Capabilities: {fsGroup: true, persistence: true}}"
	e = with(claim)
	g.Expect(e.code).To(gomega.Equal(ExitFailed))
	g.Expect(e.ids(results.Fail)).To(gomega.ConsistOf("policy"))

	e = with(claim + "\n---\nknownFailures: [{id: '*', reason: later}]")
	g.Expect(e.code).To(gomega.Equal(ExitFailed))
	g.Expect(os.ReadFile(filepath.Join(e.out, "junit.xml"))).To(gomega.ContainSubstring(`<failure message="The run did not pass`))
}

func (l *vendorLab) leakyClass(t *testing.T, g *gomega.WithT) {
	e := l.run(t, onClass(l.asAccount, "leaky")...)
	g.Expect(e.code).To(gomega.Equal(ExitBroken))
	g.Expect(written(e)).To(gomega.And(gomega.ContainSubstring("password=[redacted]"), gomega.Not(gomega.ContainSubstring("hunter2"))))
}

func (l *vendorLab) killedRun(t *testing.T, g *gomega.WithT) {
	before := l.state(t)
	process, wait := l.start(t, onClass(l.asAccount, "good")...)
	l.awaitVolumeInUse(t, g)
	g.Expect(process.Kill()).To(gomega.Succeed())
	wait()
	g.Expect(l.state(t)).NotTo(gomega.ConsistOf(before))
	g.Expect(l.run(t, "cleanup", "--kubeconfig", l.asAccount).code).To(gomega.Equal(ExitOK))
}

func (l *vendorLab) job(t *testing.T, g *gomega.WithT) {
	if runtime.GOOS != "linux" {
		t.Skip("the Job needs a Linux build of podproof")
	}
	ctx, layer := t.Context(), filepath.Join(l.dir, "layer.tar")
	g.Expect(images.WriteLayer(layer, images.File{Path: "/podproof", Mode: 0o755, Source: program()})).To(gomega.Succeed())
	archive := l.save(t, "podproof.tar", images.Image{Name: "registry.example/podproof:latest", Content: must(images.Assemble(nil, runtime.GOARCH, nil, layer))})
	must(l.nodes[0].Output(ctx, bytes.NewReader(must(os.ReadFile(archive))), "ctr", "--namespace=k8s.io", "images", "import", "--digests", "-"))
	l.apply(t, l.write(t, "job.yaml", strings.NewReplacer(
		"CLASS", "good, --toleration=dedicated, --registry="+mirror+", --focus=fsgroup/class/non-root-write",
		"restartPolicy:", "nodeName: "+l.nodes[0].Name+"\n      restartPolicy:",
	).Replace(string(must(os.ReadFile("../../deploy/job.yaml"))))))

	pods := l.admin.API.CoreV1().Pods("podproof")
	own := func() []corev1.Pod {
		return must(pods.List(ctx, metav1.ListOptions{LabelSelector: "job-name=podproof"})).Items
	}
	g.Eventually(own).WithTimeout(2 * time.Minute).WithPolling(time.Second).Should(
		gomega.ConsistOf(gomega.HaveField("Status.Phase", gomega.BeElementOf(corev1.PodSucceeded, corev1.PodFailed))))
	pod := own()[0]
	log := string(must(pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)))
	g.Expect(pod.Status.Phase).To(gomega.Equal(corev1.PodSucceeded), log)
	g.Expect(log).To(gomega.ContainSubstring("It does what it declares in the 1 case that ran."))

	g.Expect(l.admin.API.BatchV1().Jobs("podproof").Delete(ctx, "podproof", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})).To(gomega.Succeed())
	g.Expect(cluster.Poll(ctx, time.Minute, func(context.Context) (bool, error) { return len(own()) == 0, nil })).To(gomega.Succeed())
}
