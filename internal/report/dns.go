package report

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

// Clients and name forms come in this order, and any other after them.
var (
	clientOrder = []string{"glibc", "musl", "go", "http", "busybox", "busybox-1.28", "bind-nslookup", "host", "dig", "dig-search", "c-ares", "nginx-proxy"}
	formOrder   = []string{
		"svc", "svc-ns", "svc-ns-svc", "full", "full-dot", "other-namespace", "headless", "external-name",
		"missing", "outside", "outside-dot", "outside-long",
	}
)

func inOrder(order []string, a, b string) int {
	// Unsigned, an index of -1 is the greatest.
	return cmp.Or(cmp.Compare(uint(slices.Index(order, a)), uint(slices.Index(order, b))), cmp.Compare(a, b))
}

// dnsCase is a case at its place in a matrix.
type dnsCase struct {
	facts.DNSCell
	record *results.Case
}

// lookups has a record of each case that has a place in a matrix, and is timed or not.
func (m *matrix) lookups(timed bool) (cases []dnsCase) {
	for _, row := range m.rows {
		if at, placed := facts.ReadDNSCell(row.ID); placed && at.Latency == timed {
			cases = append(cases, dnsCase{at, m.sample(row)})
		}
	}
	return cases
}

// sample is the gravest observation of the case, and the newest among equals. Only a case that ran has details.
func (m *matrix) sample(row matrixRow) *results.Case {
	best := row.Case
	for _, record := range m.observed(row.ID) {
		if !best.Ran() || runs.ByGravity(record, best) <= 0 {
			best = record
		}
	}
	return best
}

// firstDetail passes over the cases that did not run, which have no details.
func firstDetail(cases []dnsCase, key string) (value string) {
	for _, c := range cases {
		value = cmp.Or(value, c.record.Details[key])
	}
	return value
}

// lookedUp is the name that cases of one form looked up.
func lookedUp(cases []dnsCase) string {
	return cmp.Or(firstDetail(cases, facts.DNSName), cases[0].Form)
}

func byClient(cases []dnsCase) *ordered[string, dnsCase] {
	clients := groupBy(cases, func(c dnsCase) []string { return []string{c.Client} })
	slices.SortFunc(clients.keys, func(a, b string) int { return inOrder(clientOrder, a, b) })
	return clients
}

// byName groups the clients that looked up one name under one ndots.
func byName(cases []dnsCase) *ordered[facts.DNSCell, dnsCase] {
	names := groupBy(cases, func(c dnsCase) []facts.DNSCell {
		return []facts.DNSCell{{Latency: c.Latency, Ndots: c.Ndots, Form: c.Form}}
	})
	slices.SortFunc(names.keys, func(a, b facts.DNSCell) int { return cmp.Or(inOrder(formOrder, a.Form, b.Form), b.Ndots-a.Ndots) })
	return names
}

// found matches a lookup that gave an address.
var found = regexp.MustCompile(`^(yes|\d+$)`)

// dnsMatrix has a column for each client, and a row for each name and ndots.
func (m *matrix) dnsMatrix(s section, cases []dnsCase, word func(*results.Case) string) section {
	showNdots := slices.ContainsFunc(cases, func(c dnsCase) bool { return c.Ndots != facts.DNSDefaultNdots })
	clients := byClient(cases).keys
	s.Header = append(nonEmpty("name", when(showNdots, "ndots")), clients...)
	var rows []probedRow
	for at, inRow := range byName(cases).all {
		rows = append(rows, probedRow{nonEmpty(lookedUp(inRow), when(showNdots, strconv.Itoa(at.Ndots))), lists.Map(clients, func(client string) probe {
			at.Client = client
			return probe{at.ID(), word}
		})})
	}
	return m.behaviour(s, found, rows)
}

func (m *matrix) names() section {
	cases := filter(m.lookups(false), func(c dnsCase) bool { return c.Ndots == facts.DNSDefaultNdots })
	return m.dnsMatrix(section{
		ID: "dns", Name: "DNS", Title: "Which resolver finds which name, with ndots:5?",
		Key: nonEmpty(`NS is the pod's namespace. "*" marks an exit code that says the opposite.`, clientVersions(cases)),
	}, cases, dnsAnswer)
}

// Lookups has what lookups cost, in queries and in time.
func (m *matrix) Lookups() []section {
	counted := filter(m.lookups(false), func(c dnsCase) bool {
		_, isCounted := facts.ReadDNSQueryCount(c.record.Observed)
		return isCounted
	})
	all := []section{m.dnsMatrix(section{Title: "DNS: queries per lookup", Key: []string{`"x" marks a lookup that gave no address.`}}, counted, dnsCost)}
	isTimed := func(c *results.Case) bool {
		at, _ := facts.ReadDNSCell(c.ID)
		return at.Latency
	}
	for _, column := range m.measured(func(version *runs.Column) int { return len(filter(version.Cases, isTimed)) }, isTimed) {
		one := newMatrix(m.Versions[column].Runs)
		all = append(all, one.dnsMatrix(section{
			Title: "DNS: milliseconds per lookup, median / p95" + when(m.Several(), " ("+m.Versions[column].Name+")"),
			Key:   []string{"Lookups follow one another inside one process, against a server that logs each query."},
		}, one.lookups(true), dnsLatency))
	}
	return slices.DeleteFunc(all, section.Empty)
}

func dnsAnswer(c *results.Case) string {
	result, looked := facts.ReadDNSResult(c.Observed)
	switch {
	case !looked:
		return results.Absent
	case result.Resolved() && slices.ContainsFunc(result.Answers, func(addresses []string) bool { return len(addresses) == 0 }):
		return "at times"
	}
	return cmp.Or(when(result.Resolved(), "yes"), "no") + when(result.Resolved() != result.Succeeded(), "*")
}

func dnsCost(c *results.Case) string {
	result, _ := facts.ReadDNSResult(c.Observed)
	return c.Observed.Get(facts.DNSQueryCount) + when(!result.Resolved(), " x")
}

func dnsLatency(c *results.Case) string {
	return c.Details[facts.DNSMedian] + " / " + c.Details[facts.DNSP95]
}

func clientVersions(cases []dnsCase) string {
	var versions []string
	for client, own := range byClient(cases).all {
		if version := firstDetail(own, facts.DNSClientVersion); version != "" {
			versions = append(versions, client+" "+version)
		}
	}
	return phrase("Versions: %s.", strings.Join(versions, ", "))
}
