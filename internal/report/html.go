package report

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

var (
	//go:embed page/report.html page/chart.svg
	pageFiles embed.FS
	//go:embed page/report.css
	pageStyle string
	//go:embed page/filter.js
	pageScript string

	// html/template keeps markup out. "text" keeps out what would hide or reorder the text around it.
	pages = template.Must(template.New("").Funcs(template.FuncMap{"text": harmless}).ParseFS(pageFiles, "page/*"))
)

// page is all that page/report.html shows.
type page struct {
	Title, Totals     string
	Verdict           results.Verdict
	Warnings, Setting []string
	Tables            struct{ Summary, Claims, Cases, DNS, Timings, Environment []pageTable }
	Statements, Wrong []pageFinding
	PassedOver        []pageFindings
	Claims            []pageClaim
	Cases             pageMatrix
	Traces            pageTraces
	Chart             *chart
	Details           []*detail

	Style  template.CSS
	Script template.JS
	// ScriptHash lets the page's own script run, and no other.
	ScriptHash string
}

type pageFinding struct {
	Verdict     results.Verdict
	Title, Text string
}

type pageFindings struct {
	Title    string
	Findings []pageFinding
}

type pageTable struct {
	Title  string
	Header []string
	Rows   [][]pageCell
	Notes  []string
}

// pageCell is harmless text, which opens the detail of that number if it has one.
type pageCell struct {
	Text     string
	Verdict  results.Verdict
	Verbatim bool
	Opens    int
}

type pageClaim struct {
	claim
	Rows []pageClaimRow
}

type pageClaimRow struct {
	Sentence, Text string
	Cell           pageCell
}

// HTML writes the runs as one page that loads nothing else. Only its filters need JavaScript.
func HTML(w io.Writer, all ...*results.Run) error {
	m, hash := newMatrix(all), sha256.Sum256([]byte(pageScript))
	d := &details{matrix: m, numbers: map[*results.Case]int{}}
	p := page{
		Title: "Kubernetes " + m.span(allColumns(m)), Totals: m.headline(), Verdict: m.headlineVerdict(),
		Warnings: m.warnings(), Setting: slices.Concat(m.setting(), m.leftOut()),
		Statements: pageFindingsOf(m.findings(statementOf)), Wrong: pageFindingsOf(m.findings(wentWrong)), Chart: m.chart(),
		Style: template.CSS(pageStyle), Script: template.JS(pageScript), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	// The matrix comes first, since it numbers the details that the rest refers to.
	p.Cases = d.pageMatrix()
	p.Traces, p.Claims = d.traces(), d.pageClaims()
	p.Tables.Summary = d.tables(m.versionsTable(), m.differencesTable())
	if m.only() == nil {
		p.Tables.Claims = d.tables(m.claimsTable())
	}
	p.Tables.Cases = d.tables(m.groupsTable())
	p.Tables.DNS = d.tables(m.dnsTables()...)
	p.Tables.Timings = d.tables(m.timingTables()...)
	p.Tables.Environment = d.tables(m.environmentTables()...)
	for _, section := range m.passedOver() {
		p.PassedOver = append(p.PassedOver, pageFindings{section.title, pageFindingsOf(section.reasons)})
	}
	if p.Details = d.finish(); d.err != nil {
		return d.err
	}
	return pages.ExecuteTemplate(w, "report.html", p)
}

func allColumns(m *matrix) []int {
	columns := make([]int, len(m.versions))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func pageFindingsOf(findings []finding) []pageFinding {
	shown := make([]pageFinding, len(findings))
	for i, f := range findings {
		shown[i] = pageFinding{f.verdict, f.title, strings.Join(f.lines, "\n")}
	}
	return shown
}

func (d *details) tables(tables ...table) []pageTable {
	var shown []pageTable
	for _, t := range slices.DeleteFunc(tables, table.empty) {
		out := pageTable{Title: t.title, Header: t.header, Notes: t.notes}
		for r, row := range t.rows {
			cells := make([]pageCell, len(row))
			for i, text := range row {
				switch record := t.cases[[2]int{r, i}]; {
				case t.isVerbatim(i):
					cells[i] = pageCell{Text: strings.Join(harmlessLines(text), "\n"), Verbatim: true}
				case record == nil || record.Verdict == results.Pass:
					cells[i] = pageCell{Text: harmless(text), Verdict: verdictIn(text), Opens: d.numbers[record]}
				default:
					cells[i] = pageCell{Text: harmless(text), Verdict: record.Verdict, Opens: d.numbers[record]}
				}
			}
			out.Rows = append(out.Rows, cells)
		}
		shown = append(shown, out)
	}
	return shown
}

func (d *details) pageClaims() []pageClaim {
	var shown []pageClaim
	for _, c := range d.claims() {
		out := pageClaim{claim: c}
		for _, row := range c.Cases {
			cell := pageCell{Text: harmless(string(row.record.Verdict)), Verdict: row.record.Verdict, Opens: d.numbers[row.record]}
			out.Rows = append(out.Rows, pageClaimRow{row.Sentence, strings.Join(row.Lines, "\n"), cell})
		}
		shown = append(shown, out)
	}
	return shown
}

func (m *matrix) environmentTables() []table {
	nodes := table{title: "Nodes", header: []string{"Kubernetes", "node", "kubelet", "runtime", "kernel", "processor", "emulated"}}
	images := table{title: "Images", header: []string{"role", "on", "image"}, verbatim: 1}
	var uses ordered[[2]string, int]
	for column, version := range m.versions {
		env := version.Joined.Environment
		for _, node := range env.Nodes {
			nodes.rows = append(nodes.rows, []string{
				version.Name, node.Name, node.Kubelet, node.Runtime, node.Kernel,
				countOf(int(node.CPUs), "CPU") + ", " + node.Architecture, map[bool]string{true: "yes", false: "no"}[node.Emulated],
			})
		}
		for _, role := range slices.Sorted(maps.Keys(env.Images)) {
			uses.add([2]string{role, env.Images[role]}, column)
		}
	}
	for use, columns := range uses.all {
		images.rows = append(images.rows, []string{use[0], m.span(columns), use[1]})
	}
	slices.SortStableFunc(images.rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	made := table{title: "Runs", header: []string{"Kubernetes", "started (UTC)", "podproof", "engine", "selection", "outcome"}}
	for _, version := range m.versions {
		for _, run := range version.Runs {
			filters := slices.Concat(run.Selection.Suites, run.Selection.Focus, []string{run.Selection.LabelFilter})
			made.rows = append(made.rows, []string{
				version.Name, run.StartedAt.UTC().Format("2006-01-02 15:04"), run.Podproof, run.Environment.Engine,
				cmp.Or(strings.TrimSpace(strings.Join(filters, " ")), "the default"), totals(run),
			})
		}
	}
	return []table{made, nodes, images}
}
