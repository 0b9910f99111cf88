package dns

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/rules/resolver"
)

func info(id, summary string) cases.Info { return cases.Info{ID: "dns/" + id, Summary: summary} }

// suffixes returns that many distinct suffixes of exactly that length, under which nothing exists.
func suffixes(count, length int) []string {
	const labelLength = 50
	all := make([]string, count)
	for i := range all {
		suffix := fmt.Sprintf("%02d.podproof.test", i+1)
		for length-len(suffix) > labelLength {
			suffix = "x." + strings.Repeat("x", labelLength-2) + suffix
		}
		all[i] = strings.Repeat("x", length-len(suffix)) + suffix
	}
	return all
}

// exampleAddresses returns addresses that are reserved for examples. Nothing is ever sent to them.
func exampleAddresses(count int) []string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf("192.0.2.%d", i+1)
	}
	return all
}

// searchCases show where clients part ways on an unusual search list.
func searchCases() []testCase {
	behind := func(suffix string) podSettings {
		return podSettings{Policy: corev1.DNSNone, Config: dnsConfig{
			Nameservers: []string{tracedServer}, Search: []string{suffix, "NS.svc.cluster.local"},
			// musl waits out its whole timeout after SERVFAIL.
			Options: []string{"ndots:5", "timeout:2"},
		}}
	}
	tenSuffixes := podSettings{Config: dnsConfig{Search: append(suffixes(5, 40), lastSuffix)}}
	veryLong := podSettings{Config: dnsConfig{Search: append(suffixes(8, 60), lastSuffix)}}

	const goesOn, stops, inOrder = "search-goes-on", "search-stops", "suffixes-first"
	afterTrouble := func(cAres string) clientRules {
		return clientRules{
			resolver.Glibc: goesOn, resolver.Go: goesOn, resolver.HTTP: goesOn, resolver.BusyBox: "busybox-all-suffixes",
			resolver.Musl: stops, resolver.Nslookup: stops, resolver.Host: stops, resolver.DigSearch: stops, resolver.CAres: cAres,
		}
	}
	return slices.Concat(
		eachClient("search/nodata", "the first suffix answers NODATA", behind(noDataSuffix), "nginx", afterTrouble(goesOn)),
		eachClient("search/servfail", "the first suffix answers SERVFAIL", behind(servFailSuffix), "nginx", afterTrouble(stops)),
		eachClient("search/namespace-as-name", "the name is a namespace's, for which the cluster answers NODATA", podSettings{}, otherNamespace,
			clientRules{resolver.Glibc: goesOn, resolver.Musl: stops}),
		eachClient("search/long-line", "the search line is over 254 bytes long", tenSuffixes, "nginx", clientRules{
			resolver.Glibc: inOrder, resolver.Go: inOrder, resolver.Nslookup: inOrder, resolver.Musl: "musl-long-line",
		}),
		eachClient("search/tenth-suffix", "only the tenth suffix has the name", tenSuffixes, "intranet", clientRules{
			resolver.Glibc: inOrder, resolver.Go: inOrder, resolver.BusyBox: "busybox-all-suffixes",
			resolver.Nslookup: "bind-eight-suffixes", resolver.DigSearch: "bind-eight-suffixes",
		}),
		eachClient("search/very-long-line", "the suffix that has the name lies past byte 511", veryLong, "intranet",
			clientRules{resolver.BusyBox: "busybox-long-line"}),
	)
}

// clientRules names the rule that each client is to show.
type clientRules map[resolver.Client]string

// eachClient gives each of the clients a case in the same situation.
func eachClient(id, when string, pod podSettings, name string, clients clientRules) (all []testCase) {
	for _, client := range everyClient {
		if rule, ok := clients[client]; ok {
			all = append(all, testCase{
				Info: info(id+"/"+string(client), fmt.Sprintf("What %s does when %s.", programs[client].title, when)),
				Pod:  pod, Client: client, Name: name, Rule: rule,
			})
		}
	}
	return all
}

// policyCases read resolv.conf and make a lookup under each dnsPolicy, on both networks.
func policyCases() []testCase {
	own := dnsConfig{Nameservers: []string{tracedServer}, Search: []string{"svc.cluster.local"}}
	var all []testCase
	for _, p := range []struct {
		id, rule string
		pod      podSettings
	}{
		{"cluster-first", "cluster-first", podSettings{Policy: corev1.DNSClusterFirst}},
		{"cluster-first-on-host", "host-network-fallback", podSettings{Policy: corev1.DNSClusterFirst, HostNetwork: true}},
		{"with-host-net", "cluster-first", podSettings{Policy: corev1.DNSClusterFirstWithHostNet}},
		{"with-host-net-on-host", "cluster-first", podSettings{Policy: corev1.DNSClusterFirstWithHostNet, HostNetwork: true}},
		{"default", "node-settings", podSettings{Policy: corev1.DNSDefault}},
		{"default-on-host", "node-settings", podSettings{Policy: corev1.DNSDefault, HostNetwork: true}},
		{"none", "config-only", podSettings{Policy: corev1.DNSNone, Config: own}},
		{"none-on-host", "config-only", podSettings{Policy: corev1.DNSNone, Config: own, HostNetwork: true}},
	} {
		setting := "dnsPolicy " + string(p.pod.Policy)
		if p.pod.HostNetwork {
			setting += " and hostNetwork"
		}
		lookup := testCase{
			Info: info("policy/"+p.id+"/lookup", "With "+setting+", wget fetches a page from a Service with its namespace."),
			Pod:  p.pod, Client: resolver.HTTP, Name: formNamespace.name,
		}
		if p.rule == "node-settings" || p.rule == "host-network-fallback" {
			lookup.Summary = "With " + setting + ", the search list finds no Service even if the cluster DNS is asked."
			lookup.Client, lookup.Name, lookup.AskClusterDNS = resolver.DigSearch, formService.name, true
		}
		all = append(all, testCase{
			Info: info("policy/"+p.id+"/resolv-conf", "The resolv.conf of a pod with "+setting+"."), Pod: p.pod, Rule: p.rule,
		}, lookup)
	}
	return all
}

// configCases show how dnsConfig is merged, and where the kubelet and the API server draw the line.
func configCases() []testCase {
	onCluster := func(conf dnsConfig) podSettings { return podSettings{Policy: corev1.DNSClusterFirst, Config: conf} }
	merged := dnsConfig{
		Nameservers: exampleAddresses(1), Search: []string{"svc.cluster.local", lastSuffix}, Options: []string{"ndots:2", "edns0"},
	}
	// Nine suffixes and their eight spaces make 2048 characters.
	fullLine := slices.Concat(suffixes(8, 240), suffixes(1, 120))
	overfullLine := slices.Concat(suffixes(8, 240), suffixes(1, 121))

	formed := func(id, rule, summary string, pod podSettings) testCase {
		return testCase{Info: info("config/"+id, summary), Pod: pod, Rule: rule}
	}
	offered := func(id, rule, summary string, pod podSettings) testCase {
		return testCase{Info: info("api/"+id, summary), Pod: pod, Rule: rule, DryRun: true}
	}
	return []testCase{
		formed("merge", "config-merged", "dnsConfig adds a nameserver and a suffix, drops a duplicate, and replaces ndots.",
			onCluster(merged)),
		formed("nameserver-limit", "cut-to-limits", "Three nameservers beside the cluster's are one too many.",
			onCluster(dnsConfig{Nameservers: exampleAddresses(3)})),
		formed("suffix-limit", "cut-to-limits", "The API takes 32 suffixes, and the kubelet cuts them after adding its own.",
			onCluster(dnsConfig{Search: suffixes(32, 17)})),
		formed("length-limit", "cut-to-limits", "The API takes 2048 characters of suffixes, and the kubelet cuts them after adding its own.",
			onCluster(dnsConfig{Search: fullLine})),
		offered("four-nameservers", "config-limits", "The API refuses a fourth nameserver.",
			onCluster(dnsConfig{Nameservers: exampleAddresses(4)})),
		offered("33-suffixes", "config-limits", "The API refuses a 33rd suffix.",
			onCluster(dnsConfig{Search: suffixes(33, 17)})),
		offered("2049-characters", "config-limits", "The API refuses 2049 characters of suffixes.",
			onCluster(dnsConfig{Search: overfullLine})),
		offered("none-without-nameserver", "none-needs-nameserver", "The API refuses dnsPolicy None without a nameserver.",
			podSettings{Policy: corev1.DNSNone, Config: dnsConfig{Search: []string{lastSuffix}}}),
		offered("underscore", "relaxed-suffixes", "The API takes an underscore in a suffix from 1.33.",
			onCluster(dnsConfig{Search: []string{"_tcp.podproof.test"}})),
		offered("lone-dot", "relaxed-suffixes", "The API takes a lone dot as a suffix from 1.33.",
			onCluster(dnsConfig{Search: []string{"."}})),
	}
}
