package test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

// Each of these starts several pods in turn, so a fault after the first mount leaves work to void.
var (
	onNFS       = []string{"run", "--focus", "fsgroup/claim/root-match*"}
	onDirectory = []string{"run", "--focus", "fsgroup/second-mount/*", "--label-filter", "csi && !nfs && !multi-node"}
)

// awaitMounts waits until a case's pod runs, and so has its volumes.
func (c *command) awaitMounts() {
	c.t.Helper()
	c.awaitSaying(`running \d+ case`)
	c.await("a case's pod ran", func() bool {
		pods, _ := c.onControlPlane("kubectl get pods -A --field-selector status.phase=Running")
		return strings.Contains(pods, "-fsgroup-")
	})
}

func TestFaultNFSServer(t *testing.T) {
	for name, fault := range map[string]struct{ script, cause string }{
		"killed":  {"pkill -KILL ganesha.nfsd", "the NFS server exited with 137"},
		"deleted": {"kubectl delete pods -A -l app=nfs-server --wait=false", "the NFS server was deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTidyUser(t).start(onNFS...)
			c.awaitMounts()
			c.doOnControlPlane(fault.script)
			c.breaksWith(fault.cause)
		})
	}
}

func TestFaultEmulatedNodeDies(t *testing.T) {
	c := newTidyUser(t).start(onNFS...)
	c.awaitMounts()
	qemu, found := findProcess(func(p hostProcess) bool {
		return strings.HasPrefix(p.line, "qemu-system") && strings.Contains(p.line, c.cluster())
	})
	if !found {
		c.exits(0)
		t.Skip("this kernel mounts NFS itself")
	}
	c.Expect(syscall.Kill(qemu.pid, syscall.SIGKILL)).To(Succeed())
	c.breaksWith("the emulated node stopped")
}

// keptIsClean holds that a run left nothing in the cluster that it kept, and that the next run passes there.
func (c *command) keptIsClean() {
	c.t.Helper()
	c.Eventually(func() (string, error) {
		return c.onControlPlane(`kubectl get pv,pvc,csidrivers -A -o name; kubectl get namespaces -l podproof.dev/run -o name
			grep kubernetes.io~csi /proc/mounts || true`)
	}).WithTimeout(noticeTimeout).WithPolling(pause).Should(BeEmpty())
	c.run(append(onDirectory, "--reuse", c.cluster())...).exits(0)
}

func TestFaultInAKeptCluster(t *testing.T) {
	kept := newTidyUser(t).keep("--focus", "fsgroup/volume/empty-dir")
	reuse := slices.Concat(onDirectory, []string{"--reuse", kept.cluster()})

	t.Run("driver-crashes", func(t *testing.T) {
		c := kept.in(t).start(reuse...)
		c.awaitMounts()
		c.doOnControlPlane("pkill -KILL -f '^/podproof-helper driver'")
		c.breaksWith("the CSI driver, lab driver \\(directory\\), exited with 137")
		c.keptIsClean()
	})
	t.Run("api-server-away", func(t *testing.T) {
		c := kept.in(t).start(reuse...)
		c.awaitMounts()
		c.doOnControlPlane(`cd /etc/kubernetes; mv manifests/kube-apiserver.yaml .; pkill -KILL kube-apiserver || true
			sleep 20; mv kube-apiserver.yaml manifests`)
		c.breaksWith("the API server stopped answering")
		c.keptIsClean()
	})
	t.Run("admission-refuses", func(t *testing.T) {
		c := kept.in(t)
		kept.doOnControlPlane("kubectl apply -f - <<EOF\n" + refusePods + "EOF")
		defer kept.doOnControlPlane("kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding refuse")
		c.Eventually(func() string {
			said, _ := kept.onControlPlane("kubectl run probe --image none --labels podproof.dev/run=x --dry-run=server")
			return said
		}).WithTimeout(noticeTimeout).Should(ContainSubstring("no pods today"))
		run := c.start("run", "--reuse", kept.cluster(), "--label-filter", "claims && !nfs && !timed && !multi-node").breaksWith("no pods today")
		c.Expect(run.Cases).To(HaveEach(And(HaveField("Verdict", results.Error), HaveField("Reason", ContainSubstring("no pods today")))))
	})
}

const refusePods = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    objectSelector: {matchExpressions: [{key: podproof.dev/run, operator: Exists}]}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "false", message: no pods today}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}
`
