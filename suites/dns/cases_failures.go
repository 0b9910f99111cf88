package dns

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/resolver"
)

// These cases are failures that people meet in production.

func wildcardCases() []testCase {
	const captured = "wildcard-captures"
	pod := podSettings{Config: dnsConfig{Search: []string{wildSuffix}}}
	searching := clientRules{resolver.Glibc: captured, resolver.Musl: captured, resolver.Go: captured, resolver.Nslookup: captured, resolver.CAres: captured}
	return slices.Concat(
		eachClient("wildcard/outside", "a suffix with a wildcard record comes before an outside name", pod, outsideName, searching),
		eachClient("wildcard/outside", "a suffix has a wildcard record, and the name is an outside one", pod, outsideName,
			clientRules{resolver.BusyBox: "busybox-bare-only", resolver.Dig: "dig-no-search"}),
		eachClient("wildcard/missing", "a suffix has a wildcard record, and the Service does not exist", pod, formMissing.name, searching),
		eachClient("wildcard/trailing-dot", "a suffix has a wildcard record, and the outside name ends in a dot", pod, formOutsideDot.name,
			clientRules{resolver.Glibc: "trailing-dot", resolver.Musl: "trailing-dot"}),
	)
}

func truncationCases() []testCase {
	const retried = "retry-over-tcp"
	return eachClient("tcp/headless", "a headless Service has more pods than a UDP reply holds", podSettings{}, largeName+".", clientRules{
		resolver.Go: retried, resolver.Nslookup: retried, resolver.Dig: retried, resolver.CAres: retried,
		resolver.Glibc: "glibc-starts-over", resolver.Musl: "musl-address-limit", resolver.BusyBox: "udp-only",
	})
}

func asking(nameservers []string, options ...string) podSettings {
	return podSettings{Policy: corev1.DNSNone, Config: dnsConfig{
		Nameservers: nameservers, Search: []string{"NS.svc.cluster.local", "svc.cluster.local"}, Options: append([]string{"ndots:5"}, options...),
	}}
}

func nameserverCases() []testCase {
	const inTurn, atOnce = "nameservers-in-turn", "musl-all-at-once"
	allButMusl := func(rule string) clientRules {
		return clientRules{resolver.Glibc: rule, resolver.Go: rule, resolver.BusyBox: rule, resolver.Nslookup: rule, resolver.CAres: rule, resolver.Musl: atOnce}
	}
	publicSecond := allButMusl(inTurn)
	publicSecond[resolver.Nslookup] = "bind-wants-recursion"
	firstDown := asking([]string{silentServer, tracedServer}, "timeout:1")
	return slices.Concat(
		eachClient("nameservers/public-second", "a public resolver is the second nameserver, and the faster one",
			asking([]string{slowServer, publicServer}), formFullDot.name, publicSecond),
		eachClient("nameservers/public-first", "a public resolver is the first nameserver",
			asking([]string{publicServer, slowServer}), formFullDot.name, allButMusl("nxdomain-is-final")),
		eachClient("nameservers/first-down", "the first nameserver does not reply", firstDown, formFullDot.name, allButMusl(inTurn)),
		eachClient("nameservers/first-down-search", "the first nameserver does not reply, and the second suffix has the name", firstDown, formNamespace.name,
			clientRules{resolver.Glibc: inTurn, resolver.Go: inTurn, resolver.Musl: atOnce}),
	)
}

func timeoutCases() []testCase {
	const stalls, resent, unharmed, givesUp = "lost-query-stalls", "lost-query-resent", "go-own-sockets", "no-reply"
	lossy, name := []string{lossyServer}, formFullDot.name
	return slices.Concat(
		eachClient("timeout/lost-query", "one of its two queries is lost", asking(lossy), name,
			clientRules{resolver.Glibc: stalls, resolver.CAres: stalls, resolver.Musl: resent, resolver.BusyBox: resent, resolver.Go: unharmed}),
		eachClient("timeout/single-request-reopen", "queries that go together are lost, and the pod has single-request-reopen",
			asking(lossy, "single-request-reopen"), name, clientRules{resolver.Glibc: "single-request", resolver.Musl: resent}),
		eachClient("timeout/one-attempt", "one of its two queries is lost, and the pod has timeout:1 and attempts:1",
			asking(lossy, "timeout:1", "attempts:1"), name, clientRules{resolver.Glibc: stalls, resolver.Musl: givesUp}),
		eachClient("timeout/no-reply", "the only nameserver does not reply, and the pod has timeout:1 and attempts:3",
			asking([]string{silentServer}, "timeout:1", "attempts:3"), name, clientRules{resolver.Glibc: givesUp, resolver.Go: givesUp, resolver.Musl: givesUp}),
	)
}
