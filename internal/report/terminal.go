package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// idsPerReason is how many cases are named under one reason. results.json has them all.
const idsPerReason = 4

// style is an ANSI graphic rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func styleOf(verdict results.Verdict) style {
	switch verdict {
	case results.Pass:
		return green
	case results.Fail, results.Error:
		return red
	case results.Differs, results.NotRun:
		return yellow
	default:
		return plain
	}
}

// Terminal writes the summary of a run for a person to read.
func Terminal(w io.Writer, run *results.Run, colour bool) error {
	s := screen{colour: colour}
	if warning := incompleteness(run); warning != "" {
		s.line(yellow, warning)
	}
	for _, line := range environment(run) {
		s.line(plain, line)
	}
	for _, t := range slices.Concat([]table{matrixTable(run), claimsTable(run)}, dnsTables(run), timingTables(run)) {
		s.table(t)
	}
	s.wentWrong(run)
	s.byReason("Not run", run, results.NotRun)
	s.byReason("Not applicable", run, results.NotApplicable)
	s.line(plain, "")
	for _, line := range leftOut(run) {
		s.line(plain, line)
	}
	s.line(styleOf(tallyOf(run.Cases).worst()), totals(run))
	_, err := io.WriteString(w, s.text.String())
	return err
}

// screen gathers the output. Its methods take raw text and make it harmless.
type screen struct {
	text   strings.Builder
	colour bool
}

func (s *screen) paint(how style, text string) string {
	if !s.colour || how == plain {
		return text
	}
	return "\x1b[" + string(how) + "m" + text + "\x1b[0m"
}

func (s *screen) line(how style, text string) {
	s.text.WriteString(s.paint(how, harmless(text)) + "\n")
}

func (s *screen) heading(how style, text string) {
	s.text.WriteString("\n")
	s.line(how, text)
}

func (s *screen) table(t table) {
	if len(t.rows) == 0 && len(t.notes) == 0 {
		return
	}
	s.heading(bold, t.title)
	var rows [][]string
	if len(t.rows) > 0 {
		for _, row := range slices.Concat([][]string{t.header}, t.rows) {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = harmless(cell)
			}
			rows = append(rows, cells)
		}
	}
	for r, row := range columns(rows) {
		for i, cell := range rows[r] {
			if r > 0 {
				row[i] = s.paint(styleOf(results.Verdict(cell)), cell) + row[i][len(cell):]
			}
		}
		s.text.WriteString("  " + joinCells(row) + "\n")
	}
	for _, note := range t.notes {
		s.line(plain, "  "+note)
	}
}

// wentWrong shows each failure in full. Errors with the same evidence show once, since one broken set-up takes many cases with it.
func (s *screen) wentWrong(run *results.Run) {
	keys, groups := groupBy(run.Cases, func(c *results.Case) []string {
		switch {
		case c.Verdict == results.Error && len(c.Expected) == 0 && len(c.Observed) == 0:
			return []string{fmt.Sprintf("%q %q %q", c.Reason, c.Rule, c.Events)}
		case c.Verdict == results.Fail, c.Verdict == results.Differs, c.Verdict == results.Error:
			return []string{c.ID}
		default:
			return nil
		}
	})
	for _, key := range keys {
		cases := groups[key]
		first := cases[0]
		if len(cases) > 1 {
			first = results.Case{Verdict: first.Verdict, Reason: first.Reason, Rule: first.Rule, Events: first.Events}
		}
		s.heading(styleOf(first.Verdict), strings.ToUpper(string(first.Verdict))+" "+someIDs(cases))
		for _, line := range evidence(&first) {
			s.line(plain, "  "+line)
		}
	}
}

func (s *screen) byReason(title string, run *results.Run, verdict results.Verdict) {
	reasons, groups := groupBy(run.Cases, func(c *results.Case) []string {
		if c.Verdict != verdict {
			return nil
		}
		return []string{c.Reason}
	})
	if len(reasons) > 0 {
		s.heading(bold, title)
	}
	for _, reason := range reasons {
		s.line(plain, "  "+countOf(len(groups[reason]), "case")+": "+reason)
		s.line(plain, "    "+someIDs(groups[reason]))
	}
}

func someIDs(cases []results.Case) string {
	var ids []string
	for i := range min(len(cases), idsPerReason) {
		ids = append(ids, cases[i].ID)
	}
	text := strings.Join(ids, ", ")
	if more := len(cases) - len(ids); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
