package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/podproof/podproof/framework/results"
)

// Terminal writes the summary of a run for a person to read. Statement follows it.
func Terminal(w io.Writer, run *results.Run, colour bool) error {
	s := screen{colour: colour}
	s.report(newMatrix([]*results.Run{run}), false)
	return s.writeTo(w)
}

// Matrix writes the summary of any number of runs for a person to read.
func Matrix(w io.Writer, all []*results.Run, colour bool) error {
	s, m := screen{colour: colour}, newMatrix(all)
	s.report(m, false)
	s.statements(m)
	return s.writeTo(w)
}

// Text is Matrix with a row for every case, where there are versions to set side by side.
func Text(w io.Writer, all []*results.Run, colour bool) error {
	s, m := screen{colour: colour}, newMatrix(all)
	s.report(m, m.only() == nil)
	s.statements(m)
	return s.writeTo(w)
}

func (s *screen) report(m *matrix, everyCase bool) {
	for _, warning := range m.warnings() {
		s.line(yellow, warning)
	}
	for _, line := range m.setting() {
		s.line(plain, line)
	}
	s.table(m.versionsTable())
	if everyCase {
		s.table(m.casesTable())
	}
	s.table(m.groupsTable())
	if m.justClaims() {
		s.claims(m.claims())
	}
	tables := []table{m.claimsTable(), m.differencesTable()}
	if m.only() != nil {
		s.customCases(m.versions[0].Joined)
		tables = append(tables, m.dnsTables()...)
	}
	for _, t := range slices.Concat(tables, m.timingTables()) {
		s.table(t)
	}
	for _, f := range m.findings(wentWrong) {
		s.heading(styleOf(f.verdict), f.title)
		s.indented("  ", f.lines)
	}
	for _, section := range m.passedOver() {
		s.heading(bold, section.title)
		for _, f := range section.reasons {
			s.line(plain, "  "+f.title)
			s.indented("    ", f.lines)
		}
	}
	s.line(plain, "")
	s.indented("", m.leftOut())
	s.line(styleOf(m.headlineVerdict()), m.headline())
}

func (s *screen) statements(m *matrix) {
	for _, statement := range m.findings(statementOf) {
		s.heading(plain, statement.title)
		s.indented("", statement.lines)
	}
}

// customCases shows what a user's own cases saw, since they are run to try a prediction. A failure is shown anyway.
func (s *screen) customCases(run *results.Run) {
	for _, c := range casesOf(run) {
		if c.Verdict == results.Pass && slices.Contains(c.Labels, results.LabelCustom) {
			s.heading(bold, c.ID+" observed")
			s.indented("  ", observation(c, nil))
		}
	}
}

// claimWidth is that of a case's sentence, beside which the longest lookup still fits in 120 columns.
const claimWidth = 46

func (s *screen) claims(claims []claim) {
	for _, c := range claims {
		s.heading(bold, c.title())
		if c.Says != "" {
			s.line(plain, "  Claim: "+c.Says)
		}
		if c.Result == unproved {
			s.line(plain, "  Its cases pass, but "+standInNote+".")
		}
		var rows [][]string
		for _, shown := range c.Cases {
			left := wrapped(harmless(shown.Sentence), claimWidth)
			// Padding one line gives every claim the same column.
			left[0] = fmt.Sprintf("%-*s", claimWidth, left[0])
			for i := range max(len(left), len(shown.Lines)) {
				rows = append(rows, []string{lineAt(left, i), "|", lineAt(shown.Lines, i)})
			}
			rows = append(rows, nil)
		}
		s.line(plain, "")
		s.indented("    ", aligned(rows))
		if c.But != "" {
			s.line(plain, "  But: "+c.But)
		}
	}
}
