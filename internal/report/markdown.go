package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/diff"
)

func init() { Formats["markdown"], DiffFormats["markdown"] = Markdown, MarkdownChanges }

// findingsInMarkdown keeps a run in which everything failed within the 1 MiB of a GitHub job summary.
const findingsInMarkdown = 50

// Markdown writes the runs for a job summary or a pull request, in GitHub's dialect.
func Markdown(w io.Writer, all ...*results.Run) error {
	d, m := markdown{"# podproof"}, newMatrix(all)
	d.add("**%s**", m.Warnings()...)
	d.add("%s", slices.Concat([]string{m.Headline().Text, meaningOfPass}, m.Setting(), m.LeftOut())...)
	parts := slices.Concat(
		[]section{m.Drivers(), {Title: "The driver", Findings: m.Statements()}, {Title: "What went wrong", Findings: m.Failures()}}, m.Answers(),
		[]section{m.differencesInFull(), m.ClaimsTable(), m.Groups()}, m.Lookups(), m.Timings(), m.Skipped())
	for _, s := range slices.DeleteFunc(parts, section.Empty) {
		if more := len(s.Findings) - findingsInMarkdown; more > 0 {
			s.Findings, s.Notes = s.Findings[:findingsInMarkdown], append(s.Notes, fmt.Sprintf("The HTML report has %d more.", more))
		}
		d.add("## %s", s.Title)
		d.body(s)
	}
	if s := m.everyCase(); len(s.Rows) > 0 {
		d.add("## %s", s.Title)
		d = append(d, "<details><summary>"+countOf(len(s.Rows), "case")+"</summary>")
		d.body(s)
		d = append(d, "</details>")
	}
	return d.writeTo(w)
}

// VolumeTable writes the matrix of volume types in Markdown, with one row for the types that behaved alike.
func VolumeTable(w io.Writer, all ...*results.Run) error {
	s := newMatrix(all).volumes().flat(brokenInWords)
	alike := groupBy(s.Rows, func(row []cell) []string { return []string{markdownRow(row[1:])} })
	s.Rows = lists.Map(alike.keys, func(values string) []cell {
		rows := alike.values[values]
		return append(cells(list(", ", lists.Map(rows, func(row []cell) string { return row[0].Text })...)), rows[0][1:]...)
	})
	var d markdown
	d.body(s)
	return d.writeTo(w)
}

func brokenInWords(r reading) string { return strings.ToUpper(string(r.Verdict)) + ": " + r.Text }

// MarkdownChanges writes a diff for a job summary or a pull request.
func MarkdownChanges(w io.Writer, result *diff.Result) error {
	d := markdown{"# podproof diff"}
	d.add("**%s**", diffHeadline(result).Text)
	d.add("%s", changedVersions(result)...)
	for _, s := range comparisons(result) {
		d.add("## %s", s.Title)
		d.body(s)
	}
	return d.writeTo(w)
}

// markdown is the blocks of a document.
type markdown []string

func (d *markdown) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, strings.Join(*d, "\n\n")+"\n")
	return err
}

// add gives each raw text a block of its own, inside the markup.
func (d *markdown) add(markup string, texts ...string) {
	for _, text := range texts {
		*d = append(*d, fmt.Sprintf(markup, markdownText(text)))
	}
}

func (d *markdown) body(s section) {
	s = s.flat(brokenInWords)
	for _, f := range s.Findings {
		// The fence has more backticks than the text holds in a row.
		fence, language := "```", "text"
		for _, ticks := range strings.FieldsFunc(f.Body, func(r rune) bool { return r != '`' }) {
			fence = max(fence, ticks+"`")
		}
		if f.Diff {
			language = "diff"
		}
		*d = append(*d, markdownText(f.Title), fence+language+"\n"+f.Body+"\n"+fence)
	}
	if len(s.Rows) > 0 {
		lines := []string{markdownRow(cells(s.Header...)), strings.Repeat("|---", len(s.Header)) + "|"}
		*d = append(*d, strings.Join(append(lines, lists.Map(s.Rows, markdownRow)...), "\n"))
	}
	d.add("%s", slices.Concat(s.Notes, s.Key)...)
}

func markdownRow(row []cell) string {
	texts := lists.Map(row, func(c cell) string {
		strong := when(wentWrong(c.Verdict), "**")
		return strong + markdownMarks.Replace(inert.Line(c.Text)) + strong
	})
	return "| " + strings.Join(texts, " | ") + " |"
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
	return blockMark.ReplaceAllString(markdownMarks.Replace(strings.TrimSpace(inert.Line(text))), `$1\$2`)
}
