package report

import (
	"io"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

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

// verdictIn is the gravest verdict of a cell such as "fail (B)" or "2 pass, 1 error", and empty for any other text.
func verdictIn(cell string) results.Verdict {
	counts := tally{}
	for word := range strings.FieldsSeq(cell) {
		verdict := results.Verdict(strings.TrimSuffix(word, ","))
		switch {
		case slices.Contains(results.Verdicts(), verdict):
			counts[verdict]++
		case word[0] != '(' && (word[0] < '0' || word[0] > '9'):
			return ""
		}
	}
	if len(counts) == 0 {
		return ""
	}
	return counts.worst()
}

// screen gathers the output for a terminal. Its methods take raw text and make it harmless.
type screen struct {
	text   strings.Builder
	colour bool
}

func (s *screen) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, s.text.String())
	return err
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

func (s *screen) indented(indent string, lines []string) {
	for _, line := range lines {
		s.line(plain, strings.TrimRight(indent+line, " "))
	}
}

func (s *screen) heading(how style, text string) {
	if s.text.Len() > 0 {
		s.text.WriteString("\n")
	}
	s.line(how, text)
}

func (s *screen) table(t table) {
	if t.empty() {
		return
	}
	s.heading(bold, t.title)
	var rows [][]string
	if len(t.rows) > 0 {
		for _, row := range slices.Concat([][]string{t.header}, t.rows) {
			rows = append(rows, screenRows(t, row)...)
		}
	}
	for r, row := range columns(rows) {
		for i, cell := range rows[r] {
			if s.colour && r > 0 && !t.isVerbatim(i) {
				row[i] = s.paint(styleOf(verdictIn(cell)), cell) + row[i][len(cell):]
			}
		}
		s.text.WriteString("  " + joinCells(row) + "\n")
	}
	s.indented("  ", t.notes)
}

// screenRows gives a row as many lines as its longest verbatim cell has.
func screenRows(t table, row []string) [][]string {
	rows := [][]string{make([]string, len(row))}
	for column, cell := range row {
		if !t.isVerbatim(column) {
			rows[0][column] = harmless(cell)
			continue
		}
		for i, line := range harmlessLines(cell) {
			if i == len(rows) {
				rows = append(rows, make([]string, len(row)))
			}
			rows[i][column] = line
		}
	}
	return rows
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}
