package report

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// detail is what a cell opens to. Records that agree share one, so that a page grows little with each run.
type detail struct {
	*results.Case
	Number int
	// On names the versions that gave it, and From the one whose unjudged details are shown.
	On, From string
	Facts    []factLine
	Queries  []query
	Notes    []detailNote

	columns []int
	button  strings.Builder
}

type detailNote struct{ Name, Text string }

// details numbers the details of a page from 1.
type details struct {
	*matrix
	all     []*detail
	numbers map[*results.Case]int
	err     error
}

// outcome is equal for records that can share a detail.
type outcome struct {
	verdict                      results.Verdict
	reason, rule, driver, events string
	emulated                     bool
	expected, observed           uint64
}

func outcomeOf(c *results.Case) outcome {
	return outcome{c.Verdict, c.Reason, c.Rule, c.Driver, strings.Join(c.Events, "\n"), c.Emulated, fingerprint(c.Expected), fingerprint(c.Observed)}
}

type pageMatrix struct {
	Versions []string
	Groups   []pageGroup
	Verdicts []results.Verdict
	Varies   bool
}

type pageGroup struct {
	Name string
	Rows []pageRow
}

type pageRow struct {
	ID, Summary, Verdicts string
	Varies                bool
	// Cells has, for each version, a button for each distinct outcome.
	Cells template.HTML
}

func (d *details) pageMatrix() pageMatrix {
	out, occurring := pageMatrix{Versions: d.names()}, tally{}
	for _, row := range d.rows {
		if name := groupOf(row.id); len(out.Groups) == 0 || out.Groups[len(out.Groups)-1].Name != name {
			out.Groups = append(out.Groups, pageGroup{Name: name})
		}
		group := &out.Groups[len(out.Groups)-1]
		group.Rows = append(group.Rows, d.pageRow(row, occurring))
		out.Varies = out.Varies || row.observations != nil
	}
	out.Verdicts = slices.DeleteFunc(results.Verdicts(), func(v results.Verdict) bool { return occurring[v] == 0 })
	// Other tables are made from the joined runs, whose cases may be copies.
	for _, version := range d.versions {
		for _, c := range casesOf(version.Joined) {
			d.numbers[c] = d.numbers[version.Records(c.ID)[0]]
		}
	}
	return out
}

func (d *details) pageRow(row matrixRow, occurring tally) pageRow {
	out := pageRow{ID: row.id, Summary: row.summary, Varies: row.observations != nil}
	known, verdicts := map[outcome]*detail{}, map[string]bool{}
	// These cells are most of a large page, so each distinct button is rendered once.
	var cells strings.Builder
	for column, version := range d.versions {
		cells.WriteString("<td>")
		if len(version.Records(row.id)) == 0 {
			cells.WriteString("-")
		}
		for _, record := range version.Records(row.id) {
			key := outcomeOf(record)
			if known[key] == nil {
				known[key] = &detail{Case: record, Number: len(d.all) + 1, From: version.Name}
				d.all = append(d.all, known[key])
				cell := pageCell{Text: harmless(row.label(record)), Verdict: record.Verdict, Opens: len(d.all)}
				d.err = errors.Join(d.err, pages.ExecuteTemplate(&known[key].button, "button", cell))
			}
			shared := known[key]
			d.numbers[record] = shared.Number
			if n := len(shared.columns); n == 0 || shared.columns[n-1] != column {
				shared.columns = append(shared.columns, column)
				cells.WriteString(shared.button.String())
			}
			verdicts[string(record.Verdict)] = true
			occurring[record.Verdict]++
		}
	}
	out.Cells = template.HTML(cells.String())
	out.Verdicts = strings.Join(slices.Sorted(maps.Keys(verdicts)), " ")
	return out
}

func (d *details) finish() []*detail {
	for _, shown := range d.all {
		shown.On, shown.Facts, shown.Queries = d.span(shown.columns), factsOf(shown.Case), queriesOf(shown.Case)
		for _, name := range slices.Sorted(maps.Keys(shown.Details)) {
			if name != "rule" && shown.Details[name] != "" {
				text := strings.ReplaceAll(shown.Details[name], "\t", "    ")
				shown.Notes = append(shown.Notes, detailNote{name, strings.Join(harmlessLines(text), "\n")})
			}
		}
	}
	return d.all
}

type pageTraces struct {
	// Version is empty in a report of one version.
	Version string
	Groups  []traceGroup
}

type traceGroup struct {
	Title  string
	Open   bool
	Traces []trace
}

type trace struct {
	Client, Command, Outcome string
	Queries                  []query
	Cell                     pageCell
}

// firstTraces is the lookup that is open at first, on which the clients disagree the most.
var firstTraces = dnsRow{form: "svc-ns", ndots: dnsDefaultNdots}

// traces sets the clients that looked up the same name side by side.
func (d *details) traces() pageTraces {
	version := d.dnsVersion()
	if version == nil {
		return pageTraces{}
	}
	var groups ordered[dnsRow, *results.Case]
	for _, c := range casesOf(version.Joined) {
		if !c.Ran() || c.Observed["queries"] == "" {
			continue
		}
		// Lookups outside the matrices come last, by group.
		key := dnsRow{form: groupOf(c.ID), ndots: -1}
		if match := dnsMatrixID.FindStringSubmatch(c.ID); match != nil && match[1] == "" {
			key.form = match[4]
			key.ndots, _ = strconv.Atoi(match[2]) // The pattern admits only digits.
		}
		groups.add(key, c)
	}
	slices.SortFunc(groups.keys, func(a, b dnsRow) int {
		return cmp.Or(cmp.Compare(b.ndots, a.ndots), dnsCompare(dnsFormOrder, a.form, b.form))
	})
	var out pageTraces
	if d.only() == nil {
		out.Version = version.Name
	}
	for key, cases := range groups.all {
		group := traceGroup{Title: key.form, Open: key == firstTraces}
		if key.ndots >= 0 {
			group.Title = fmt.Sprintf("%s with ndots:%d", cmp.Or(cases[0].Details["name"], key.form), key.ndots)
		}
		for _, c := range cases {
			client := strings.TrimPrefix(c.ID, groupOf(c.ID)+"/")
			if key.ndots >= 0 {
				client, _, _ = strings.Cut(client, "/")
			}
			cell := pageCell{Text: string(c.Verdict), Verdict: c.Verdict, Opens: d.numbers[c]}
			group.Traces = append(group.Traces, trace{client, c.Details["command"], lookupOutcome(c), queriesOf(c), cell})
		}
		out.Groups = append(out.Groups, group)
	}
	return out
}
