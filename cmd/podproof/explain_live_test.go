package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/suites"
)

// For each check a faulty workload runs, and the printed fix must cure it. Other pods get stuck for five further
// reasons, which explain must tell from a walk. Its account may only read.
func TestLiveExplainFindsAndFixes(t *testing.T) {
	skipUnlessLive(t)
	g, lender := gomega.NewWithT(t), clusterLender{make(chan cases.Env), make(chan struct{})}
	plan, err := suites.Select([]cases.Suite{lender}, results.Selection{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	options, err := runner.DefaultOptions()
	g.Expect(err).NotTo(gomega.HaveOccurred())
	options.OutDir, options.Progress = t.TempDir(), func(message string) { t.Log(message) }
	used := false
	_, err = runner.Run(t.Context(), options, plan, func(*suites.Execution) {
		defer close(lender.returned)
		env := <-lender.lent
		used = true
		// In subtests, a failure cannot skip the teardown.
		var w ward
		if !t.Run("set-up", func(sub *testing.T) { w = newWard(sub, env, t.TempDir()) }) {
			return
		}
		trials := map[finding.Check]func(*testing.T){
			finding.SlowWalk: w.longWalk, finding.FSGroupIgnored: w.fsGroupIgnored, finding.NoAccess: w.noAccess,
			finding.ModeWidened: w.modeWidened, finding.SharedVolume: w.sharedVolume, finding.MisplacedField: w.misplacedField,
			finding.DNSHostNetwork: w.dnsHostNetwork, finding.DNSNameFails: w.dnsNameFails,
			finding.DNSWaitLoop: w.dnsWaitLoop, finding.DNSNameservers: w.dnsNameservers,
		}
		// They mostly wait, and t.Parallel would run only as many as there are processors.
		var running sync.WaitGroup
		for _, check := range finding.Checks {
			if check != finding.SlowWalk {
				running.Go(func() { t.Run(check.Name, trials[check]) })
			}
		}
		t.Run("other causes", w.otherCauses)
		running.Wait()
		// This one sizes a walk by timing a shorter one, which the others' load would distort.
		t.Run(finding.SlowWalk.Name, trials[finding.SlowWalk])
	})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(used).To(gomega.BeTrue())
}

// clusterLender is a suite that hands its cluster to the test.
type clusterLender struct {
	lent     chan cases.Env
	returned chan struct{}
}

func (clusterLender) Name() string { return "explain" }

func (clusterLender) Cases() []cases.Info {
	return []cases.Info{{ID: "explain/live", Images: append(walkedVolume.Images(), cluster.RoleMusl, cluster.RoleGlibc)}}
}

func (l clusterLender) Run(_ context.Context, env cases.Env, _ []string, _ func(cases.Outcome)) error {
	l.lent <- env
	<-l.returned
	return nil
}

// ward is a namespace for faulty workloads.
type ward struct {
	cases.Env
	namespace string
	// reader is a kubeconfig with the roles of the manual, and no other. It gets the second from the long walk.
	reader string
}

func newWard(t *testing.T, env cases.Env, dir string) ward {
	g, ctx, w := gomega.NewWithT(t), t.Context(), ward{Env: env, reader: filepath.Join(dir, "reader")}
	var err error
	w.namespace, err = w.Cluster.CreateNamespace(ctx, "explain")
	g.Expect(err).NotTo(gomega.HaveOccurred())

	role, _ := manualRoles(t)
	w.grant(t, role)
	token, err := w.Cluster.API.CoreV1().ServiceAccounts(w.namespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(os.Rename(kubeconfigFor(t, w.Cluster.Resources().GetConfig(), token.Status.Token), w.reader)).To(gomega.Succeed())
	return w
}

func (w ward) grant(t *testing.T, role *rbacv1.ClusterRole) {
	gomega.NewWithT(t).Expect(w.Cluster.Create(t.Context(), role, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: w.namespace, Name: "default"}},
	})).To(gomega.Succeed())
}

// run gives the standard output of an explain that succeeds.
func (w ward) run(t *testing.T, g gomega.Gomega, args ...string) string {
	if args[0] != "-A" {
		args = append(args, "-n", w.namespace)
	}
	code, stdout, stderr := podproof(t, suites.All, append([]string{"explain", "--kubeconfig", w.reader}, args...)...)
	g.Expect(code).To(gomega.Equal(0), stderr)
	return stdout
}

func (w ward) answer(t *testing.T, g gomega.Gomega, target string) (answer explain.Answer) {
	g.Expect(json.Unmarshal([]byte(w.run(t, g, target, "-o", "json")), &answer)).To(gomega.Succeed())
	return answer
}

// await waits for the diagnosis of the target's one pod, and logs the text.
func (w ward) await(t *testing.T, target string, verdict explain.Verdict, cause explain.Cause) explain.Pod {
	g := gomega.NewWithT(t)
	var answer explain.Answer
	g.Eventually(func(g gomega.Gomega) {
		answer = w.answer(t, g, target)
		g.Expect(answer.Pods[0].Diagnoses).To(gomega.ConsistOf(gomega.And(gomega.HaveField("Verdict", verdict), gomega.HaveField("Cause", cause))))
		g.Expect(answer.Incomplete).To(gomega.BeFalse(), "the role must be enough")
		g.Expect(answer.Notes).To(gomega.Or(gomega.BeEmpty(), gomega.ConsistOf(gomega.ContainSubstring("nodes/proxy"))))
	}, 90*time.Second, time.Second).Should(gomega.Succeed())
	began := time.Now()
	text := w.run(t, g, target)
	t.Logf("explain %s took %s:\n%s", target, time.Since(began).Round(time.Millisecond), text)
	return answer.Pods[0]
}

// pod has an fsGroup, and mounts the source as the volume data.
func (w ward) pod(t *testing.T, name string, source corev1.VolumeSource) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, Spec: w.mounting(t, source, withGroup(corev1.PodSecurityContext{}))}
}

// walkedVolume is of the lab driver, so that the kubelet's metric for local PVs is the long walk's alone.
var walkedVolume = storage.Spec{
	Kind: storage.CSIStatic, Driver: storage.Driver{Backing: storage.BackingDirectory, Policy: storage.PolicyFile},
	AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
}

func (w ward) volume(t *testing.T, spec storage.Spec) *storage.Volume {
	volume, err := w.Storage.Create(t.Context(), w.namespace, spec)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return volume
}

// claim creates a claim without a class, for the PV of that name if there is one.
func (w ward) claim(t *testing.T, name, pv string) corev1.VolumeSource {
	gomega.NewWithT(t).Expect(w.Cluster.Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(""), VolumeName: pv, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: oneGiB},
		},
	})).To(gomega.Succeed())
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

var oneGiB = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

// Most of these pods have a volume that the kubelet does walk, so only the evidence can clear fsGroup.
func (w ward) otherCauses(t *testing.T) {
	g, ctx := gomega.NewWithT(t), t.Context()
	image := w.pod(t, "image", w.volume(t, walkedVolume).Source)
	// Nothing listens there, and the pull never leaves the node.
	image.Spec.Containers[0].Image = "localhost:1/absent"

	chown := w.pod(t, "chown", w.volume(t, walkedVolume).Source)
	fixer := *chown.Spec.Containers[0].DeepCopy()
	fixer.Name, fixer.Command = "fix", []string{"sh", "-c", "while chown -R 1001 /data; do sleep 1; done"}
	chown.Spec.InitContainers = []corev1.Container{fixer}

	g.Expect(w.Cluster.Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "unattached"}, Spec: corev1.PersistentVolumeSpec{
		Capacity: oneGiB, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		ClaimRef:               &corev1.ObjectReference{Namespace: w.namespace, Name: "attach"},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "absent.podproof.dev", VolumeHandle: "h", FSType: "ext4"}},
	}})).To(gomega.Succeed())

	unusedVolume := w.volume(t, walkedVolume)
	unused := w.pod(t, "unused", unusedVolume.Source)
	unused.Spec.Containers[0].VolumeMounts = nil

	stuck := map[explain.Cause]*corev1.Pod{
		explain.CauseImage: image, explain.CauseChown: chown,
		explain.CauseAttach: w.pod(t, "attach", w.claim(t, "attach", "unattached")),
		explain.CauseClaim:  w.pod(t, "claim", w.claim(t, "unbound", "")),
		explain.CauseMount:  w.pod(t, "mount", corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}),
	}
	for _, pod := range stuck {
		g.Expect(w.Cluster.Create(ctx, pod)).To(gomega.Succeed())
		defer func() { g.Expect(w.Cluster.Delete(ctx, pod)).To(gomega.Succeed()) }()
	}
	for cause, pod := range stuck {
		w.await(t, "pod/"+pod.Name, explain.NotFSGroup, cause)
	}

	g.Expect(w.Cluster.StartPod(ctx, unused, w.Cluster.Node().Timeout())).To(gomega.Succeed())
	g.Expect(w.await(t, "pod/unused", explain.Started, "").Volumes).To(gomega.ConsistOf(gomega.HaveField("Action", ownership.None)))
	g.Expect(w.onDisk(t, unusedVolume, `stat -c %g .`)).To(gomega.Equal("0\n"))
	g.Expect(w.Cluster.DeletePod(ctx, unused, w.Cluster.Node().Timeout())).To(gomega.Succeed())
}

// onDisk runs a script in the volume's directory.
func (w ward) onDisk(t *testing.T, volume *storage.Volume, script string, args ...string) string {
	command := append([]string{"sh", "-ec", `cd "$0"; ` + script, volume.Disk.Path}, args...)
	output, err := w.Cluster.Run(t.Context(), volume.Disk.Pod, cluster.Command{Args: command})
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	return output
}
