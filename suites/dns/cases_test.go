package dns

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const testClusterDNS = "10.96.0.10"

func testLayout(owned bool) *layout {
	node := resolver.Conf{Nameservers: []string{"10.89.0.1"}, Search: []string{nodeSuffix}}
	if !owned {
		node.Search = []string{"a.example", "b.example"}
	}
	return &layout{
		owned: owned, kubelet: resolver.Kubelet{ClusterDNS: []string{testClusterDNS}, Domain: usualDomain, Node: node},
		namespace: "podproof-abc123-dns", other: "podproof-abc123-dns-b",
		serviceIP: "10.96.1.1", otherServiceIP: "10.96.2.2", webIP: "10.244.0.3",
		familyIPs: map[string][]string{ipv6Service: {"fd00:10:96::6"}, dualService: {"10.96.3.3", "fd00:10:96::3"}},
	}
}

func (l *layout) expectAtHome(c testCase) cases.Outcome {
	at := situation{server: l.tracedAddress(c.Pod, "10.244.0.53")}
	if c.DryRun {
		at.version = version.MajorMinor(1, 34)
	}
	return l.expect(c, at)
}

func TestCasesAreWellFormedData(t *testing.T) {
	idPattern := regexp.MustCompile(`^dns(/[a-z0-9.-]+)+$`)
	seen := map[string]bool{}
	for _, c := range allCases() {
		if !idPattern.MatchString(c.ID) || seen[c.ID] || !strings.HasSuffix(c.Summary, ".") {
			t.Errorf("%s: the id is malformed or taken, or the summary %q is no sentence", c.ID, c.Summary)
		}
		seen[c.ID] = true
		if timed := c.Repeat > 0; timed != c.Has(cases.LabelSlow) || timed != c.Has(cases.LabelTimed) || timed && c.Repeat < 200 {
			t.Errorf("%s repeats %d times with the labels %v", c.ID, c.Repeat, c.Labels)
		}
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	met := map[string]bool{}
	runSpecific := regexp.MustCompile(`abc123|\b10\.\d+\.\d+\.\d+`)
	for _, c := range allCases() {
		outcome := testLayout(true).expectAtHome(c)
		if outcome.Err != nil {
			t.Errorf("%s: %v", c.ID, outcome.Err)
		}
		met[outcome.Rule.Name] = true
		for fact, value := range outcome.Expected {
			if runSpecific.MatchString(value) {
				t.Errorf("%s: the fact %s is specific to the run: %s", c.ID, fact, value)
			}
		}
	}
	for _, rule := range resolver.Rules() {
		if !met[rule.Name] {
			t.Errorf("no case shows the rule %s", rule.Name)
		}
	}
}

func TestRulesAgreeWithTheClaims(t *testing.T) {
	var keys []string
	for _, owned := range []bool{true, false} {
		for _, c := range claimCases {
			keys = append(keys, c.Claims...)
			written := testLayout(owned).expectAtHome(c)
			c.Expect = nil
			predicted := testLayout(owned).expectAtHome(c)
			if differences := results.Compare(written.Expected, predicted.Expected); len(written.Expected) == 0 || len(differences) > 0 {
				t.Errorf("%s, owned %t: %v %v", c.ID, owned, written.Err, differences)
			}
		}
	}
	slices.Sort(keys)
	if want := []string{"ndots-cost", "nslookup", "resolv-conf", "search-order", "short-name"}; !slices.Equal(slices.Compact(keys), want) {
		t.Errorf("the claims are not %v", want)
	}
}

func TestSomeoneElsesCluster(t *testing.T) {
	var skipped, untraced []string
	for _, c := range allCases() {
		outcome := testLayout(false).expectAtHome(c)
		_, notApplicable := errors.AsType[cases.NotApplicableError](outcome.Err)
		switch {
		case notApplicable:
			skipped = append(skipped, strings.TrimPrefix(c.ID, "dns/policy/"))
		case outcome.Err != nil:
			t.Errorf("%s: %v", c.ID, outcome.Err)
		case c.Client != "" && c.Client != resolver.BusyBox128 && c.Repeat == 0 && !c.Pod.faulty() && c.Expect == nil && outcome.Expected[facts.DNSQueries] == "":
			untraced = append(untraced, strings.TrimPrefix(c.ID, "dns/policy/"))
		}
	}
	if diff := cmp.Diff([]string{"cluster-first-on-host/lookup", "default/resolv-conf", "default/lookup", "default-on-host/lookup"}, skipped); diff != "" {
		t.Errorf("not applicable:\n%s", diff)
	}
	if diff := cmp.Diff([]string{"cluster-first/lookup", "with-host-net/lookup", "with-host-net-on-host/lookup"}, untraced); diff != "" {
		t.Errorf("judged by the answer alone:\n%s", diff)
	}
}

func TestNoLookupGoesToTheNodesNameserver(t *testing.T) {
	c := testCase{Pod: podSettings{Policy: "Default"}, Client: resolver.Glibc, Name: "nginx"}
	if outcome := testLayout(true).expectAtHome(c); outcome.Err == nil {
		t.Errorf("the case would run, and expect %v", outcome.Expected)
	}
}

func TestACaseThatMissesItsRuleIsAnError(t *testing.T) {
	c := testCase{Client: resolver.Musl, Name: "nginx", Rule: "musl-long-line"}
	if record := cases.Judge(c.Info, testLayout(true).expectAtHome(c)); record.Verdict != results.Error {
		t.Errorf("the verdict is %s", record.Verdict)
	}
}

func TestSuffixesAreValidAndExactlyAsLongAsAsked(t *testing.T) {
	for length := 16; length <= 253; length++ {
		suffix := suffixes(1, length)[0]
		tooLong := slices.ContainsFunc(strings.Split(suffix, "."), func(label string) bool { return len(label) > 63 })
		if len(suffix) != length || tooLong || len(validation.IsDNS1123Subdomain(suffix)) > 0 {
			t.Errorf("length %d: %s", length, suffix)
		}
	}
}

func TestDocsNameRealCases(t *testing.T) {
	docs, err := os.ReadFile("../../docs/dns.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range regexp.MustCompile("`(dns/[a-z0-9/-]+)`").FindAllStringSubmatch(string(docs), -1) {
		if !slices.ContainsFunc(allCases(), func(c testCase) bool { return c.ID == id[1] }) {
			t.Errorf("the docs name %s, which is no case", id[1])
		}
	}
}

func TestEveryCaseKeepsItsRuleOnAnIPv6Cluster(t *testing.T) {
	l := testLayout(true)
	l.kubelet.ClusterDNS, l.serviceIP, l.otherServiceIP, l.webIP = []string{"fd00:10:96::a"}, "fd00:10:96::1", "fd00:10:96::2", "fd00:10:244::3"
	for _, c := range allCases() {
		if err := l.expectAtHome(c).Err; err != nil {
			t.Errorf("%s: %v", c.ID, err)
		}
	}
}
