package main

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/explain/finding"
)

// The name of the musl role's image says musl or alpine, and so leads explain to the right guesses.

const dnsPatience = time.Minute

// withService gives a spec whose variable TARGET names a new Service, and whose failing lookups end soon.
func (w ward) withService(t *testing.T, role cluster.Role, name, ending string, options ...corev1.PodDNSConfigOption) corev1.PodSpec {
	gomega.NewWithT(t).Expect(w.Cluster.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	})).To(gomega.Succeed())
	spec := w.spec(t, role)
	spec.Containers[0].Env = []corev1.EnvVar{{Name: "TARGET", Value: name + "." + w.namespace + ending}}
	spec.DNSConfig = &corev1.PodDNSConfig{Options: append(options, corev1.PodDNSConfigOption{Name: "timeout", Value: new("1")})}
	return spec
}

// prints waits until the script's output, in the workload's present pod, matches.
func (w ward) prints(t *testing.T, name, script string, matcher gomega.OmegaMatcher) {
	t.Helper()
	gomega.NewWithT(t).Eventually(func() []string { return strings.Fields(w.sh(t, name, script).Stdout) }, dnsPatience, time.Second).Should(matcher)
}

// exitCodeOf is a script that prints 0 if the C library finds the name, and 2 if it does not.
func exitCodeOf(name string) string { return "getent ahosts " + name + " >/dev/null; echo $?; " }

func (w ward) dnsHostNetwork(t *testing.T) {
	const name = "on-host"
	spec := w.withService(t, cluster.RoleGlibc, name, ".svc.cluster.local.")
	spec.HostNetwork = true
	w.deploy(t, name, spec)
	w.prints(t, name, exitCodeOf("$TARGET"), gomega.HaveExactElements("2"))
	w.fix(t, name, finding.DNSHostNetwork)
	w.prints(t, name, exitCodeOf("$TARGET"), gomega.HaveExactElements("0"))
}

func (w ward) dnsNameFails(t *testing.T) {
	const name = "few-dots"
	w.deploy(t, name, w.withService(t, cluster.RoleMusl, name, ".svc", corev1.PodDNSConfigOption{Name: "ndots", Value: new("2")}))
	w.prints(t, name, exitCodeOf(name)+exitCodeOf("$TARGET"), gomega.HaveExactElements("0", "2"))
	w.fix(t, name, finding.DNSNameFails)
	w.prints(t, name, exitCodeOf("$TARGET"), gomega.HaveExactElements("0"))
}

func (w ward) dnsWaitLoop(t *testing.T) {
	const name = "waiting"
	g, spec := gomega.NewWithT(t), w.withService(t, cluster.RoleMusl, name, "")
	wait := *spec.Containers[0].DeepCopy()
	wait.Name, wait.Command = "wait", []string{"sh", "-c", "until nslookup " + name + "; do sleep 1; done"}
	spec.InitContainers = []corev1.Container{wait}
	w.deploy(t, name, spec)
	w.prints(t, name, exitCodeOf(name)+"nslookup "+name+" >/dev/null; echo $?", gomega.HaveExactElements("0", "1"))
	ready := func() bool { return w.ready(t, name) }
	g.Consistently(ready, 5*time.Second, time.Second).Should(gomega.BeFalse(), "the Service resolves, and the loop must go on all the same")
	w.fix(t, name, finding.DNSWaitLoop)
	g.Eventually(ready, dnsPatience, time.Second).Should(gomega.BeTrue())
}

func (w ward) dnsNameservers(t *testing.T) {
	const name = "two-servers"
	spec := w.withService(t, cluster.RoleGlibc, name, ".svc.cluster.local.", corev1.PodDNSConfigOption{Name: "rotate"})
	spec.DNSConfig.Nameservers = []string{w.nameserverWithoutNames(t)}
	w.deploy(t, name, spec)
	// Each process starts at a random nameserver.
	lookups := strings.Repeat(exitCodeOf("$TARGET"), 30)
	w.prints(t, name, lookups, gomega.ContainElements("0", "2"))
	w.fix(t, name, finding.DNSNameservers)
	gomega.NewWithT(t).Expect(w.sh(t, name, lookups).Stdout).To(gomega.Equal(strings.Repeat("0\n", 30)))
}

// nameserverWithoutNames starts a CoreDNS that answers NXDOMAIN, as a public server does for a Service, and gives its address.
func (w ward) nameserverWithoutNames(t *testing.T) string {
	g, ctx := gomega.NewWithT(t), t.Context()
	coreDNS, err := w.Cluster.API.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	pod := cluster.AsRoot(cluster.IdlePod(w.namespace, "no-names", w.Cluster.Node(), coreDNS.Spec.Template.Spec.Containers[0].Image))
	config := &corev1.ConfigMap{ObjectMeta: *pod.ObjectMeta.DeepCopy(), Data: map[string]string{"Corefile": ". {\n template ANY ANY {\n rcode NXDOMAIN\n }\n}\n"}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: config.Name}},
	}}}
	server := &pod.Spec.Containers[0]
	server.Command, server.Args = nil, []string{"-conf", "/config/Corefile"}
	server.VolumeMounts = []corev1.VolumeMount{{Name: "config", MountPath: "/config"}}
	g.Expect(w.Cluster.Create(ctx, config)).To(gomega.Succeed())
	g.Expect(w.Cluster.StartPod(ctx, pod, w.Cluster.Node().Timeout())).To(gomega.Succeed())
	return pod.Status.PodIP
}
