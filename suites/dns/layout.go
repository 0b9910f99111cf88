package dns

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// What fixtures/dns/root.zone and root.Corefile serve.
const (
	outsideName     = "www.podproof.test"
	longOutsideName = "a.b.c." + outsideName
	lastSuffix      = "last.podproof.test"
	noDataSuffix    = "nodata.podproof.test"
	servFailSuffix  = "servfail.podproof.test"
	wildSuffix      = "wild.podproof.test"
	outsideAddress  = "192.0.2.80"
	wildAddress     = "192.0.2.99"

	ipv6OutsideName, ipv6OutsideAddress = "ipv6.podproof.test", "2001:db8::80"
)

// The Service large is headless, and has more endpoints than a UDP reply holds. No pod is behind them.
const (
	largeService = "large"
	largeName    = largeService + ".NS.svc.cluster.local"
	allOfLarge   = "all 100 addresses of Service large"
	someOfLarge  = "some addresses of Service large"
)

func largeAddresses() []string { return exampleAddresses(200)[100:] }

// layout holds the names and addresses of one run, and translates between them and the words of cases and facts.
type layout struct {
	owned            bool
	kubelet          resolver.Kubelet
	namespace, other string
	// The addresses of the two Services nginx, and of the pod behind the first.
	serviceIP, otherServiceIP, webIP string
	// familyIPs holds the addresses of the Services in families.go, if the cluster has IPv6.
	familyIPs map[string][]string
}

// expand turns a case's name into the run's.
func (l *layout) expand(name string) string {
	labels := strings.Split(strings.Replace(name, usualDomain, l.kubelet.Domain, 1), ".")
	return strings.Join(rename(labels, map[string]string{ownNamespace: l.namespace, otherNamespace: l.other}), ".")
}

// abstract takes the run's namespaces out of a text.
func (l *layout) abstract(text string) string {
	return strings.NewReplacer(l.other, otherNamespace, l.namespace, ownNamespace).Replace(text)
}

// externalTarget is where the ExternalName Service points. Someone else's cluster DNS would ask its own upstream
// for an outside name.
func (l *layout) externalTarget() string {
	if l.owned {
		return outsideName
	}
	return l.expand("nginx.OTHER.svc.cluster.local")
}

// usesOwnServer reports whether the pod is pointed at a server of the suite's own.
func (l *layout) usesOwnServer(settings podSettings) bool {
	wantsTrace := settings.Policy == "" || slices.Contains(settings.Config.Nameservers, tracedServer)
	return settings.NoUpstream || wantsTrace && !l.owned
}

// tracedAddress is that of the server whose log shows the pod's queries, or "" if there is none.
func (l *layout) tracedAddress(settings podSettings, ownServer string) string {
	switch {
	case l.usesOwnServer(settings):
		return ownServer
	case l.owned:
		return l.kubelet.ClusterDNS[0]
	}
	return ""
}

// podFor turns a case's settings into a real pod's. server is the address of the server that traces it.
func (l *layout) podFor(settings podSettings, server string) resolver.Pod {
	pod := resolver.Pod{Namespace: l.namespace, Policy: settings.Policy, HostNetwork: settings.HostNetwork, Config: resolver.Conf{
		Nameservers: rename(rename(settings.Config.Nameservers, faultyAddresses), map[string]string{tracedServer: server}),
		Search:      lists.Map(settings.Config.Search, l.expand), Options: settings.Config.Options,
	}}
	if settings.Policy == "" && l.usesOwnServer(settings) {
		lookalike := resolver.Kubelet{
			ClusterDNS: []string{server}, Domain: l.kubelet.Domain, Node: resolver.Conf{Search: []string{nodeSuffix}},
		}
		pod.Config = lookalike.ResolvConf(pod).Conf
		pod.Policy = corev1.DNSNone
	}
	return pod
}

// world is what the pod's nameserver should know.
func (l *layout) world(settings podSettings) resolver.World {
	world := resolver.World{
		Addresses: map[string][]string{
			l.expand("nginx.NS.svc.cluster.local"):    {l.serviceIP},
			l.expand("nginx.OTHER.svc.cluster.local"): {l.otherServiceIP},
			l.expand("headless.NS.svc.cluster.local"): {l.webIP},
			l.expand(largeName):                       largeAddresses(),
			l.expand("NS.svc.cluster.local"):          nil,
			l.expand("OTHER.svc.cluster.local"):       nil,
		},
		Aliases: map[string]string{l.expand("external.NS.svc.cluster.local"): l.externalTarget()},
		Zones:   map[string]resolver.Reply{noDataSuffix: resolver.NoData, servFailSuffix: resolver.ServFail},
		Faults:  map[string]resolver.Fault{},
	}
	for name, addresses := range l.familyIPs {
		world.Addresses[l.expand(name+".NS.svc.cluster.local")] = addresses
	}
	for word, address := range faultyAddresses {
		world.Faults[address] = faultOf(word)
	}
	if settings.NoUpstream {
		world.Zones = map[string]resolver.Reply{"": resolver.ServFail, l.kubelet.Domain: resolver.NXDomain}
		return world
	}
	world.Addresses[ipv6OutsideName] = []string{ipv6OutsideAddress}
	world.Wildcards = map[string][]string{wildSuffix: {wildAddress}}
	for _, name := range []string{outsideName, longOutsideName, "intranet." + lastSuffix} {
		world.Addresses[name] = []string{outsideAddress}
	}
	return world
}

// confFacts describes a resolv.conf. server is the address of the server that traces the pod, if one does.
func (l *layout) confFacts(conf resolver.Conf, server string) results.Facts {
	names := map[string]string{server: "the suite's server"}
	for word, address := range faultyAddresses {
		names[address] = fmt.Sprintf("the %s server", faultOf(word))
	}
	for i, address := range l.kubelet.Node.Nameservers {
		names[address] = fmt.Sprintf("node's nameserver %d", i+1)
	}
	for _, address := range l.kubelet.ClusterDNS {
		names[address] = "cluster DNS"
	}
	return facts.DNSConf{
		Nameservers: rename(conf.Nameservers, names), Search: lists.Map(conf.Search, l.abstract), Options: slices.Sorted(slices.Values(conf.Options)),
	}.Facts()
}

// answer names the addresses by their role.
func (l *layout) answer(addresses []string) []string {
	large := largeAddresses()
	if others := slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(large, a) }); len(addresses)-len(others) == len(large) {
		addresses = slices.Concat(others, []string{allOfLarge})
	} else if len(others) < len(addresses) {
		addresses = slices.Concat(others, []string{someOfLarge})
	}
	return slices.Sorted(slices.Values(rename(rename(addresses, l.familyRoles()), map[string]string{
		l.serviceIP: "Service nginx in NS", l.otherServiceIP: "Service nginx in OTHER", l.webIP: "the pod behind nginx",
	})))
}

// traceOf lists the queries by type. How often a client repeats one after SERVFAIL depends on timing,
// so that query is listed once.
func (l *layout) traceOf(client resolver.Client, queries []query) facts.DNSTrace {
	var trace facts.DNSTrace
	for _, q := range queries {
		if q.Name = l.abstract(q.Name); q.Reply != resolver.ServFail.Code() || !slices.Contains(trace, q.DNSQuery) {
			trace = append(trace, q.DNSQuery)
		}
	}
	slices.SortStableFunc(trace, func(a, b facts.DNSQuery) int {
		if programs[client].atOnce && a.Type == b.Type {
			return strings.Compare(a.Name, b.Name)
		}
		return strings.Compare(a.Type, b.Type)
	})
	return trace
}

func rename(items []string, names map[string]string) []string {
	return lists.Map(items, func(item string) string {
		if name, ok := names[item]; ok {
			return name
		}
		return item
	})
}
