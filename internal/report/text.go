package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// harmless spells out whatever could move a cursor, recolour a terminal, reorder text or break XML.
// Line feeds are spelled out too, so split first where they should stay.
func harmless(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

// Harmless is for other commands that print text from a cluster or a file. It is one line.
func Harmless(text string) string { return harmless(text) }

// harmlessLines is harmless for a text of several lines.
func harmlessLines(text string) []string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = harmless(lines[i])
	}
	return lines
}

// widestColumn keeps one long cell from padding every other row.
const widestColumn = 100

// columns pads cells, which must be harmless already, so that they line up.
func columns(rows [][]string) [][]string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(widestColumn, utf8.RuneCountInString(cell)))
		}
	}
	padded := make([][]string, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			padded[r] = append(padded[r], cell+strings.Repeat(" ", max(0, widths[i]-utf8.RuneCountInString(cell))))
		}
	}
	return padded
}

func joinCells(cells []string) string { return strings.TrimRight(strings.Join(cells, "  "), " ") }

func aligned(rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, row := range columns(rows) {
		lines[i] = joinCells(row)
	}
	return lines
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// wrapped breaks a sentence between words.
func wrapped(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case len(*last)+1+len(word) <= width:
			*last += " " + word
		default:
			lines = append(lines, word)
		}
	}
	return lines
}
