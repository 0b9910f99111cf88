package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// dnsMatrixID is the id of a case that belongs in a matrix: dns/[latency/]ndots-N/CLIENT/FORM.
var dnsMatrixID = regexp.MustCompile(`^dns/(latency/)?ndots-(\d+)/([^/]+)/([^/]+)$`)

// The kubelet's ndots, under which the answers are shown.
const dnsDefaultNdots = 5

// Clients and name forms come in this order, and any other after them.
var (
	dnsClientOrder = []string{"glibc", "musl", "go", "http", "busybox", "busybox-1.28", "bind-nslookup", "host", "dig", "dig-search"}
	dnsFormOrder   = []string{
		"svc", "svc-ns", "svc-ns-svc", "full", "full-dot", "other-namespace", "headless", "external-name",
		"missing", "outside", "outside-dot", "outside-long",
	}
)

// dnsCell is one case at its place in a matrix.
type dnsCell struct {
	*results.Case
	dnsRow
	client string
}

type dnsRow struct {
	form  string
	ndots int
}

// dnsTables returns the answers, the cost and the latency of lookups, each if the run has cases for it.
func dnsTables(run *results.Run) []table {
	var answers, costs, latencies []dnsCell
	for i := range run.Cases {
		match := dnsMatrixID.FindStringSubmatch(run.Cases[i].ID)
		if match == nil {
			continue
		}
		ndots, err := strconv.Atoi(match[2])
		if err != nil {
			continue
		}
		cell := dnsCell{Case: &run.Cases[i], dnsRow: dnsRow{form: match[4], ndots: ndots}, client: match[3]}
		if match[1] != "" {
			latencies = append(latencies, cell)
			continue
		}
		if ndots == dnsDefaultNdots {
			answers = append(answers, cell)
		}
		if cell.Observed["query count"] != "" {
			costs = append(costs, cell)
		}
	}
	tables := []table{
		dnsMatrix("DNS: does the name resolve with ndots:5?", answers, dnsAnswer,
			`"yes" exits 0 and "no" does not, unless an exit code is shown. An empty cell has no case.`, dnsVersions(answers)),
		dnsMatrix("DNS: queries per lookup", costs, dnsCost, `"x" marks a lookup that gave no address.`),
		dnsMatrix("DNS: milliseconds per lookup, median / p95", latencies, dnsLatency,
			"Lookups follow one another inside one process, against a server that logs each query."),
	}
	return slices.DeleteFunc(tables, func(t table) bool { return len(t.rows) == 0 })
}

// dnsMatrix has a column for each client, and a row for each name form and ndots.
func dnsMatrix(title string, cells []dnsCell, text func(dnsCell) string, notes ...string) table {
	clients := dnsClients(cells)
	texts, names := map[dnsRow][]string{}, map[string]string{}
	byRow := map[dnsRow][]dnsCell{}
	showNdots := false
	for _, cell := range cells {
		if texts[cell.dnsRow] == nil {
			texts[cell.dnsRow] = make([]string, len(clients))
		}
		texts[cell.dnsRow][slices.Index(clients, cell.client)] = dnsJudged(cell, text)
		byRow[cell.dnsRow] = append(byRow[cell.dnsRow], cell)
		names[cell.form] = cmp.Or(cell.Details["name"], names[cell.form])
		showNdots = showNdots || cell.ndots != dnsDefaultNdots
	}
	matrix := table{title: title, header: []string{"name"}, notes: slices.DeleteFunc(notes, func(note string) bool { return note == "" })}
	matrix.cases = map[[2]int]*results.Case{}
	if showNdots {
		matrix.header = append(matrix.header, "ndots")
	}
	matrix.header = append(matrix.header, clients...)
	for _, row := range slices.SortedFunc(maps.Keys(texts), func(a, b dnsRow) int {
		return cmp.Or(dnsCompare(dnsFormOrder, a.form, b.form), cmp.Compare(b.ndots, a.ndots))
	}) {
		labels := []string{cmp.Or(names[row.form], row.form)}
		if showNdots {
			labels = append(labels, strconv.Itoa(row.ndots))
		}
		for _, cell := range byRow[row] {
			matrix.cases[[2]int{len(matrix.rows), len(labels) + slices.Index(clients, cell.client)}] = cell.Case
		}
		matrix.rows = append(matrix.rows, append(labels, texts[row]...))
	}
	return matrix
}

func dnsClients(cells []dnsCell) []string {
	clients := make([]string, len(cells))
	for i, cell := range cells {
		clients[i] = cell.client
	}
	slices.SortFunc(clients, func(a, b string) int { return dnsCompare(dnsClientOrder, a, b) })
	return slices.Compact(clients)
}

func dnsCompare(order []string, a, b string) int {
	rank := func(item string) int {
		if i := slices.Index(order, item); i >= 0 {
			return i
		}
		return len(order)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// dnsJudged shows what was observed, with the verdict unless it is a pass.
func dnsJudged(cell dnsCell, text func(dnsCell) string) string {
	switch cell.Verdict {
	case results.Pass:
		return text(cell)
	case results.Fail, results.Differs:
		return strings.ToUpper(string(cell.Verdict)) + ": " + text(cell)
	default:
		return string(cell.Verdict)
	}
}

func dnsResolved(cell dnsCell) bool { return cell.Observed["answer"] != "none" }

func dnsAnswer(cell dnsCell) string {
	answer, exitCode := "no", cell.Observed["exit code"]
	if dnsResolved(cell) {
		answer = "yes"
	}
	if dnsResolved(cell) != (exitCode == "0") {
		return answer + ", exit " + exitCode
	}
	return answer
}

func dnsCost(cell dnsCell) string {
	if dnsResolved(cell) {
		return cell.Observed["query count"]
	}
	return cell.Observed["query count"] + " x"
}

func dnsLatency(cell dnsCell) string {
	return cell.Details["median ms"] + " / " + cell.Details["p95 ms"]
}

func dnsVersions(cells []dnsCell) string {
	var versions []string
	for _, client := range dnsClients(cells) {
		i := slices.IndexFunc(cells, func(cell dnsCell) bool { return cell.client == client && cell.Details["client version"] != "" })
		if i >= 0 {
			versions = append(versions, client+" "+cells[i].Details["client version"])
		}
	}
	if len(versions) == 0 {
		return ""
	}
	return "Versions: " + strings.Join(versions, ", ") + "."
}
