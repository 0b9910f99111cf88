package report

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/diff"
)

func init() {
	Formats[DefaultFormat] = func(w io.Writer, all ...*results.Run) error {
		m := newMatrix(all)
		return writeLines(w, m.brief(inert.Coloured(w), m.Several()))
	}
	Formats["full"] = func(w io.Writer, all ...*results.Run) error {
		return writeLines(w, newMatrix(all).full(inert.Coloured(w)))
	}
	DiffFormats[DefaultFormat] = func(w io.Writer, result *diff.Result) error { return Changes(w, result, inert.Coloured(w)) }
}

// Matrix writes the report that ends a run, or runs on several versions.
func Matrix(w io.Writer, all []*results.Run, colour bool) error {
	return writeLines(w, newMatrix(all).brief(colour, false))
}

// full is everything. It puts last what matters most, since that is what stays on the screen.
func (m *matrix) full(colour bool) []string {
	s, headline := screen{colour: colour}, m.Headline()
	return slices.Concat(
		s.text(yellow, m.Warnings()...), s.text(plain, m.Setting()...),
		s.sections(m.everyCase(), m.Groups(), section{Findings: m.claimsInFull()}, m.ClaimsTable(), section{Findings: m.customCases()}),
		s.sections(slices.Concat(m.Answers(), m.Lookups(), m.Timings(), []section{m.differencesInFull(), {Findings: m.Failures()}}, m.Skipped())...),
		gap, s.text(plain, append(m.LeftOut(), meaningOfPass)...), s.text(styles[headline.Verdict], headline.Text),
		s.sections(section{Findings: m.Statements()}, m.Drivers()))
}

// Changes writes a diff for a person to read.
func Changes(w io.Writer, result *diff.Result, colour bool) error {
	s, headline := screen{colour: colour}, diffHeadline(result)
	return writeLines(w, slices.Concat(
		s.sections(comparisons(result)...), gap, s.text(plain, changedVersions(result)...), s.text(styles[headline.Verdict], headline.Text)))
}

// gap comes before each part of a report.
var gap = []string{""}

func writeLines(w io.Writer, lines []string) error {
	_, err := io.WriteString(w, strings.TrimLeft(strings.Join(lines, "\n"), "\n")+"\n")
	return err
}

// style is an ANSI graphic rendition.
type style string

const plain, bold, red, green, yellow style = "", "1", "31", "32", "33"

var (
	styles = map[results.Verdict]style{
		results.Pass: green, results.Fail: red, results.Error: red, results.Differs: yellow, results.NotRun: yellow, unproved: yellow, varies: yellow,
	}
	diffStyles = map[byte]style{'-': red, '+': green}
)

func (how style) paint(text string, colour bool) string {
	if !colour || how == plain {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

// screen draws lines for a terminal. Its methods take raw text and make it inert.
type screen struct {
	colour bool
	// width is zero where lines may be of any length.
	width int
}

// lineStart is a field's name, or the first columns of a table, or else the indent. A long line goes on below its end.
var lineStart = regexp.MustCompile(`^( {0,9}[a-z]{1,9}: {1,9}|.{0,38}  )`)

func (s screen) text(how style, texts ...string) (lines []string) {
	for _, text := range texts {
		parts := []string{strings.TrimRight(inert.Line(text), " ")}
		if line := parts[0]; s.width > 0 && columnsOf(line) > s.width {
			parts = broken(line, s.width, max(2, columnsOf(lineStart.FindString(line))))
		}
		lines = append(lines, lists.Map(parts, func(part string) string { return how.paint(part, s.colour) })...)
	}
	return lines
}

// sections draws the findings of a section without a title as if each were a section.
func (s screen) sections(all ...section) (lines []string) {
	for _, part := range filter(all, func(part section) bool { return !part.Empty() }) {
		if part.Title == "" {
			for _, f := range part.Findings {
				lines = slices.Concat(lines, gap, s.finding("", f))
			}
			continue
		}
		part = part.flat(func(r reading) string { return strings.ToUpper(r.Text) + "!" })
		lines = slices.Concat(lines, gap, s.text(bold, part.Title), slices.Concat(lists.Map(part.Findings, func(f finding) []string { return s.finding("  ", f) })...),
			s.table(part), s.text(plain, indented(slices.Concat(part.Notes, part.Key))...))
	}
	return lines
}

func (s screen) finding(indent string, f finding) []string {
	lines := s.text(styles[f.Verdict], indent+f.Title)
	for line := range strings.Lines(f.Body) {
		how := plain
		if f.Diff {
			how = diffStyles[line[0]]
		}
		lines = append(lines, s.text(how, indent+"  "+strings.TrimSuffix(line, "\n"))...)
	}
	return lines
}

// table goes on in a second table where it is too wide. In a behaviour matrix, "!" marks each row that went wrong.
func (s screen) table(part section) (lines []string) {
	if len(part.Rows) == 0 {
		return nil
	}
	all, labels := append([][]cell{cells(part.Header...)}, part.Rows...), max(part.Labels, 1)
	widths := widthsOf(all)
	fits := func(from, to int) bool {
		total := 0
		for _, width := range slices.Concat(widths[:labels], widths[from:to]) {
			total += 2 + width
		}
		return s.width == 0 || total <= s.width
	}
	for from, to := labels, labels; from < len(widths); from = to {
		for to = from + 1; to < len(widths) && fits(from, to+1); {
			to++
		}
		rows := lists.Map(all, func(row []cell) []cell { return slices.Concat(row[:labels], row[from:to]) })
		coloured := aligned(rows, s.colour)
		for i, line := range aligned(rows, false) {
			margin := cmp.Or(when(part.Labels > 0 && slices.ContainsFunc(rows[i], func(c cell) bool { return wentWrong(c.Verdict) }), "! "), "  ")
			if s.width > 0 && columnsOf(margin+line) > s.width {
				lines = append(lines, s.text(plain, margin+line)...)
			} else {
				lines = append(lines, margin+coloured[i])
			}
		}
	}
	return lines
}

// widestColumn keeps one long cell from padding every other row.
const widestColumn = 100

func widthsOf(rows [][]cell) (widths []int) {
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, c := range row {
			widths[i] = max(widths[i], min(widestColumn, columnsOf(inert.Line(c.Text))))
		}
	}
	return widths
}

// aligned makes the cells inert and lines them up. text/tabwriter has no widest column, and would count colours as text.
func aligned(rows [][]cell, colour bool) (lines []string) {
	widths := widthsOf(rows)
	for _, row := range rows {
		var line strings.Builder
		for i, c := range row {
			text := inert.Line(c.Text)
			line.WriteString(styles[c.Verdict].paint(text, colour) + strings.Repeat(" ", 2+max(0, widths[i]-columnsOf(text))))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}
