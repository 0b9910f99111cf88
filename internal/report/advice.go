package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/internal/report/runs"
)

// advice is where a reader goes from a case.
type advice struct {
	// Sentence is the rule as the run stored it. Source is where upstream it can be read, if this build knows the rule.
	Sentence, Source string
	// Cause is a guess, and empty for a case that did not go wrong.
	Cause  string
	Repeat string
}

var knownRules = map[string][]rules.Rule{"fsgroup": ownership.Rules(), "scale": ownership.Rules(), "dns": resolver.Rules()}

func (m *matrix) advice(c *results.Case, version *runs.Column) advice {
	rule := rules.Named(c.Rule, knownRules[results.SuiteOf(c.ID)])
	return advice{
		Sentence: cmp.Or(c.Details[facts.DetailRule], rule.Sentence), Source: rule.Source,
		Cause: m.likelyCause(c, version), Repeat: repeatCommand(c, version),
	}
}

// repeatCommand has a word in capitals for each path, since results hold none.
func repeatCommand(c *results.Case, version *runs.Column) string {
	env, driver := version.Joined.Environment, version.Joined.Driver
	flag := func(name, value string) string { return when(value != "", "--"+name+" "+shellescape.Quote(value)) }
	words := []string{"podproof run", flag("focus", c.ID), when(slices.Contains(c.Labels, results.LabelCustom), "--cases FILE")}
	if env.ExistingCluster {
		words = append(words, "--kubeconfig FILE")
	} else {
		words = append(words, flag("k8s", when(env.Kubernetes != "", version.Minor())), when(env.ImagePath == "local", "--images local"),
			when(driver != nil, "--install PATH"), when(driver == nil && c.Driver == "csi-driver-nfs", "--csi-driver csi-driver-nfs"))
	}
	if driver != nil {
		words = append(words, flag("storage-class", driver.Class), when(len(driver.Declared) > 0 || driver.Class == "", "--driver FILE"))
	}
	// A rung is a case only if the ladder's flags ask for it.
	if at, isRung := facts.ReadLadderCell(c.ID); isRung {
		words = append(words, when(driver == nil, flag("ladder-backends", at.Backend)), when(driver == nil && at.Backend == "class", "--ladder-class NAME"),
			flag("ladder-modes", at.Mode()), flag("files", strconv.Itoa(at.Files)))
	}
	return list(" ", words...)
}

// likelyCause goes by what the other runs saw, and then by which facts differ.
func (m *matrix) likelyCause(c *results.Case, version *runs.Column) string {
	if !c.WentWrong() {
		return ""
	}
	passes := func(on *runs.Column) bool {
		return slices.ContainsFunc(on.Records(c.ID), func(record *results.Case) bool { return record.Verdict == results.Pass })
	}
	switch elsewhere, known := m.columnsWhere(passes), m.causes[caseOn{c.ID, version}]; {
	case c.Verdict == results.Error:
		return "The set-up broke, so the case shows nothing. See its reason, its events, and the run's logs/ folder."
	case c.KnownFailure != "":
		return "The driver's file declares this as a known failure."
	case known.Remedy != "":
		return list(" ", known.Cause, known.Remedy, phrase("{%s}", strings.ReplaceAll(strings.TrimSpace(known.DriverFile), "\n", ", ")))
	case passes(version):
		return "Another run of this version passed, so look for a race, or for what differed between the runs."
	case len(elsewhere) > 0:
		return "It passes on " + m.span(elsewhere) + ", so look at what differs there. " + causeInFacts(c)
	}
	return causeInFacts(c)
}

func causeInFacts(c *results.Case) string {
	differences := results.Compare(c.Expected, c.Observed)
	differs := func(names ...string) bool {
		return slices.ContainsFunc(differences, func(d results.Difference) bool { return slices.Contains(names, d.Fact) })
	}
	for _, d := range differences {
		want, got := facts.ReadChange(d.Expected), facts.ReadChange(d.Observed)
		switch {
		case d.Observed == facts.PodBlocked:
			return "The kubelet was refused when it applied the group, as it is by a server that squashes root."
		case want == nil || got == nil:
		case got.Any()&facts.Lost != 0:
			return "Files were lost between two mounts, so the driver may not hand out the same volume each time."
		case got.Any() == facts.Untouched:
			return "Nothing applied fsGroup. Check the CSIDriver's fsGroupPolicy, the PV's fsType and access modes, and whether the driver claims VOLUME_MOUNT_GROUP."
		case want.Any() == facts.Untouched:
			return "Something changed a volume that the kubelet should leave alone: most often the driver, at each mount."
		default:
			return "The volume was changed, but not as the kubelet's walk changes it: the driver or the file system may set owners or modes itself."
		}
	}
	switch {
	case differs(facts.DNSNameservers, facts.DNSSearch, facts.DNSOptions):
		return "The pod got another resolv.conf: check the kubelet's clusterDNS and resolvConf, and any webhook that sets dnsConfig."
	case differs(facts.DNSAnswer) && !differs(facts.DNSQueries):
		return "The name got another answer: check the DNS server's configuration."
	case differs(facts.DNSQueries, facts.DNSQueryCount, facts.DNSExitCode):
		return "The client asked or ended otherwise, as another release of it may." + phrase(" This one is %s.", c.Details[facts.DNSClientVersion])
	case differs(facts.VolumeGroups):
		return "The process has other groups: a webhook may have changed the pod's securityContext."
	case differs(facts.LadderWalks, facts.LadderWitness):
		return "The kubelet walked where it should not, or did not where it should. The fsGroup cases of this volume type show more."
	case slices.Contains(c.Labels, results.LabelCustom):
		return "If the case file has an expect, hold that against the rule first."
	case c.Basis == results.CurrentBehaviour:
		return "Kubernetes does not promise this, so it may have changed upstream: read the rule's source in this version."
	}
	return "The rule is documented, so suspect what this cluster adds to Kubernetes: its driver, runtime or webhooks."
}
