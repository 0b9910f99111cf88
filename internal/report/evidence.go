package report

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// evidence is all that a reader needs of a case that went wrong, as harmless lines.
func evidence(c *results.Case) []string {
	var lines []string
	field := func(name, text string) {
		if text == "" {
			return
		}
		for i, line := range harmlessLines(strings.TrimRight(text, "\n")) {
			if i > 0 {
				name = strings.Repeat(" ", len(name))
			}
			lines = append(lines, name+line)
		}
	}
	field("", c.Summary)
	// A failure's reason only quotes the differences, which read better side by side.
	if c.Verdict != results.Fail || len(results.Compare(c.Expected, c.Observed)) == 0 {
		field("reason: ", c.Reason)
	}
	if c.Basis != "" && c.Rule != "" {
		field("rule:   ", c.Rule+" ("+string(c.Basis)+")")
	} else {
		field("rule:   ", c.Rule)
	}
	if c.Driver != "none" {
		field("driver: ", c.Driver)
	}
	if c.Emulated {
		field("node:   ", "emulated")
	}
	lines = append(lines, sideBySide(c)...)
	if len(c.Events) > 0 {
		lines = append(lines, "events:")
	}
	for _, event := range c.Events {
		field("  ", event)
	}
	return lines
}

// sideBySide sets each fact's lines beside each other, and marks with "!" those that differ.
func sideBySide(c *results.Case) []string {
	facts := results.Facts{}
	maps.Copy(facts, c.Observed)
	maps.Copy(facts, c.Expected)
	if len(facts) == 0 {
		return nil
	}
	rows := [][]string{{" ", "fact", "expected", "observed"}}
	for _, fact := range slices.Sorted(maps.Keys(facts)) {
		want, judged := c.Expected[fact]
		got, seen := c.Observed[fact]
		wantLines, gotLines := factLines(want, judged, "(not judged)"), factLines(got, seen, results.Absent)
		name := harmless(fact)
		for left, right := range paired(wantLines, gotLines) {
			mark := " "
			if judged && left != right {
				mark = "!"
			}
			rows = append(rows, []string{mark, name, left, right})
			name = ""
		}
	}
	var lines []string
	for _, row := range columns(rows) {
		lines = append(lines, joinCells(row))
	}
	return lines
}

// factLines shows what would be invisible, because a stray space or empty line can be the whole difference.
func factLines(value string, present bool, otherwise string) []string {
	if !present {
		return []string{otherwise}
	}
	lines := harmlessLines(value)
	for i, line := range lines {
		if line == "" || line != strings.TrimSpace(line) {
			lines[i] = `"` + line + `"`
		}
	}
	return lines
}

// paired sets a line that only one side has against a blank, so that the lines after it still match.
func paired(left, right []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for len(left)+len(right) > 0 {
			var l, r string
			switch {
			case len(right) == 0, len(left) > 0 && !slices.Contains(right, left[0]) && slices.Contains(left, right[0]):
				l, left = left[0], left[1:]
			case len(left) == 0, !slices.Contains(left, right[0]) && slices.Contains(right, left[0]):
				r, right = right[0], right[1:]
			default:
				l, left, r, right = left[0], left[1:], right[0], right[1:]
			}
			if !yield(l, r) {
				return
			}
		}
	}
}
