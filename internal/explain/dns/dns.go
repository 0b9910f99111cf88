// Package dns holds explain's checks of DNS. It reads the names that a pod's spec means to look up,
// and asks the resolver's rules what becomes of them.
package dns

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// No object shows the kubelet's settings. These stand for its nameservers, and word them in a message.
const (
	clusterDNS  = "the cluster DNS"
	nodeDNS     = "the node's nameserver"
	usualDomain = "cluster.local"
)

// publicServers know no Service. A range would not do, since some clusters give Services public addresses.
var publicServers = []string{
	"8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "149.112.112.112", "208.67.222.222", "208.67.220.220", "223.5.5.5", "114.114.114.114",
}

func isPublic(server string) bool { return slices.Contains(publicServers, server) }

// pod is a workload's pod with the resolv.conf that it gets.
type pod struct {
	*objects.Workload
	services map[objects.Key]*corev1.Service
	settings resolver.Pod
	domain   string
	conf     resolver.Conf
}

// Check gives the findings on DNS of a workload that runs on Linux. The kubelets' versions are sorted, and may be unknown.
func Check(set *objects.Set, w *objects.Workload, kubelets []*version.Version) []finding.Finding {
	// An API server is no older than its nodes, and what a cluster holds, it has taken.
	p, server := podOf(set, w), version.MajorMinor(1, 999)
	if len(kubelets) > 0 && !set.Live() {
		server = kubelets[len(kubelets)-1]
	}
	if refused := p.refused(server); refused != nil {
		return refused
	}
	return slices.Concat(p.withoutClusterDNS(), p.failingNames(), p.brokenWaits(), p.extraNameservers(), p.ignoredOptions())
}

func podOf(set *objects.Set, w *objects.Workload) *pod {
	p := &pod{Workload: w, services: set.Services, domain: usualDomain, settings: resolver.PodOf(cmp.Or(w.Namespace, metav1.NamespaceDefault), w.Spec)}
	if p.settings.Policy == corev1.DNSNone {
		// A search list that is written out shows the cluster's domain, and the namespace that a file leaves open.
		for _, suffix := range slices.Backward(p.settings.Config.Search) {
			if namespace, domain, found := strings.Cut("."+suffix, ".svc."); found {
				p.domain = strings.TrimSuffix(domain, ".")
				p.settings.Namespace = cmp.Or(w.Namespace, strings.TrimPrefix(namespace, "."), p.settings.Namespace)
			}
		}
	}
	kubelet := resolver.Kubelet{ClusterDNS: []string{clusterDNS}, Domain: p.domain, Node: resolver.Conf{Nameservers: []string{nodeDNS}}}
	p.conf = kubelet.ResolvConf(p.settings).Conf
	return p
}

// asksCluster reports whether the pod's first nameserver may know Services.
func (p *pod) asksCluster() bool {
	return p.conf.Nameservers[0] != nodeDNS && !isPublic(p.conf.Nameservers[0])
}

// ordinal ends the name of a StatefulSet's pod.
var ordinal = regexp.MustCompile(`-\d+$`)

// serviceName gives the full name of the Service, or of its pod, that a host stands for. It is empty unless the host
// says ".svc", or names a Service that was read or a namespace that surely exists.
func (p *pod) serviceName(host string) string {
	host = strings.ToLower(host)
	if strings.HasSuffix(strings.TrimSuffix(host, "."), ".svc."+p.domain) {
		return strings.TrimSuffix(host, ".")
	}
	labels := strings.Split(host, ".")
	count, last := len(labels), labels[len(labels)-1]
	switch {
	case last == "":
	case count > 2 && last == "svc":
		return host + "." + p.domain
	case (count == 2 || count == 3) && p.service(last, labels[count-2]) != nil:
		return host + ".svc." + p.domain
	case (count == 1 || count == 2 && ordinal.MatchString(labels[0])) && p.service(p.settings.Namespace, last) != nil:
		return p.inOwnNamespace(host)
	case count == 2 && (last == p.Namespace || last == metav1.NamespaceDefault || last == metav1.NamespaceSystem):
		return host + ".svc." + p.domain
	}
	return ""
}

func (p *pod) inOwnNamespace(host string) string {
	return host + "." + p.settings.Namespace + ".svc." + p.domain
}

// service allows for charts, which name the namespace in some files and not in others. It is nil if none was read.
func (p *pod) service(namespace, name string) *corev1.Service {
	named := p.services[objects.Key{Namespace: namespace, Name: name}]
	if namespace == p.settings.Namespace {
		return cmp.Or(named, p.services[objects.Key{Name: name}])
	}
	return named
}

// onlyIPv6 reports whether the full name is that of a Service, or of its pod, that is known to have no IPv4 address.
func (p *pod) onlyIPv6(full string) bool {
	labels := strings.Split(strings.TrimSuffix(full, ".svc."+p.domain), ".")
	if len(labels) < 2 {
		return false
	}
	service := p.service(labels[len(labels)-1], labels[len(labels)-2])
	return service != nil && slices.Equal(service.Spec.IPFamilies, []corev1.IPFamily{corev1.IPv6Protocol}) &&
		ptr.Deref(service.Spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack) == corev1.IPFamilyPolicySingleStack
}

// predict looks the host up where only the full name exists. With an empty one, nothing does.
func (p *pod) predict(program client, host, full string) resolver.Prediction {
	world := resolver.World{Addresses: map[string][]string{full: {"192.0.2.1"}}}
	if p.onlyIPv6(full) {
		world.Addresses[full] = []string{"2001:db8::1"}
	}
	// Each client here is one that the rules describe.
	prediction, _ := resolver.Predict(resolver.Lookup{Client: program.kind, Version: program.version, Name: strings.ToLower(host), Conf: p.conf}, world)
	return prediction
}

// spelledOut is the full name as a fix can give it. It is not exact where it needs a namespace that the files leave open.
func (p *pod) spelledOut(host, full string) (name string, exact bool) {
	if p.Namespace == "" && full == p.inOwnNamespace(strings.ToLower(host)) {
		return host + ".NAMESPACE.svc." + p.domain, false
	}
	return full, true
}

func (p *pod) fullNameRisk() string {
	return "It holds only while the cluster's domain is " + p.domain + "."
}

// containerPatch is a patch of the pod's spec that changes the fields that are set.
func containerPatch(list string, changed corev1.Container) string {
	type fields struct {
		Name    string          `json:"name"`
		Command []string        `json:"command,omitempty"`
		Args    []string        `json:"args,omitempty"`
		Env     []corev1.EnvVar `json:"env,omitempty"`
	}
	patch, _ := json.Marshal(map[string][]fields{list: {{changed.Name, changed.Command, changed.Args, changed.Env}}}) // It holds only text.
	return string(patch)
}
