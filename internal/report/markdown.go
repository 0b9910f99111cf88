package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// findingsInMarkdown keeps a run in which everything failed within the 1 MiB of a GitHub job summary.
const findingsInMarkdown = 50

// Markdown writes the runs for a job summary or a pull request, in GitHub's dialect.
func Markdown(w io.Writer, all ...*results.Run) error {
	var d markdown
	m := newMatrix(all)
	d.block("# podproof")
	for _, warning := range m.warnings() {
		d.block("**" + markdownText(warning) + "**")
	}
	for _, line := range slices.Concat([]string{m.headline()}, m.setting(), m.leftOut()) {
		d.block(markdownText(line))
	}
	d.table(m.versionsTable())
	d.findings("The driver", m.findings(statementOf))
	d.findings("What went wrong", m.findings(wentWrong))
	for _, t := range slices.Concat([]table{m.differencesTable(), m.claimsTable(), m.groupsTable()}, m.dnsTables(), m.timingTables()) {
		d.table(t)
	}
	for _, section := range m.passedOver() {
		d.findings(section.title, section.reasons)
	}
	if cases := m.casesTable(); len(cases.rows) > 0 {
		d.block("## " + cases.title)
		d.block("<details><summary>" + countOf(len(cases.rows), "case") + "</summary>")
		d.tableBody(cases)
		d.block("</details>")
	}
	return d.writeTo(w)
}

// markdown gathers a document.
type markdown struct{ text strings.Builder }

func (d *markdown) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, d.text.String())
	return err
}

// block takes text that is Markdown already.
func (d *markdown) block(text string) {
	if d.text.Len() > 0 {
		d.text.WriteString("\n")
	}
	d.text.WriteString(text + "\n")
}

// code takes harmless lines, and fences them with more backticks than they hold in a row.
func (d *markdown) code(language string, lines []string) {
	text, longest := strings.Join(lines, "\n"), 2
	for _, ticks := range strings.FieldsFunc(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	d.block(fence + language + "\n" + text + "\n" + fence)
}

func (d *markdown) findings(title string, findings []finding) {
	if len(findings) > 0 {
		d.block("## " + title)
	}
	for _, f := range findings[:min(len(findings), findingsInMarkdown)] {
		d.block(markdownText(f.title))
		d.code("text", f.lines)
	}
	if more := len(findings) - findingsInMarkdown; more > 0 {
		d.block(fmt.Sprintf("The HTML report has %d more.", more))
	}
}

func (d *markdown) table(t table) {
	if !t.empty() {
		d.block("## " + markdownText(t.title))
		d.tableBody(t)
	}
}

func (d *markdown) tableBody(t table) {
	if len(t.rows) > 0 {
		lines := []string{markdownRow(t, t.header), strings.Repeat("|---", len(t.header)) + "|"}
		for _, row := range t.rows {
			lines = append(lines, markdownRow(t, row))
		}
		d.block(strings.Join(lines, "\n"))
	}
	for _, note := range t.notes {
		d.block(markdownText(note))
	}
}

func markdownRow(t table, row []string) string {
	cells := make([]string, len(row))
	for i, cell := range row {
		lines := []string{cell}
		if t.isVerbatim(i) {
			lines = strings.Split(cell, "\n")
		}
		for l := range lines {
			lines[l] = markdownMarks.Replace(harmless(lines[l]))
		}
		cells[i] = strings.Join(lines, "<br>")
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

var (
	// markdownMarks also breaks up what would become a link unasked.
	markdownMarks = strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`,
		"|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`, "://", `\://`, "www.", `www\.`,
	)
	// blockMark would begin a list, a rule or a heading's underline.
	blockMark = regexp.MustCompile(`^(\d*)([-+=.)])`)
)

// markdownText is one line that renders as it is.
func markdownText(text string) string {
	return blockMark.ReplaceAllString(markdownMarks.Replace(strings.TrimSpace(harmless(text))), `$1\$2`)
}
