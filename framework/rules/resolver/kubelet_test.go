package resolver

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

func testKubelet() Kubelet {
	node := Parse("# made by hand\nnameserver 10.1.1.1\nsearch old\nsearch corp. . d\noptions edns0\noptions ndots:0\n")
	return Kubelet{ClusterDNS: []string{"10.96.0.10"}, Domain: "d", Node: node}
}

func TestResolvConf(t *testing.T) {
	const (
		cluster = "nameserver 10.96.0.10\nsearch ns.svc.d svc.d d corp\noptions ndots:5"
		node    = "nameserver 10.1.1.1\nsearch corp d\noptions edns0 ndots:0"
	)
	for _, test := range []struct {
		pod        Pod
		want, rule string
	}{
		{Pod{}, cluster, "cluster-first"},
		{Pod{Policy: corev1.DNSClusterFirstWithHostNet}, cluster, "cluster-first"},
		{Pod{Policy: corev1.DNSClusterFirstWithHostNet, HostNetwork: true}, cluster, "cluster-first"},
		{Pod{Policy: corev1.DNSClusterFirst, HostNetwork: true}, node, "host-network-fallback"},
		{Pod{Policy: corev1.DNSDefault}, node, "node-settings"},
		{Pod{Policy: corev1.DNSNone, Config: Conf{Nameservers: []string{"10.2.2.2"}}}, "nameserver 10.2.2.2", "config-only"},
		{
			Pod{Config: Parse("nameserver 10.96.0.10\nnameserver 10.2.2.2\nsearch svc.d more\noptions rotate ndots:2")},
			"nameserver 10.96.0.10\nnameserver 10.2.2.2\nsearch ns.svc.d svc.d d corp more\noptions ndots:2 rotate", "config-merged",
		},
		{
			Pod{Config: Conf{Nameservers: []string{"10.2.2.2", "10.3.3.3", "10.4.4.4"}}},
			cluster + "\nnameserver 10.2.2.2\nnameserver 10.3.3.3", "cut-to-limits",
		},
	} {
		test.pod.Namespace = "ns"
		got := testKubelet().ResolvConf(test.pod)
		if diff := cmp.Diff(Parse(test.want), got.Conf); diff != "" || got.Rule.Name != test.rule || got.Cut != (test.rule == "cut-to-limits") {
			t.Errorf("%+v: rule %s, cut %t\n%s", test.pod, got.Rule.Name, got.Cut, diff)
		}
	}
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("s", i+1)
	}
	return names
}

func TestSearchIsCutFromTheEnd(t *testing.T) {
	// The kubelet's own "ns.svc.d svc.d d corp " takes 4 suffixes and 22 characters.
	for _, test := range []struct {
		search []string
		last   string
		cut    bool
	}{
		{numbered(28), "s28", false},
		{numbered(29), "s28", true},
		{[]string{strings.Repeat("x", 2024), "y"}, "y", false},
		{[]string{strings.Repeat("x", 2027)}, "corp", true},
	} {
		got := testKubelet().ResolvConf(Pod{Namespace: "ns", Config: Conf{Search: test.search}})
		if last := got.Conf.Search[len(got.Conf.Search)-1]; last != test.last || got.Cut != test.cut {
			t.Errorf("%d suffixes: the last is %s, cut %t", len(test.search), last, got.Cut)
		}
	}
}

func TestRefusal(t *testing.T) {
	for _, test := range []struct {
		pod   Pod
		minor uint
		want  string
	}{
		{Pod{Config: Conf{Nameservers: numbered(3), Search: numbered(32)}}, 34, ""},
		{Pod{Config: Conf{Nameservers: numbered(4)}}, 34, "spec.dnsConfig.nameservers"},
		{Pod{Config: Conf{Search: numbered(33)}}, 34, "spec.dnsConfig.searches"},
		{Pod{Config: Conf{Search: []string{strings.Repeat("x", 2049)}}}, 34, "spec.dnsConfig.searches"},
		{Pod{Policy: corev1.DNSNone}, 34, "spec.dnsConfig.nameservers"},
		{Pod{Config: Conf{Search: []string{"_tcp.d"}}}, 32, "spec.dnsConfig.searches"},
		{Pod{Config: Conf{Search: []string{"_tcp.d"}}}, 33, ""},
	} {
		if got, _ := Refusal(test.pod, version.MajorMinor(1, test.minor)); got != test.want {
			t.Errorf("%+v on 1.%d: got %q, want %q", test.pod, test.minor, got, test.want)
		}
	}
}

func TestNdots(t *testing.T) {
	for options, want := range map[string]int{"edns0": 1, "ndots:0": 0, "ndots:5 ndots:2": 2, "ndots:99": 15} {
		if got := Parse("options " + options).Ndots(); got != want {
			t.Errorf("%s: got %d, want %d", options, got, want)
		}
	}
}
