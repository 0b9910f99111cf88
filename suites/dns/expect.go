package dns

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const formingEvent = "DNSConfigForming"

// situation is what the rules need to know of a running pod, apart from its case.
type situation struct {
	// server is the address of the server whose log shows the pod's queries, or "" if there is none.
	server string
	noIPv6 bool
	// version is that of the case's client, or for a dry run the API server's.
	version *version.Version
}

// expect returns an outcome that holds the rule and the expected facts, or the reason why the case cannot be judged.
func (l *layout) expect(c testCase, at situation) cases.Outcome {
	pod := l.podFor(c.Pod, at.server)
	if c.DryRun {
		field, rule := resolver.Refusal(pod, at.version)
		return l.expectation(c, rule, admissionFacts(field))
	}
	formed := l.kubelet.ResolvConf(pod)
	expected := l.confFacts(formed.Conf, at.server)
	if c.Client == "" {
		if !l.owned && c.Pod.Policy == corev1.DNSDefault && !c.Pod.HostNetwork {
			return failed(c, cases.NotApplicableError("on someone else's cluster the node's resolv.conf is known only from this very policy"))
		}
		expected[factWarning] = warningFact(formed.Cut)
		return l.expectation(c, formed.Rule, expected)
	}

	if err := l.lacksFamily(c); err != nil {
		return failed(c, err)
	}
	lookup := resolver.Lookup{Client: c.Client, Version: at.version, Name: l.expand(c.Name), Conf: formed.Conf, NoIPv6: at.noIPv6}
	prediction, err := resolver.Predict(lookup, l.world(c.Pod))
	if err = cmp.Or(err, l.staysInside(c, at, formed.Conf, prediction)); err != nil {
		return failed(c, err)
	}
	result := facts.DNSResult{Answers: [][]string{l.answer(prediction.Addresses)}, ExitCodes: []int{prediction.ExitCode}}
	if c.Client.Connects() {
		result.Pages = []string{l.pageAt(prediction.Addresses)}
	}
	maps.Copy(expected, result.Facts())
	switch {
	case c.timed():
		expected[factTimed] = strconv.Itoa(c.Repeat)
	case prediction.Wait != nil:
		expected[factWaited] = strconv.Itoa(int(prediction.Wait.Seconds()))
	case at.server != "" && prediction.Queries != nil && !c.Pod.faulty():
		if c.asksForLarge() {
			expected[factOverTCP] = strconv.Itoa(prediction.OverTCP)
		}
		queries := lists.Map(prediction.Queries, func(q resolver.Query) query {
			return query{DNSQuery: facts.DNSQuery{Type: q.Type, Name: q.Name, Reply: q.Reply.Code()}}
		})
		maps.Copy(expected, l.traceOf(c.Client, queries).Facts())
	}
	if c.Rule != "" && c.Rule == prediction.SearchRule.Name {
		// The case is about the search, and runs on an IPv6 cluster.
		prediction.Rule = prediction.SearchRule
	}
	return l.expectation(c, prediction.Rule, expected)
}

// expectOffline is the case's expectation on a cluster like podproof's own, which it either owns or leaves alone.
// The addresses are arbitrary, since no fact holds one.
func expectOffline(c testCase, owned bool, kubernetes *version.Version) cases.Outcome {
	l := &layout{
		owned: owned, namespace: "podproof-abcdef-dns", other: "podproof-abcdef-dns-b",
		serviceIP: "10.96.1.1", otherServiceIP: "10.96.2.2", webIP: "10.244.0.3",
		familyIPs: map[string][]string{ipv6Service: {"fd00:10:96::6"}, dualService: {"10.96.3.3", "fd00:10:96::3"}},
		kubelet: resolver.Kubelet{
			ClusterDNS: []string{"10.96.0.10"}, Domain: usualDomain, Node: resolver.Conf{Nameservers: []string{"10.89.0.1"}, Search: []string{nodeSuffix}},
		},
	}
	at := situation{server: l.tracedAddress(c.Pod, "10.244.0.53")}
	if c.DryRun {
		at.version = kubernetes
	}
	return l.expect(c, at)
}

func warningFact(sent bool) string {
	if sent {
		return formingEvent
	}
	return facts.DNSNone
}

// staysInside refuses a lookup that would reach a server which is neither the cluster's nor the suite's.
func (l *layout) staysInside(c testCase, at situation, conf resolver.Conf, prediction resolver.Prediction) error {
	known := slices.Concat([]string{at.server}, l.kubelet.ClusterDNS, slices.Collect(maps.Values(faultyAddresses)))
	if !c.AskClusterDNS && slices.ContainsFunc(conf.Nameservers, func(ip string) bool { return !slices.Contains(known, ip) }) {
		return cases.NotApplicableError("the pod has a nameserver outside the cluster, whose answers no rule predicts")
	}
	for _, q := range prediction.Queries {
		if at.server == "" && !strings.HasSuffix(q.Name, "."+l.kubelet.Domain) {
			return cases.NotApplicableError(fmt.Sprintf(
				"the answer for %s would come from this cluster's own upstream", l.abstract(q.Name)))
		}
	}
	return nil
}

func (l *layout) pageAt(addresses []string) string {
	switch {
	case len(addresses) == 0:
		return ""
	case addresses[0] == l.otherServiceIP:
		return pagePrefix + otherNamespace
	}
	return pagePrefix + ownNamespace
}

func (l *layout) expectation(c testCase, rule rules.Rule, expected results.Facts) cases.Outcome {
	if c.Expect != nil {
		if l.kubelet.Domain != usualDomain {
			return failed(c, cases.NotApplicableError("the expected values are written out for the domain "+usualDomain))
		}
		expected = maps.Clone(c.Expect)
		if search, ok := expected[facts.DNSSearch]; ok && !l.owned && !l.usesOwnServer(c.Pod) {
			expected[facts.DNSSearch] = strings.TrimSpace(strings.Replace(search, nodeSuffix, lines(l.kubelet.Node.Search...), 1))
		}
	}
	if c.Rule != "" && c.Rule != rule.Name {
		return failed(c, fmt.Errorf("the case is meant to show the rule %s, but this cluster's settings lead to %s", c.Rule, rule.Name))
	}
	return cases.Outcome{ID: c.ID, Rule: rule, Expected: expected, Details: results.Facts{"rule": rule.Sentence}}
}

func failed(c testCase, err error) cases.Outcome { return cases.Outcome{ID: c.ID, Err: err} }

// lines joins the lines of a fact.
func lines(items ...string) string { return strings.Join(items, "\n") }
