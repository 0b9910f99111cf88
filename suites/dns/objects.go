package dns

import (
	"context"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const (
	webPort = 8080
	// pagePrefix and its namespace are the page that a web pod serves.
	pagePrefix = "served from "
	resolvConf = "/etc/resolv.conf"
	// scratchDir is where a pod mounts its emptyDir, if it has one.
	scratchDir = "/scratch"
	nobody     = 65534
)

func webLabels() map[string]string { return map[string]string{"app": "web"} }

func (s *site) services() (nginx, otherNginx, headless, external *corev1.Service) {
	service := func(namespace, name string) *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       corev1.ServiceSpec{Selector: webLabels(), Ports: []corev1.ServicePort{{Port: webPort}}},
		}
	}
	nginx, otherNginx = service(s.namespace, "nginx"), service(s.other, "nginx")
	headless, external = service(s.namespace, "headless"), service(s.namespace, "external")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	external.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: s.externalTarget()}
	return nginx, otherNginx, headless, external
}

func (s *site) createServices(ctx context.Context) error {
	nginx, otherNginx, headless, external := s.services()
	if err := s.cluster.Create(ctx, nginx, otherNginx, headless, external); err != nil {
		return err
	}
	s.serviceIP, s.otherServiceIP = nginx.Spec.ClusterIP, otherNginx.Spec.ClusterIP
	return nil
}

// newPod returns a pod without containers that meets the Pod Security level restricted.
func (s *site) newPod(namespace, name string) *corev1.Pod {
	pod := cluster.IdlePod(namespace, name, s.cluster.Node(), "")
	pod.Spec.Containers = nil
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	return pod
}

func restrictedContainer(name, image string) corev1.Container {
	idle := cluster.IdleContainer(name, image)
	idle.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	return idle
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

// clientPod returns a pod with the DNS settings and one idle container for each role.
func (s *site) clientPod(name string, settings resolver.Pod, roles ...cluster.Role) (*corev1.Pod, error) {
	pod := s.newPod(settings.Namespace, name)
	for _, role := range roles {
		image, err := s.cluster.Image(role)
		if err != nil {
			return nil, err
		}
		pod.Spec.Containers = append(pod.Spec.Containers, restrictedContainer(container(role), image))
	}
	pod.Spec.DNSPolicy, pod.Spec.HostNetwork = settings.Policy, settings.HostNetwork
	config := &corev1.PodDNSConfig{Nameservers: settings.Config.Nameservers, Searches: settings.Config.Search}
	for _, text := range settings.Config.Options {
		option := corev1.PodDNSConfigOption{Name: text}
		if name, value, ok := strings.Cut(text, ":"); ok {
			option = corev1.PodDNSConfigOption{Name: name, Value: &value}
		}
		config.Options = append(config.Options, option)
	}
	if len(config.Nameservers)+len(config.Searches)+len(config.Options) > 0 {
		pod.Spec.DNSConfig = config
	}
	return pod, nil
}

const nodeFileMount = "/node-resolv-conf"

// webPod is the pod behind the namespace's Services, with the node's file mounted if one is named.
func (s *site) webPod(namespace, nodeFile string) (*corev1.Pod, error) {
	pod, err := s.clientPod("web", resolver.Pod{Namespace: namespace, Policy: corev1.DNSDefault}, cluster.RoleShell)
	if err != nil {
		return nil, err
	}
	pod.Labels = webLabels()
	pod.Spec.Containers[0].Command = fixtures.Script("dns-web", scratchDir, strconv.Itoa(webPort), pagePrefix+namespace)
	mountEverywhere(pod, scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if nodeFile != "" {
		mountEverywhere(pod, nodeFileMount, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: nodeFile}})
	}
	return pod, nil
}

func (s *site) startWeb(ctx context.Context, namespace, nodeFile string) (*corev1.Pod, error) {
	pod, err := s.webPod(namespace, nodeFile)
	if err != nil {
		return nil, err
	}
	return pod, s.startPod(ctx, pod)
}

// startMainWeb also reads the node's resolv.conf: the file itself where it may, or else what dnsPolicy Default gives.
func (s *site) startMainWeb(ctx context.Context) (*corev1.Pod, error) {
	pod, err := s.startWeb(ctx, s.namespace, s.nodeFile)
	if err != nil {
		return nil, err
	}
	file := resolvConf
	if s.nodeFile != "" {
		file = nodeFileMount
	}
	text, err := s.cluster.Run(ctx, pod, cluster.Command{Args: []string{"cat", file}})
	s.webIP, s.kubelet.Node = pod.Status.PodIP, resolver.Parse(text)
	return pod, err
}
