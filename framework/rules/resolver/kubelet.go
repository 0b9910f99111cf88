package resolver

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules"
)

const (
	maxNameservers = 3
	maxSuffixes    = 32
	maxSearchChars = 2048
)

// Pod holds what decides a pod's resolv.conf.
type Pod struct {
	Namespace string
	// Policy is ClusterFirst if it is empty.
	Policy      corev1.DNSPolicy
	HostNetwork bool
	Config      Conf
}

// PodOf reads a pod's spec.
func PodOf(namespace string, spec *corev1.PodSpec) Pod {
	config := ptr.Deref(spec.DNSConfig, corev1.PodDNSConfig{})
	pod := Pod{Namespace: namespace, Policy: spec.DNSPolicy, HostNetwork: spec.HostNetwork, Config: Conf{Nameservers: config.Nameservers, Search: config.Searches}}
	for _, option := range config.Options {
		pod.Config.Options = append(pod.Config.Options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	return pod
}

// Kubelet holds the DNS settings of one node.
type Kubelet struct {
	ClusterDNS []string
	Domain     string
	// Node is the file that the kubelet's resolvConf setting names.
	Node Conf
}

// Formed is the resolv.conf that a kubelet forms for a pod.
type Formed struct {
	Conf Conf
	// Cut is true if the kubelet drops something, and so sends the event DNSConfigForming.
	Cut  bool
	Rule rules.Rule
}

// ResolvConf predicts the pod's resolv.conf.
func (k Kubelet) ResolvConf(pod Pod) Formed {
	base, rule := k.base(pod)
	if rule != configOnly && len(pod.Config.Nameservers)+len(pod.Config.Search)+len(pod.Config.Options) > 0 {
		rule = configMerged
	}
	conf := Conf{
		Nameservers: unique(base.Nameservers, pod.Config.Nameservers),
		Search:      unique(base.Search, pod.Config.Search),
		Options:     mergeOptions(base.Options, pod.Config.Options),
	}
	entries := len(conf.Nameservers) + len(conf.Search)
	conf.Nameservers = conf.Nameservers[:min(len(conf.Nameservers), maxNameservers)]
	for !searchFits(conf.Search) {
		conf.Search = conf.Search[:len(conf.Search)-1]
	}
	if len(conf.Nameservers)+len(conf.Search) < entries {
		return Formed{Conf: conf, Cut: true, Rule: cutToLimits}
	}
	return Formed{Conf: conf, Rule: rule}
}

// base is what the policy gives before dnsConfig is merged in.
func (k Kubelet) base(pod Pod) (Conf, rules.Rule) {
	node := Conf{Nameservers: k.Node.Nameservers, Options: k.Node.Options}
	for _, suffix := range k.Node.Search {
		if suffix != "." {
			node.Search = append(node.Search, strings.TrimSuffix(suffix, "."))
		}
	}
	switch {
	case pod.Policy == corev1.DNSNone:
		return Conf{}, configOnly
	case pod.Policy == corev1.DNSDefault || len(k.ClusterDNS) == 0:
		return node, nodeSettings
	case pod.HostNetwork && pod.Policy != corev1.DNSClusterFirstWithHostNet:
		return node, hostNetworkFallback
	}
	suffixes := []string{pod.Namespace + ".svc." + k.Domain, "svc." + k.Domain, k.Domain}
	return Conf{Nameservers: k.ClusterDNS, Search: append(suffixes, node.Search...), Options: []string{"ndots:5"}}, clusterFirst
}

// Refusal returns the field for which an API server of that version refuses the pod, or "" if it takes the pod.
// It knows the limits of DNS settings, not the syntax of names and addresses.
func Refusal(pod Pod, server *version.Version) (field string, rule rules.Rule) {
	const nameservers, searches = "spec.dnsConfig.nameservers", "spec.dnsConfig.searches"
	relaxed := slices.ContainsFunc(pod.Config.Search, func(suffix string) bool {
		return suffix == "." || strings.Contains(suffix, "_")
	})
	switch {
	case pod.Policy == corev1.DNSNone && len(pod.Config.Nameservers) == 0:
		return nameservers, noneNeedsServer
	case len(pod.Config.Nameservers) > maxNameservers:
		return nameservers, configLimits
	case !searchFits(pod.Config.Search):
		return searches, configLimits
	case relaxed && !relaxedSuffixes.HoldsIn(server):
		return searches, relaxedSuffixes
	case relaxed:
		return "", relaxedSuffixes
	}
	return "", configLimits
}

func searchFits(search []string) bool {
	return len(search) <= maxSuffixes && len(strings.Join(search, " ")) <= maxSearchChars
}

func unique(first, second []string) []string {
	var all []string
	for _, item := range slices.Concat(first, second) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// mergeOptions keeps the last option of each name, and sorts them.
func mergeOptions(base, extra []string) []string {
	byName := map[string]string{}
	for _, option := range slices.Concat(base, extra) {
		name, _, _ := strings.Cut(option, ":")
		byName[name] = option
	}
	return slices.Sorted(maps.Values(byName))
}
