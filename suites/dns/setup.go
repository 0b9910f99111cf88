package dns

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cleanup"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// setUp is what the cases of one Run share. Each part starts when a case first needs it.
type setUp struct {
	layout
	cluster *cluster.Cluster
	// nodeFile is the path of the node's resolv.conf, or "" where the suite may not mount it.
	nodeFile string

	// web also fills in the layout's webIP and the node's settings, which may be read only after it.
	web                                        func() (*corev1.Pod, error)
	clusterServer, ownServer, noUpstreamServer func() (*server, error)
	otherWeb, servicesKnown, large             func() error

	// tracing ends the streams of the servers' logs.
	tracing     context.Context //nolint:containedctx // The streams outlive the calls that open them.
	stopTracing context.CancelFunc
	marks       atomic.Int64
	// hostNetwork is held during lookups from the node's address, which all pods on its network share.
	hostNetwork sync.Mutex
	// Every pod is deleted before any is waited for, so that they end side by side.
	deletions, waits cleanup.Stack
}

func newSetUp(ctx context.Context, c *cluster.Cluster, owned bool) *setUp {
	s := &setUp{cluster: c, layout: layout{owned: owned, kubelet: resolver.Kubelet{Domain: usualDomain}}}
	s.tracing, s.stopTracing = context.WithCancel(ctx)
	s.web = sync.OnceValues(func() (*corev1.Pod, error) { return s.startWeb(ctx) })
	s.otherWeb = sync.OnceValue(func() error { return s.startPod(ctx, s.webPod(s.other)) })
	s.ownServer = sync.OnceValues(func() (*server, error) { return s.startOwnServer(ctx, "server", rootUpstream) })
	s.noUpstreamServer = sync.OnceValues(func() (*server, error) { return s.startOwnServer(ctx, "no-upstream", deadUpstream) })
	s.clusterServer = sync.OnceValues(func() (*server, error) {
		if !owned {
			return &server{}, nil
		}
		return s.adoptCoreDNS(ctx)
	})
	s.servicesKnown = sync.OnceValue(func() error {
		if _, err := s.clusterServer(); err != nil {
			return err
		}
		return s.awaitServices(ctx, s.kubelet.ClusterDNS[0], usualServices...)
	})
	s.large = sync.OnceValue(func() error {
		s.cluster.Step("Create a headless Service with 100 endpoints.")
		large, endpoints := largeObjects(s.namespace)
		// Kubernetes' own roles edit and admin may not write EndpointSlices.
		if err := s.cluster.Create(ctx, large, endpoints); apierrors.IsForbidden(err) {
			return cluster.UnavailableError("the account may not create a headless Service with an EndpointSlice")
		} else if err != nil {
			return err
		}
		return s.awaitServices(ctx, s.kubelet.ClusterDNS[0], largeService+".NS")
	})
	return s
}

// readKubelet learns the cluster's DNS settings from anywhere but a pod's resolv.conf, which is under test.
func (s *setUp) readKubelet(ctx context.Context) error {
	node := s.cluster.Node().Name
	body, err := s.cluster.API.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy", "configz").DoRaw(ctx)
	if !s.owned && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) {
		return s.readKubeDNS(ctx)
	}
	var configz struct {
		KubeletConfig struct {
			ClusterDNS                []string
			ClusterDomain, ResolvConf string
		}
	}
	if err = cmp.Or(err, json.Unmarshal(body, &configz)); err != nil {
		return fmt.Errorf("read the kubelet's configuration on node %s: %w", node, err)
	}
	s.kubelet.ClusterDNS, s.kubelet.Domain = configz.KubeletConfig.ClusterDNS, configz.KubeletConfig.ClusterDomain
	if s.owned {
		s.nodeFile = configz.KubeletConfig.ResolvConf
	}
	return nil
}

func (s *setUp) readKubeDNS(ctx context.Context) error {
	s.cluster.Step("Find the cluster DNS.")
	address, err := s.cluster.Read(ctx, "CLUSTER_DNS", service(metav1.NamespaceSystem, "kube-dns"), "{.spec.clusterIP}")
	if err != nil {
		return cluster.UnavailableError("the cluster DNS is unknown: allow get on nodes/proxy, or on the Service kube-dns: " + err.Error())
	}
	s.kubelet.ClusterDNS = []string{address}
	return nil
}

func (s *setUp) createNamespaces(ctx context.Context, purpose string) error {
	s.cluster.Step("Create the namespaces that the facts call NS and OTHER.")
	both, ctx := s.cluster.Group(ctx)
	both.Go(func() (err error) { s.namespace, err = s.cluster.CreateNamespace(ctx, purpose); return err })
	both.Go(func() (err error) { s.other, err = s.cluster.CreateNamespace(ctx, purpose+"-b"); return err })
	return both.Wait()
}

func (s *setUp) createServices(ctx context.Context, live group) error {
	// These come first, so a server that knows the usual Services knows them too.
	if slices.ContainsFunc(live, func(c testCase) bool { return c.familyService() != "" }) {
		if err := s.createFamilyServices(ctx); err != nil {
			return err
		}
	}
	s.cluster.Step("Create the Services and the pod behind them, and wait until the cluster DNS knows them.")
	nginx, otherNginx := service(s.namespace, "nginx"), service(s.other, "nginx")
	headless, external := service(s.namespace, "headless"), service(s.namespace, "external")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	external.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: s.externalTarget()}
	err := s.cluster.Create(ctx, nginx, otherNginx, headless, external)
	s.serviceIP, s.otherServiceIP = nginx.Spec.ClusterIP, otherNginx.Spec.ClusterIP
	return err
}

// startWeb also reads the node's resolv.conf: the file itself where it may, or else what dnsPolicy Default gives.
func (s *setUp) startWeb(ctx context.Context) (*corev1.Pod, error) {
	pod, file := s.webPod(s.namespace), "/etc/resolv.conf"
	if s.nodeFile != "" {
		file = nodeFileMount
		mountEverywhere(pod, file, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: s.nodeFile}})
	}
	if err := s.startPod(ctx, pod); err != nil || !s.cluster.Live() {
		return pod, err
	}
	text, err := s.cluster.Run(ctx, pod, cluster.Command{Args: []string{"cat", file}})
	s.webIP, s.kubelet.Node = pod.Status.PodIP, resolver.Parse(text)
	return pod, err
}

// serverFor returns the pod's nameserver, which is empty if the suite cannot read its log.
func (s *setUp) serverFor(settings podSettings) (*server, error) {
	switch {
	case settings.NoUpstream:
		return s.noUpstreamServer()
	case s.usesOwnServer(settings):
		return s.ownServer()
	}
	return s.clusterServer()
}

// newMark returns a name that nothing has asked for yet. It lies in the cluster's domain, so it is never forwarded.
func (s *setUp) newMark() string {
	return fmt.Sprintf("m%d%s%s.", s.marks.Add(1), markLabel, s.kubelet.Domain)
}

func (s *setUp) timeout() time.Duration { return s.cluster.Node().Timeout() }

// startPod starts a pod that close will remove.
func (s *setUp) startPod(ctx context.Context, pod *corev1.Pod) error {
	s.deletions.Push(s.timeout(), func(ctx context.Context) error { return s.cluster.Delete(ctx, pod) })
	s.waits.Push(cleanup.NoTimeout, func(context.Context) error {
		if ctx.Err() != nil {
			return nil
		}
		return s.cluster.DeletePod(ctx, pod, s.timeout())
	})
	return s.cluster.StartPod(ctx, pod, s.timeout())
}

// close removes every pod. After an interrupt it only asks for their removal.
func (s *setUp) close(ctx context.Context) error {
	s.stopTracing()
	return errors.Join(s.deletions.Run(ctx), s.waits.Run(ctx))
}
