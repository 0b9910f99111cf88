package dns

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
)

const (
	// configAnnotation holds a hash of the configuration, so that only a change restarts CoreDNS.
	configAnnotation = "podproof.dev/dns-config"
	rootUpstream     = "127.0.0.1:5300"
	// Nothing listens at deadUpstream.
	deadUpstream = "127.0.0.1:5399"
)

var clusterCoreDNS = metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}

// server is a nameserver whose log the suite reads.
type server struct {
	pod     *corev1.Pod
	address string
	trace   *trace
}

// serverFiles returns the content of /etc/coredns.
func serverFiles(corefile string) map[string]string {
	read := func(name string) string {
		content, _ := fixtures.Files.ReadFile("dns/" + name) // It is embedded.
		return string(content)
	}
	return map[string]string{"Corefile": read(corefile), "root.Corefile": read("root.Corefile"), "root.zone": read("root.zone")}
}

func (s *setUp) serverEnv() []corev1.EnvVar {
	return []corev1.EnvVar{
		{Name: "CLUSTER_DOMAIN", Value: s.kubelet.Domain},
		// CoreDNS logs a query after it has replied. With one thread the next query seldom overtakes it.
		{Name: "GOMAXPROCS", Value: "1"},
	}
}

// adoptCoreDNS makes the cluster's DNS log its queries and forward to the suite's root. It leaves it so:
// the root lives in the same pod, and a later run on this cluster finds nothing to change.
func (s *setUp) adoptCoreDNS(ctx context.Context) (*server, error) {
	files := serverFiles("cluster.Corefile")
	hash := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, files, s.serverEnv())))
	var deployment *appsv1.Deployment
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		deployment, err = s.configureCoreDNS(ctx, files, hash)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("configure CoreDNS: %w", err)
	}

	var pod *corev1.Pod
	err = cluster.Poll(ctx, s.timeout(), func(ctx context.Context) (bool, error) {
		list, err := s.cluster.API.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
			metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector)})
		if err != nil {
			return false, err
		}
		live := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		if len(live) == 1 && live[0].Annotations[configAnnotation] == hash {
			pod = &live[0]
		}
		return pod != nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("wait for CoreDNS to be replaced: %w", err)
	}
	if err := s.cluster.WaitReady(ctx, pod, s.timeout()); err != nil {
		return nil, err
	}
	return s.traceServer(ctx, pod, s.kubelet.ClusterDNS[0])
}

func (s *setUp) configureCoreDNS(ctx context.Context, files map[string]string, hash string) (*appsv1.Deployment, error) {
	config := &corev1.ConfigMap{ObjectMeta: clusterCoreDNS, Data: files}
	if _, err := s.cluster.API.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(ctx, config, metav1.UpdateOptions{}); err != nil {
		return nil, err
	}
	deployments := s.cluster.API.AppsV1().Deployments(metav1.NamespaceSystem)
	deployment, err := deployments.Get(ctx, clusterCoreDNS.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	// One replica keeps all queries in one log. Replacing the pod is faster than the kubelet's refresh of a ConfigMap.
	deployment.Spec.Replicas = new(int32(1))
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
		MaxUnavailable: new(intstr.FromString("100%")), MaxSurge: new(intstr.FromString("100%")),
	}
	template := &deployment.Spec.Template
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, configAnnotation, hash)
	template.Spec.Containers[0].Env = s.serverEnv()
	if probe := template.Spec.Containers[0].ReadinessProbe; probe != nil {
		probe.PeriodSeconds = 1
		probe.TimeoutSeconds = 5
	}
	for _, volume := range template.Spec.Volumes {
		if volume.ConfigMap != nil {
			volume.ConfigMap.Items = nil
		}
	}
	return deployments.Update(ctx, deployment, metav1.UpdateOptions{})
}

// serverImage is the coredns role's, or else the one that the cluster's own DNS runs, which is what a script takes.
func (s *setUp) serverImage(ctx context.Context) (string, error) {
	image, missing := s.cluster.Image(cluster.RoleCoreDNS)
	if missing == nil && s.cluster.Live() {
		return image, nil
	}
	image, err := s.cluster.Read(ctx, "COREDNS_IMAGE", &appsv1.Deployment{ObjectMeta: clusterCoreDNS}, "{.spec.template.spec.containers[0].image}")
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return "", missing
	}
	return image, err
}

// startOwnServer runs CoreDNS in the suite's namespace.
func (s *setUp) startOwnServer(ctx context.Context, name, upstream string) (*server, error) {
	s.cluster.Step("Start a CoreDNS that logs every query, from the cluster's own image.")
	image, err := s.serverImage(ctx)
	if err != nil {
		return nil, err
	}
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}, Data: serverFiles("own.Corefile")}
	if err := s.cluster.Create(ctx, config); err != nil {
		return nil, err
	}
	pod := s.serverPod(name, image, upstream)
	if err := s.startPod(ctx, pod); err != nil {
		return nil, err
	}
	if s.cluster.Live() {
		return s.traceServer(ctx, pod, pod.Status.PodIP)
	}
	address, err := s.cluster.Read(ctx, "SERVER", pod, "{.status.podIP}")
	return &server{pod: pod, address: address}, errors.Join(err, s.awaitServices(ctx, address, usualServices...))
}

// traceServer follows the pod's log, and waits until a query to the address shows there.
func (s *setUp) traceServer(ctx context.Context, pod *corev1.Pod, address string) (*server, error) {
	log, err := s.cluster.API.CoreV1().Pods(pod.Namespace).
		GetLogs(pod.Name, &corev1.PodLogOptions{Follow: true, TailLines: new(int64(0))}).Stream(s.tracing)
	if err != nil {
		return nil, fmt.Errorf("follow the log of pod %s: %w", pod.Name, err)
	}
	traced := &server{pod: pod, address: address, trace: newTrace()}
	go func() {
		defer log.Close()
		traced.trace.follow(log)
	}()

	mark := s.newMark()
	err = cluster.Poll(ctx, s.timeout(), func(ctx context.Context) (bool, error) {
		if _, err := s.probe(ctx, address, mark); err != nil {
			return false, err
		}
		_, seen, err := traced.trace.upTo(mark)
		return seen, err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for pod %s to log the queries sent to %s: %w", pod.Name, address, err)
	}
	return traced, nil
}

var usualServices = []string{"nginx.NS", "nginx.OTHER", "headless.NS", "external.NS"}

// awaitServices waits until the server has heard of the Services.
func (s *setUp) awaitServices(ctx context.Context, address string, services ...string) error {
	var said string
	err := s.cluster.Until(ctx, s.timeout(), func(ctx context.Context) (bool, error) {
		for _, service := range services {
			output, err := s.probe(ctx, address, s.expand(service+".svc.cluster.local."))
			if err != nil {
				return false, err
			} else if output.ExitCode != 0 {
				said = strings.Join(strings.Fields(output.Stdout+" "+output.Stderr), " ")
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the cluster DNS to know the suite's Services: %w; nslookup said: %s", err, said)
	}
	return nil
}

// probe asks that server alone, briefly, from the web pod.
func (s *setUp) probe(ctx context.Context, address, name string) (cluster.Output, error) {
	web, err := s.web()
	if err != nil {
		return cluster.Output{}, err
	}
	return s.cluster.Exec(ctx, web, cluster.Command{Args: []string{"nslookup", s.addressType(), "-timeout=1", name, address}})
}
