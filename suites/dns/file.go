package dns

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// caseKeys is a testCase in a file.
type caseKeys struct {
	casefile.Header
	Pod           podSettings     `json:"pod,omitzero"`
	DryRun        bool            `json:"dryRun,omitempty"`
	Client        resolver.Client `json:"client,omitempty"`
	Name          string          `json:"name,omitempty"`
	AskClusterDNS bool            `json:"askClusterDNS,omitempty"`
	Repeat        int             `json:"repeat,omitempty"`
	Expect        results.Facts   `json:"expect,omitempty"`
}

// CaseJSON implements casefile.Suite.
func (s suite) CaseJSON(id string) ([]byte, error) {
	c, err := s.find(id)
	if err != nil {
		return nil, err
	}
	return json.Marshal(caseKeys{
		Header: casefile.Header{SchemaVersion: casefile.SchemaVersion, ID: id, Summary: c.Summary, Rule: c.Rule},
		Pod:    c.Pod, DryRun: c.DryRun, Client: c.Client, Name: c.Name, AskClusterDNS: c.AskClusterDNS, Repeat: c.Repeat, Expect: c.Expect,
	})
}

// With implements casefile.Suite.
func (suite) With(documents []document.Node, note func(string)) (casefile.Suite, error) {
	read, err := casefile.ReadEach(documents, note, readCase)
	return suite{all: read}, err
}

func readCase(doc document.Node, note func(string)) (testCase, error) {
	k, err := document.Strict[caseKeys](doc)
	if err != nil {
		return testCase{}, err
	}
	top := doc.Top()
	if err := cmp.Or(k.Pod.check(top.Key("pod")), k.check(top)); err != nil {
		return testCase{}, err
	}
	c := testCase{
		Info: cases.Info{ID: k.ID, Summary: k.Sentence()},
		Pod:  k.Pod, DryRun: k.DryRun, Client: k.Client, Name: k.Name, AskClusterDNS: k.AskClusterDNS, Repeat: k.Repeat,
	}
	if c.Repeat > 0 {
		c.Labels = []string{cases.LabelSlow, cases.LabelTimed}
	}
	byRules := expectOffline(c, true, recipe.AnyKubernetes)
	if err := checkObservable(top, c, byRules); err != nil {
		return testCase{}, err
	}
	if k.Rule == byRules.Rule.Name {
		c.Rule = k.Rule
	} else if k.Rule != "" {
		note(casefile.RuleChanged(top, k.Rule, byRules.Rule.Name))
	}
	c.Expect, err = casefile.Expectation(top.Key("expect"), k.Expect, slices.Sorted(maps.Keys(byRules.Expected)), checkFact)
	return c, err
}

const (
	label       = `([a-z0-9_][a-z0-9_-]{0,62}|` + ownNamespace + `|` + otherNamespace + `)`
	mostRepeats = 1000
	mostItems   = 64
	// longestName leaves room for a namespace and a suffix.
	longestName = 120
	inLabels    = "must be lower-case DNS labels between dots, of which NS and OTHER stand for the two namespaces"
)

var (
	namePattern = regexp.MustCompile(`^(` + label + `\.)*` + label + `\.?$`)
	// A name whose last label starts with a digit may be an address, which a client would contact without any lookup.
	mayBeAddress  = regexp.MustCompile(`(^|\.)\d[^.]*\.?$`)
	optionPattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}(:\d{1,4})?$`)
)

func (k podSettings) check(at document.Place) error {
	config := at.Key("dnsConfig")
	refuse := casefile.Refuser{At: config, Err: document.OneOfOrNone(at.Key("dnsPolicy"), k.Policy,
		corev1.DNSClusterFirst, corev1.DNSClusterFirstWithHostNet, corev1.DNSDefault, corev1.DNSNone)}
	for key, items := range map[string][]string{"nameservers": k.Config.Nameservers, "searches": k.Config.Search, "options": k.Config.Options} {
		refuse.If(len(items) > mostItems, key, "has more than the limit of %d", mostItems)
	}
	words := append([]string{tracedServer}, slices.Sorted(maps.Keys(faultyAddresses))...)
	for _, server := range k.Config.Nameservers {
		_, err := netip.ParseAddr(server)
		refuse.If(err != nil && !slices.Contains(words, server), "nameservers", "has %.60q, which is neither an address nor one of %s", server, strings.Join(words, ", "))
	}
	for _, suffix := range k.Config.Search {
		refuse.If(suffix != "." && (!namePattern.MatchString(suffix) || len(suffix) > 253), "searches", "has %.60q; each "+inLabels, suffix)
	}
	for _, option := range k.Config.Options {
		refuse.If(!optionPattern.MatchString(option), "options", "has %.60q; write each as in resolv.conf, such as ndots:2 or edns0", option)
	}
	refuse.At = at
	refuse.If(k.NoUpstream && k.Policy != "" && k.Policy != corev1.DNSNone, "noUpstream", "needs the pod to ask the suite's server; leave out dnsPolicy")
	refuse.If(k.faulty() && (k.HostNetwork || k.NoUpstream), "dnsConfig", "has a faulty nameserver, which works with neither hostNetwork nor noUpstream")
	return refuse.Err
}

func (k caseKeys) check(top document.Place) error {
	clients := slices.Sorted(maps.Keys(programs))
	refuse := casefile.Refuser{At: top, Err: cmp.Or(
		document.OneOfOrNone(top.Key("rule"), k.Rule, rules.Names(resolver.Rules())...), document.OneOfOrNone(top.Key("client"), k.Client, clients...),
	)}
	if k.Client == "" {
		refuse.If(k.Name != "" || k.AskClusterDNS || k.Repeat != 0, "client", "is missing; %s", document.Suggest("", clients))
		refuse.If(k.DryRun && (k.Pod.NoUpstream || slices.Contains(k.Pod.Config.Nameservers, tracedServer)), "dryRun", "starts no server for the pod to name")
		return refuse.Err
	}
	refuse.If(k.DryRun, "dryRun", "starts no pod, so no client can run")
	refuse.If(k.Name == "", "name", "is missing")
	refuse.If(!namePattern.MatchString(k.Name) || len(k.Name) > longestName, "name", inLabels+", and at most %d characters", longestName)
	refuse.If(mayBeAddress.MatchString(k.Name) || strings.Contains(k.Name, "localhost"), "name", "must be one that a client asks a server for")
	refuse.If(k.AskClusterDNS && k.Client != resolver.Dig && k.Client != resolver.DigSearch, "askClusterDNS", "works only with dig and dig-search")
	refuse.If(k.Repeat < 0 || k.Repeat > mostRepeats, "repeat", "must be from 1 to %d", mostRepeats)
	refuse.If(k.Repeat > 0 && k.Pod.faulty(), "repeat", "does not work with a faulty nameserver")
	refuse.If(k.Repeat > 0 && programs[k.Client].lineMark == "", "repeat", "works only with glibc, musl, go and dig-search")
	return refuse.Err
}

// checkObservable refuses a case that the rules say would never be observed, or would send traffic out of the cluster.
func checkObservable(top document.Place, c testCase, byRules cases.Outcome) error {
	if byRules.Err != nil {
		return top.Key("pod").Errorf("allows no lookup: %v", byRules.Err)
	}
	refuse := casefile.Refuser{At: top}
	result, _ := facts.ReadDNSResult(byRules.Expected)
	if !c.DryRun {
		api := expectOffline(testCase{Pod: c.Pod, DryRun: true}, true, recipe.AnyKubernetes).Expected
		refuse.If(!maps.Equal(api, admissionFacts("")), "pod", "would not start: the API %s; `dryRun: true` makes that a fact", api[factAPI])
	}
	refuse.If(c.Client.Connects() && slices.Contains([]string{outsideAddress, ipv6OutsideAddress, wildAddress, allOfLarge}, result.Answer()),
		"name", "leads outside the cluster, where the %s client must not connect", c.Client)
	refuse.If(c.Repeat > 0 && !result.Resolved(), "repeat", "needs a name that resolves")
	return refuse.Err
}
