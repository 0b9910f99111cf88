package dns

import (
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const (
	webPort = 8080
	// pagePrefix and its namespace are the page that a web pod serves.
	pagePrefix = "served from "
	// scratchDir is where a pod mounts its emptyDir, if it has one.
	scratchDir    = "/scratch"
	nodeFileMount = "/node-resolv-conf"
	nobody        = 65534
)

func webLabels() map[string]string { return map[string]string{"app": "web"} }

func service(namespace, name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Selector: webLabels(), Ports: []corev1.ServicePort{{Port: webPort}}},
	}
}

// mountEverywhere adds a volume, named after its path, to every container.
func mountEverywhere(pod *corev1.Pod, at string, source corev1.VolumeSource) {
	name := path.Base(at)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	for i := range pod.Spec.Containers {
		mount := corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: source.HostPath != nil}
		pod.Spec.Containers[i].VolumeMounts = append(pod.Spec.Containers[i].VolumeMounts, mount)
	}
}

// clientPod returns a pod with the DNS settings and one idle container for each role. It meets the Pod Security level restricted.
func (s *setUp) clientPod(name string, settings resolver.Pod, roles ...cluster.Role) *corev1.Pod {
	pod := cluster.IdlePod(settings.Namespace, name, s.cluster.Node(), "")
	pod.Spec.Containers = lists.Map(roles, func(role cluster.Role) corev1.Container {
		image, _ := s.cluster.Image(role) // Run has refused the cases that lack one.
		return cluster.IdleContainer(container(role), image)
	})
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(nobody))}
	cluster.Restrict(&pod.Spec)
	pod.Spec.DNSPolicy, pod.Spec.HostNetwork = settings.Policy, settings.HostNetwork
	if conf := settings.Config; len(conf.Nameservers)+len(conf.Search)+len(conf.Options) > 0 {
		pod.Spec.DNSConfig = &corev1.PodDNSConfig{Nameservers: conf.Nameservers, Searches: conf.Search, Options: lists.Map(conf.Options, dnsOption)}
	}
	return pod
}

func dnsOption(text string) corev1.PodDNSConfigOption {
	if name, value, ok := strings.Cut(text, ":"); ok {
		return corev1.PodDNSConfigOption{Name: name, Value: &value}
	}
	return corev1.PodDNSConfigOption{Name: text}
}

// webPod is the pod behind the namespace's Services.
func (s *setUp) webPod(namespace string) *corev1.Pod {
	pod := s.clientPod("web", resolver.Pod{Namespace: namespace, Policy: corev1.DNSDefault}, cluster.RoleShell)
	pod.Labels = webLabels()
	pod.Spec.Containers[0].Command = fixtures.Script("dns-web", scratchDir, strconv.Itoa(webPort), pagePrefix+namespace)
	mountEverywhere(pod, scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	return pod
}

// serverPod runs CoreDNS on the ConfigMap of the same name.
func (s *setUp) serverPod(name, image, upstream string) *corev1.Pod {
	pod := s.clientPod(name, resolver.Pod{Namespace: s.namespace}, cluster.RoleCoreDNS)
	main := &pod.Spec.Containers[0]
	main.Image, main.Command, main.Args = image, nil, []string{"-conf", "/etc/coredns/Corefile"}
	main.Env = append(s.serverEnv(), corev1.EnvVar{Name: "CLUSTER_DNS", Value: s.kubelet.ClusterDNS[0]}, corev1.EnvVar{Name: "UPSTREAM", Value: upstream})
	allowPort53(pod)
	// The stock binary carries this capability, and does not start without it.
	main.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	mountEverywhere(pod, "/etc/coredns", corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
	})
	return pod
}

func allowPort53(pod *corev1.Pod) {
	pod.Spec.SecurityContext.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "53"}}
}

// largeObjects are a headless Service and its endpoints. They are in one slice, so a DNS server knows all or none.
func largeObjects(namespace string) (*corev1.Service, *discoveryv1.EndpointSlice) {
	large := service(namespace, largeService)
	large.Spec.ClusterIP, large.Spec.Selector = corev1.ClusterIPNone, nil
	return large, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, Name: largeService, Labels: map[string]string{discoveryv1.LabelServiceName: largeService}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(webPort))}},
		Endpoints: lists.Map(largeAddresses(), func(address string) discoveryv1.Endpoint { return discoveryv1.Endpoint{Addresses: []string{address}} }),
	}
}
