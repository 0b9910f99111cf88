package dns

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
	outsideAddress  = "192.0.2.80"
)

// layout holds the names and addresses of one run, and translates between them and the words of cases and facts.
type layout struct {
	owned            bool
	kubelet          resolver.Kubelet
	namespace, other string
	// The addresses of the two Services nginx, and of the pod behind the first.
	serviceIP, otherServiceIP, webIP string
}

// expand turns a case's name into the run's.
func (l *layout) expand(name string) string {
	labels := strings.Split(strings.Replace(name, usualDomain, l.kubelet.Domain, 1), ".")
	for i, label := range labels {
		switch label {
		case ownNamespace:
			labels[i] = l.namespace
		case otherNamespace:
			labels[i] = l.other
		}
	}
	return strings.Join(labels, ".")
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

// podFor turns a case's settings into a real pod's. server is the address of the server that traces it.
func (l *layout) podFor(settings podSettings, server string) resolver.Pod {
	pod := resolver.Pod{Namespace: l.namespace, Policy: settings.Policy, HostNetwork: settings.HostNetwork}
	pod.Config.Options = settings.Config.Options
	for _, nameserver := range settings.Config.Nameservers {
		pod.Config.Nameservers = append(pod.Config.Nameservers, strings.Replace(nameserver, tracedServer, server, 1))
	}
	for _, suffix := range settings.Config.Search {
		pod.Config.Search = append(pod.Config.Search, l.expand(suffix))
	}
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
			l.expand("NS.svc.cluster.local"):          nil,
			l.expand("OTHER.svc.cluster.local"):       nil,
		},
		Aliases: map[string]string{l.expand("external.NS.svc.cluster.local"): l.externalTarget()},
		Zones:   map[string]resolver.Reply{noDataSuffix: resolver.NoData, servFailSuffix: resolver.ServFail},
	}
	if settings.NoUpstream {
		world.Zones = map[string]resolver.Reply{"": resolver.ServFail, l.kubelet.Domain: resolver.NXDomain}
		return world
	}
	for _, name := range []string{outsideName, longOutsideName, "intranet." + lastSuffix} {
		world.Addresses[name] = []string{outsideAddress}
	}
	return world
}

// confFacts describes a resolv.conf. server is the address of the server that traces the pod, if one does.
func (l *layout) confFacts(conf resolver.Conf, server string) results.Facts {
	names := map[string]string{server: "the suite's server"}
	for i, address := range l.kubelet.Node.Nameservers {
		names[address] = fmt.Sprintf("node's nameserver %d", i+1)
	}
	for _, address := range l.kubelet.ClusterDNS {
		names[address] = "cluster DNS"
	}
	return results.Facts{
		factNameservers: orNone(rename(conf.Nameservers, names), "\n"),
		factSearch:      l.abstract(orNone(conf.Search, "\n")),
		factOptions:     orNone(slices.Sorted(slices.Values(conf.Options)), " "),
	}
}

func (l *layout) answerFacts(addresses []string, exitCode int) results.Facts {
	answer := rename(addresses, map[string]string{
		l.serviceIP: "Service nginx in NS", l.otherServiceIP: "Service nginx in OTHER", l.webIP: "the pod behind nginx",
	})
	slices.Sort(answer)
	return results.Facts{factAnswer: orNone(answer, "\n"), factExitCode: strconv.Itoa(exitCode)}
}

// queryFacts lists the queries by type. How often a client repeats one after SERVFAIL depends on timing,
// so that query is listed once.
func (l *layout) queryFacts(queries []query, atOnce bool) results.Facts {
	queries = slices.Clone(queries)
	slices.SortStableFunc(queries, func(a, b query) int {
		if atOnce && a.recordType == b.recordType {
			return strings.Compare(l.abstract(a.name), l.abstract(b.name))
		}
		return strings.Compare(a.recordType, b.recordType)
	})
	var lines []string
	for _, q := range queries {
		line := l.abstract(q.recordType + " " + q.name + " " + q.code)
		if q.code != resolver.ServFail.Code() || !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return results.Facts{factQueries: orNone(lines, "\n"), factQueryCount: strconv.Itoa(len(lines))}
}

func rename(addresses []string, names map[string]string) []string {
	renamed := slices.Clone(addresses)
	for i, address := range addresses {
		if name, ok := names[address]; ok {
			renamed[i] = name
		}
	}
	return renamed
}

func orNone(items []string, separator string) string {
	if len(items) == 0 {
		return none
	}
	return strings.Join(items, separator)
}
