package main

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/explain/finding"
)

// These run a faulty workload as a Deployment, and apply the fix that explain prints for it.

const rolloutTimeout = 3 * time.Minute

// spec has one idle container, main.
func (w ward) spec(t *testing.T, role cluster.Role) corev1.PodSpec {
	image, err := w.Cluster.Image(role)
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	spec := cluster.IdlePod(w.namespace, "", w.Cluster.Node(), image).Spec
	spec.RestartPolicy = corev1.RestartPolicyAlways
	return spec
}

func (w ward) deployment(name string, spec corev1.PodSpec) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			// A pod that overlaps with the last would find a local PV mounted, and not be walked.
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

func (w ward) deploy(t *testing.T, name string, spec corev1.PodSpec) {
	g, deployment := gomega.NewWithT(t), w.deployment(name, spec)
	g.Expect(w.Cluster.Create(t.Context(), deployment)).To(gomega.Succeed())
	t.Cleanup(func() {
		g.Expect(w.Cluster.Delete(context.WithoutCancel(t.Context()), deployment)).To(gomega.Succeed())
	})
}

// patch does what kubectl patch does.
func (w ward) patch(t *testing.T, target, patch string) {
	var err error
	if name, isDriver := strings.CutPrefix(target, "csidriver/"); isDriver {
		_, err = w.Cluster.API.StorageV1().CSIDrivers().Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	} else {
		name = strings.TrimPrefix(target, "deployment/")
		_, err = w.Cluster.API.AppsV1().Deployments(w.namespace).Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	}
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
}

func (w ward) restart(t *testing.T, name string) {
	w.patch(t, "deployment/"+name, `{"spec":{"template":{"metadata":{"annotations":{"restarted":"`+time.Now().String()+`"}}}}}`)
}

// rolledOut reports whether the Deployment's one pod is of its present template, and whether that is ready.
func (w ward) rolledOut(t *testing.T, name string) (present, ready bool) {
	d, err := w.Cluster.API.AppsV1().Deployments(w.namespace).Get(t.Context(), name, metav1.GetOptions{})
	gomega.NewWithT(t).Expect(err).NotTo(gomega.HaveOccurred())
	present = d.Status.ObservedGeneration == d.Generation && d.Status.Replicas == 1 && d.Status.UpdatedReplicas == 1
	return present, present && d.Status.ReadyReplicas == 1
}

func (w ward) ready(t *testing.T, name string) bool {
	_, ready := w.rolledOut(t, name)
	return ready
}

// current waits until a container or an init container runs in the pod of the present template.
func (w ward) current(t *testing.T, name string) (pod *corev1.Pod, container string) {
	t.Helper()
	gomega.NewWithT(t).Eventually(func(g gomega.Gomega) {
		present, _ := w.rolledOut(t, name)
		g.Expect(present).To(gomega.BeTrue(), "the rollout of %s", name)
		pods, err := w.Cluster.API.CoreV1().Pods(w.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + name})
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(pods.Items).To(gomega.HaveLen(1))
		pod = &pods.Items[0]
		for _, status := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
			if status.State.Running != nil {
				container = status.Name
			}
		}
		g.Expect(container).NotTo(gomega.BeEmpty(), "%v", w.Cluster.EventLines(t.Context(), pod))
	}, rolloutTimeout, time.Second).Should(gomega.Succeed())
	return pod, container
}

func (w ward) sh(t *testing.T, name, script string) (output cluster.Output) {
	t.Helper()
	// An init container may end between the look and the command.
	gomega.NewWithT(t).Eventually(func() (err error) {
		pod, container := w.current(t, name)
		output, err = w.Cluster.Exec(t.Context(), pod, cluster.Command{Container: container, Args: []string{"sh", "-c", script}})
		return err
	}, rolloutTimeout, time.Second).Should(gomega.Succeed())
	return output
}

// fix waits for the finding, applies its command, and sees the finding gone once the new pod runs.
func (w ward) fix(t *testing.T, name string, check finding.Check) {
	t.Helper()
	g, heading := gomega.NewWithT(t), ": "+check.Name+": "
	var text string
	g.Eventually(func(g gomega.Gomega) string {
		text = w.run(t, g, "deploy/"+name)
		return text
	}, rolloutTimeout, time.Second).Should(gomega.ContainSubstring(heading))
	w.apply(t, text, check)
	w.current(t, name)
	g.Expect(w.run(t, g, "deploy/"+name)).NotTo(gomega.ContainSubstring(heading))
}

// apply takes the command of the check's finding from the text, has a shell split it, and sends its patch.
func (w ward) apply(t *testing.T, text string, check finding.Check) {
	t.Helper()
	t.Log("\n" + text)
	g := gomega.NewWithT(t)
	command := regexp.MustCompile(`(?m)^\w+: ` + check.Name + `: .*\n(?: .*\n)*? +(kubectl .* -p .*)$`).FindStringSubmatch(text)
	g.Expect(command).NotTo(gomega.BeNil(), "the finding has no command")
	lines, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf '%s\n' "$@"; }; `+command[1]).Output()
	g.Expect(err).NotTo(gomega.HaveOccurred())
	words := regexp.MustCompile(`(?m)^patch\n(.*)\n(?:-n\n` + w.namespace + `\n)?-p\n(.*)\n\z`).FindStringSubmatch(string(lines))
	g.Expect(words).NotTo(gomega.BeNil(), "%s", lines)
	w.patch(t, words[1], words[2])
}
