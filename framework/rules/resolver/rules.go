// Package resolver predicts, without a cluster, the resolv.conf that a pod gets and what each DNS client does with it.
package resolver

import "github.com/podproof/podproof/framework/rules"

var all rules.List

// Rules lists every rule, the cluster's first.
func Rules() []rules.Rule { return all.Rules() }

// The upstream files and functions that several rules come from.
const (
	kubeletDNS  = "kubernetes pkg/kubelet/network/dns/dns.go: "
	validation  = "kubernetes pkg/apis/core/validation/validation.go: validatePodDNSConfig"
	glibcSearch = "glibc resolv/res_query.c: __res_context_search"
	goLookup    = "Go src/net/dnsclient_unix.go: "
	muslSearch  = "musl src/network/lookup_name.c: name_from_dns_search"
	digHost     = "BIND bin/dig/dighost.c: "
	glibcSend   = "glibc resolv/res_send.c: "
	muslSend    = "musl src/network/res_msend.c: __res_msend_rc"
	cAresSearch = "c-ares src/lib/ares_getaddrinfo.c: host_callback"
	busyBoxTool = "BusyBox networking/nslookup.c: "
)

// What the API server and the kubelet do.
var (
	clusterFirst = all.Add(rules.Documented("cluster-first",
		"A pod gets the cluster DNS, three cluster suffixes before the node's, and ndots:5.").From(kubeletDNS + "GetPodDNS"))
	nodeSettings = all.Add(rules.Documented("node-settings",
		"With dnsPolicy Default a pod gets the node's nameservers, suffixes and options.").From(kubeletDNS + "GetPodDNS"))
	hostNetworkFallback = all.Add(rules.Documented("host-network-fallback",
		"On the host's network ClusterFirst silently acts as Default.").From(kubeletDNS + "getPodDNSType"))
	configOnly = all.Add(rules.Documented("config-only",
		"With dnsPolicy None a pod gets its dnsConfig and nothing else.").From(kubeletDNS + "GetPodDNS"))
	configMerged = all.Add(rules.Documented("config-merged",
		"dnsConfig appends nameservers and suffixes, without duplicates, and replaces options by name.").From(kubeletDNS + "appendDNSConfig"))
	cutToLimits = all.Add(rules.Current("cut-to-limits",
		"Past 3 nameservers, 32 suffixes or 2048 characters the kubelet cuts from the end, and warns.").From(kubeletDNS + "formDNSConfigFitsLimits"))
	configLimits = all.Add(rules.Documented("config-limits",
		"The API takes a dnsConfig of at most 3 nameservers, 32 suffixes and 2048 characters of them.").From(validation))
	noneNeedsServer = all.Add(rules.Documented("none-needs-nameserver",
		"The API refuses dnsPolicy None without a nameserver.").From(validation))
	relaxedSuffixes = all.Add(rules.Documented("relaxed-suffixes",
		"From 1.33 the API takes a suffix that holds an underscore, or is a lone dot.").From(validation).Since(1, 33))
)

// What the clients do.
var (
	trailingDot = all.Add(rules.Documented("trailing-dot",
		"A name that ends in a dot is asked as it is, and no suffix is tried.").From(glibcSearch, goLookup+"nameList", muslSearch))
	suffixesFirst = all.Add(rules.Documented("suffixes-first",
		"A name with fewer than ndots dots is tried with each suffix, and then as it is.").From(glibcSearch, goLookup+"nameList", muslSearch))
	bareThenSuffixes = all.Add(rules.Documented("bare-then-suffixes",
		"glibc, Go and c-ares ask a name with at least ndots dots as it is, and then with each suffix.").
		From(glibcSearch, goLookup+"nameList", "c-ares src/lib/ares_search.c: ares_search_name_list"))
	muslBareOnly = all.Add(rules.Documented("musl-bare-only",
		"musl asks a name with at least ndots dots as it is, and never with a suffix.").From(muslSearch))
	bindBareOnly = all.Add(rules.Current("bind-bare-only",
		"BIND's tools ask a name with at least ndots dots as it is, and never with a suffix.").From(digHost + "next_origin"))
	digNoSearch = all.Add(rules.Documented("dig-no-search",
		"dig ignores the search list unless it is given +search.").From("BIND bin/dig/dig.rst: +search"))
	nginxNoSearch = all.Add(rules.Current("nginx-no-search",
		"nginx's resolver asks a name only as it is, and knows nothing of the search list.").From("nginx src/core/ngx_resolver.c: ngx_resolve_name"))
	wildcardCaptures = all.Add(rules.Documented("wildcard-captures",
		"A suffix with a wildcard record answers for every name that is tried under it, so the name is never asked as it is.").From("CoreDNS plugin/file/lookup.go: Lookup", glibcSearch))
	busyBoxAllSuffixes = all.Add(rules.Current("busybox-all-suffixes",
		"BusyBox nslookup asks a name without a dot under all suffixes at once, and exits 1 if any reply is an error.").
		From(busyBoxTool+"add_query_with_search, send_queries").Since(1, 31))
	busyBoxBareOnly = all.Add(rules.Current("busybox-bare-only",
		"BusyBox nslookup ignores ndots, and asks a name with any dot only as it is.").From(busyBoxTool+"add_query_with_search").Since(1, 30))
	busyBoxLibc = all.Add(rules.Current("busybox-libc",
		"Up to 1.28 BusyBox nslookup leaves the search to its C library.").From(busyBoxTool+"print_host").Until(1, 28))
	searchGoesOn = all.Add(rules.Current("search-goes-on",
		"glibc and Go try the next suffix after NODATA or SERVFAIL, and c-ares after NODATA.").From(glibcSearch, goLookup+"goLookupIPCNAMEOrder", cAresSearch))
	searchStops = all.Add(rules.Current("search-stops",
		"musl and BIND's tools try the next suffix only after NXDOMAIN, and c-ares stops at SERVFAIL.").From(muslSearch, digHost+"recv_done", cAresSearch))
	MuslLongLine = all.Add(rules.Current("musl-long-line",
		"musl ignores a search line of more than 254 bytes.").From("musl src/network/resolvconf.c: __get_resolv_conf"))
	bindEightSuffixes = all.Add(rules.Current("bind-eight-suffixes",
		"BIND's tools use only the first 8 suffixes before 9.21.4, and all of them from then on.").From("BIND lib/dns/resconf.c: resconf_parsesearch"))
	busyBoxLongLine = all.Add(rules.Current("busybox-long-line",
		"BusyBox nslookup reads only the first 511 bytes of the search line.").From(busyBoxTool+"parse_resolvconf").Since(1, 30))
)

// What the clients do with IPv6.
var (
	bothFamilies = all.Add(rules.Documented("both-families",
		"A client that asks for A and AAAA gives the addresses of both families.").From(glibcSearch, goLookup+"goLookupIPCNAMEOrder", muslSearch))
	digOnlyA = all.Add(rules.Documented("dig-only-a",
		"dig asks only for A unless it is given a type, so it prints nothing for a name that has only IPv6, and exits 0.").From("BIND bin/dig/dig.rst: type"))
	bindFollowsUp = all.Add(rules.Current("bind-follows-up",
		"BIND's nslookup and host ask for AAAA once a name has proved to exist, so they find one that has only IPv6.").From("BIND bin/dig/nslookup.c: printmessage"))
)

// What the clients do when a reply is cut short, late or lost.
var (
	retryOverTCP = all.Add(rules.Documented("retry-over-tcp",
		"A client repeats over TCP a query whose answer is too large for UDP. BIND's tools then stay on TCP.").From(goLookup+"exchange", digHost+"clone_lookup"))
	glibcStartsOver = all.Add(rules.Current("glibc-starts-over",
		"glibc repeats both A and AAAA over TCP, and starts the whole lookup again each time that it must double its buffer: twice for 100 addresses.").
		From(glibcSend+"send_dg", "glibc nss/getaddrinfo.c: get_nss_addresses"))
	muslAddressLimit = all.Add(rules.Current("musl-address-limit",
		"From 1.2.4 musl repeats a truncated query over TCP, and still gives at most 48 addresses.").From(muslSend, "musl src/network/lookup.h: MAXADDRS"))
	udpOnly = all.Add(rules.Current("udp-only",
		"BusyBox nslookup, and musl before 1.2.4, have no TCP, and give what fits 512 bytes as if it were all.").From(busyBoxTool+"send_queries", muslSend))
	nameserversInTurn = all.Add(rules.Documented("nameservers-in-turn",
		"Every client but musl asks the next nameserver only when one has not replied in time, and waits again for each name of a search.").
		From(glibcSend+"__res_context_send", goLookup+"tryOneName"))
	bindWantsRecursion = all.Add(rules.Current("bind-wants-recursion",
		"BIND's nslookup passes over a reply without the flag for recursion, as CoreDNS's are for Services, and takes the next nameserver's.").
		From(digHost + "recv_done"))
	nxDomainIsFinal = all.Add(rules.Documented("nxdomain-is-final",
		"No client asks another nameserver after a resolver's NXDOMAIN.").From(glibcSend+"send_dg", goLookup+"tryOneName"))
	muslAllAtOnce = all.Add(rules.Documented("musl-all-at-once",
		"musl asks all nameservers at once, and takes the first reply, even NXDOMAIN.").From(muslSend))
	lostQueryStalls = all.Add(rules.Current("lost-query-stalls",
		"glibc and c-ares send A and AAAA together from one socket, and wait out a timeout if one is lost: 5 s for glibc.").From(glibcSend+"send_dg", cAresSearch))
	singleRequest = all.Add(rules.Documented("single-request",
		"With single-request or single-request-reopen, glibc sends AAAA only after the reply to A.").From(glibcSend + "send_dg"))
	lostQueryResent = all.Add(rules.Current("lost-query-resent",
		"musl and BusyBox nslookup send a lost query again after the timeout divided by the attempts, and ignore single-request.").
		From(muslSend, busyBoxTool+"send_queries"))
	goOwnSockets = all.Add(rules.Current("go-own-sockets",
		"Go sends each query from a socket of its own, so A and AAAA cannot collide.").From(goLookup + "exchange"))
	noReply = all.Add(rules.Current("no-reply",
		"Without a reply, glibc and Go give up after the timeout times the attempts, and musl after the timeout.").
		From(glibcSend+"__res_context_send", goLookup+"tryOneName", muslSend))
)
