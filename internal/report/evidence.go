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
	field("known:  ", c.KnownFailure)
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

// factLine is one line of a fact, as expected and as observed. Only a fact's first line has its name. All are harmless.
type factLine struct {
	Name, Expected, Observed string
	Differs                  bool
}

func factsOf(c *results.Case) []factLine {
	facts := results.Facts{}
	maps.Copy(facts, c.Observed)
	maps.Copy(facts, c.Expected)
	var lines []factLine
	for _, fact := range slices.Sorted(maps.Keys(facts)) {
		want, judged := c.Expected[fact]
		got, seen := c.Observed[fact]
		name := harmless(fact)
		for left, right := range paired(factLines(want, judged, "(not judged)"), factLines(got, seen, results.Absent)) {
			lines = append(lines, factLine{name, left, right, judged && left != right})
			name = ""
		}
	}
	return lines
}

// sideBySide sets each fact's lines beside each other, and marks with "!" those that differ.
func sideBySide(c *results.Case) []string {
	rows := [][]string{{" ", "fact", "expected", "observed"}}
	for _, line := range factsOf(c) {
		mark := " "
		if line.Differs {
			mark = "!"
		}
		rows = append(rows, []string{mark, line.Name, line.Expected, line.Observed})
	}
	if len(rows) == 1 {
		return nil
	}
	return aligned(rows)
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

// lookAhead is how far paired searches for a line's match, which keeps it linear.
const lookAhead = 50

// paired sets a line that only one side has against a blank, so that the lines after it still match.
func paired(left, right []string) iter.Seq2[string, string] {
	soon := func(lines []string, line string) bool {
		return slices.Contains(lines[:min(len(lines), lookAhead)], line)
	}
	return func(yield func(string, string) bool) {
		for len(left)+len(right) > 0 {
			var l, r string
			switch {
			case len(right) == 0, len(left) > 0 && !soon(right, left[0]) && soon(left, right[0]):
				l, left = left[0], left[1:]
			case len(left) == 0, !soon(left, right[0]) && soon(right, left[0]):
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
