package dns

import (
	"slices"

	"github.com/podproof/podproof/framework/rules/resolver"
)

func ipv6Cases() []testCase {
	const found, followed, both, onlyA = "suffixes-first", "bind-follows-up", "both-families", "dig-only-a"
	const single, dual = "a Service has only an IPv6 address", "a Service has an address of each family"
	var pod podSettings
	return slices.Concat(
		eachClient("ipv6/service", single, pod, ipv6Service, clientRules{
			resolver.Glibc: found, resolver.Musl: found, resolver.Go: found, resolver.HTTP: found, resolver.CAres: found, resolver.BusyBox: "busybox-all-suffixes",
			resolver.Nslookup: followed, resolver.Host: followed, resolver.DigSearch: onlyA,
		}),
		eachClient("ipv6/service", single, pod, ipv6Service+".NS.svc.cluster.local", clientRules{resolver.Dig: onlyA, resolver.Nginx: "nginx-no-search"}),
		eachClient("ipv6/dual-stack", dual, pod, dualService+".NS.svc.cluster.local.", clientRules{
			resolver.Glibc: both, resolver.Musl: both, resolver.Go: both, resolver.BusyBox: both, resolver.Nslookup: both, resolver.Host: both, resolver.CAres: both,
			resolver.Dig: onlyA,
		}),
		eachClient("ipv6/outside", "an outside name has only an IPv6 address", pod, ipv6OutsideName, clientRules{
			resolver.Glibc: found, resolver.Musl: found, resolver.Go: found, resolver.CAres: found, resolver.BusyBox: "busybox-bare-only",
			resolver.Nslookup: followed, resolver.Dig: onlyA,
		}),
	)
}
