package runner

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

// TestLiveVendorMore takes the rarer ways through docs/vendors.md.
func TestLiveVendorMore(t *testing.T) {
	skipUnlessSelftest(t)
	l := newVendorLab(t, good, true)
	l.apply(t, "../../deploy/rbac-retain.yaml", l.manifests(t, vendorDriver{Name: "disk", Attaches: true}))
	must(l.nodes[0].Output(t.Context(), nil, "mkdir", good.Directory()+"/scratch", good.Directory()+"/inline"))
	must(l.admin.API.CoreV1().Secrets("vendor").Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "pull"}, Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: "{}"},
	}, metav1.CreateOptions{}))

	l.step(t, "attach", l.movedDisk)
	l.step(t, "driver-file", l.driverFile)
	l.step(t, "no-class", l.noClass)
	l.step(t, "privileged", l.privileged)
	l.step(t, "interrupted", l.interruptedRun)
	l.step(t, "ginkgo", l.ginkgoExample)
}

// movedDisk moves a ReadWriteOnce volume between nodes, where attaching takes a while and must follow the detach.
func (l *vendorLab) movedDisk(t *testing.T, g *gomega.WithT) {
	if len(l.nodes) == 1 {
		t.Skip("only the lab's nodes share a directory")
	}
	ctx, stop := context.WithCancel(t.Context())
	attachedTo := make(chan []string)
	go func() { attachedTo <- l.attachSlowly(ctx) }()
	e := l.run(t, onClass(l.asAccount, "disk", "--focus", "*/second-node/moved")...)
	stop()
	g.Expect(<-attachedTo).To(gomega.HaveLen(2))
	g.Expect(e.code).To(gomega.Equal(ExitOK))
}

// attachSlowly plays the attacher, and returns the nodes that it attached to.
func (l *vendorLab) attachSlowly(ctx context.Context) (nodes []string) {
	attachments := l.admin.API.StorageV1().VolumeAttachments()
	// What fails is tried again in the next round.
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list, err := attachments.List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, a := range list.Items {
			if !a.Status.Attached && time.Since(a.CreationTimestamp.Time) > 5*time.Second {
				_, _ = attachments.Patch(ctx, a.Name, types.MergePatchType, []byte(`{"status":{"attached":true}}`), metav1.PatchOptions{}, "status")
				nodes = append(nodes, a.Spec.NodeName)
			}
		}
	}, time.Second)
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// driverFile also runs in namespaces of podproof's own, where a pod may be root.
func (l *vendorLab) driverFile(t *testing.T, g *gomega.WithT) {
	file := l.write(t, "driver.yaml", `
accessModes: [ReadWriteOnce, ReadWriteMany]
scratch: true
persistentVolume:
  spec:
    csi: {driver: good.vendor.example, volumeHandle: scratch, volumeAttributes: {server: localhost, share: /good, subDir: scratch}}
inlineVolumes:
  - attributes: {server: localhost, share: /good, subDir: inline}
knownFailures:
  - {id: fsgroup/class/hand-made, reason: ticket 12}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
provisioner: good.vendor.example
parameters: {server: localhost, share: /good}
`)
	e := l.run(t, "run", "--kubeconfig", l.asAdmin, "--driver", file, "--toleration", taint, "--registry", mirror,
		"--focus", "*/hand-made,*/inline/*,*/as-root/*,*/second-node/shared")
	g.Expect(e.code).To(gomega.Equal(ExitOK))
	g.Expect(e.ids(results.Pass)).To(gomega.HaveLen(3 + len(l.nodes)))
	g.Expect(e.stdout).To(gomega.ContainSubstring("UNEXPECTED PASS: take it out of knownFailures (ticket 12)"))
}

func (l *vendorLab) noClass(t *testing.T, g *gomega.WithT) {
	coreDNS := must(l.admin.API.AppsV1().Deployments("kube-system").Get(t.Context(), "coredns", metav1.GetOptions{})).Spec.Template.Spec.Containers[0].Image
	e := l.run(t, "run", "--kubeconfig", l.asAdmin, "--toleration", taint, "--registry", mirror, "--image", "coredns="+coreDNS, "--pull-secret", "vendor/pull",
		"--focus", "fsgroup/volume/*,dns/claim/nslookup/svc-ns,dns/policy/default-on-host/resolv-*")
	g.Expect(e.code).To(gomega.Equal(ExitOK))
	g.Expect(e.ids(results.Pass)).To(gomega.ContainElements("fsgroup/volume/secret", "dns/claim/nslookup/svc-ns"))
	g.Expect(e.ids(results.NotRun)).To(gomega.ConsistOf("dns/policy/default-on-host/resolv-conf"))
}

func (l *vendorLab) privileged(t *testing.T, g *gomega.WithT) {
	e := l.run(t, "run", "--kubeconfig", l.asAdmin, "--toleration", taint, "--registry", mirror, "--privileged",
		"--image", "helper=vendor.example/driver:latest", "--image", "registrar=vendor.example/registrar:v1", "--image", "provisioner=vendor.example/provisioner:v1",
		"--focus", "fsgroup/volume/local,fsgroup/volume/csi-dynamic,*/volume/host-path-class")
	g.Expect(e.code).To(gomega.Equal(ExitOK))
	g.Expect(e.ids(results.Pass)).To(gomega.HaveLen(2))
	g.Expect(e.ids(results.NotRun)).To(gomega.ConsistOf("fsgroup/volume/host-path-class"), "a class that was not named")
}

func (l *vendorLab) interruptedRun(t *testing.T, g *gomega.WithT) {
	process, wait := l.start(t, onClass(l.asAccount, "good")...)
	l.awaitVolumeInUse(t, g)
	g.Expect(process.Signal(os.Interrupt)).To(gomega.Succeed())
	g.Expect(wait().code).To(gomega.Equal(ExitInterrupted))
}

func (l *vendorLab) ginkgoExample(t *testing.T, g *gomega.WithT) {
	output, err := exec.CommandContext(t.Context(), "go", "test", "-v", "-count=1", "../../examples/ginkgo", "-args", "-ginkgo.no-color",
		"-cluster", l.asAccount, "-class", "good", "-namespace", "podproof", "-shell", cluster.PulledImages(mirror)[cluster.RoleShell], "-focus", "fsgroup/class/no*").CombinedOutput()
	g.Expect(err).NotTo(gomega.HaveOccurred(), string(output))
	g.Expect(string(output)).To(gomega.ContainSubstring("2 Passed | 0 Failed"))
}
