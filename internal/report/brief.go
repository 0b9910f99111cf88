package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
)

// The size of the report that ends a run, and the share of each part that can grow without bound.
const (
	briefLines, briefColumns = 120, 120

	mostWarningLines, mostSettingLines, mostLeftOutLines, mostStatementLines = 6, 8, 4, 70
	// leastFailureLines are taken from the matrices if need be.
	leastFailureLines = 24
	// mostListLines is for the differences, and for each list of cases that showed nothing.
	mostListLines = 12
)

const whereTheRestIs = "The rest is in report.html in the run's folder, and in `podproof report FOLDER --format full`."

// brief fits briefLines. It gives its room to the failures, the matrices, their keys, and the lists of what differed or
// did not run, in that order. It puts last what matters most, since that is what stays on the screen.
//
// What was asked for by name is in addition: every case, a run of just the claims, and a user's own cases.
func (m *matrix) brief(colour, everyCase bool) []string {
	s, headline := screen{colour, briefColumns}, m.Headline()
	head := slices.Concat(clipped(s.text(yellow, m.Warnings()...), mostWarningLines), clipped(s.text(plain, m.Setting()...), mostSettingLines))
	tail := slices.Concat(
		clipped(s.text(plain, nonEmpty(m.claimsInShort())...), mostLeftOutLines), clipped(s.text(plain, m.LeftOut()...), mostLeftOutLines),
		s.text(plain, meaningOfPass, `In a matrix, "-" has no case in this run, and "!" breaks its rule.`, whereTheRestIs), s.text(styles[headline.Verdict], headline.Text),
		clipped(s.sections(section{Findings: m.Statements()}), mostStatementLines))
	answers := m.Answers()
	if len(answers) == 0 {
		answers = []section{m.Groups()}
	}
	tables := lists.Map(answers, func(part section) []string {
		part.Key = nil
		return s.sections(part)
	})
	differences := clipped(s.sections(m.differencesInShort()), mostListLines)

	// One line is the gap above the tail, and one may name what had no room.
	room := briefLines - len(head) - len(tail) - 2
	failures := s.problems(m.Problems(), min(room, max(leastFailureLines, room-len(slices.Concat(tables...))-len(differences))))
	room -= len(failures)
	var omitted []string
	take := func(name string, lines []string) []string {
		if len(lines) > room {
			lines, omitted = nil, append(omitted, name)
		}
		room -= len(lines)
		return lines
	}
	for i, part := range answers {
		tables[i] = take(cmp.Or(part.Name, part.Title), tables[i])
	}
	lists := take("Differences", differences)
	for i, part := range answers {
		if tables[i] != nil {
			tables[i] = append(tables[i], take("", s.text(plain, indented(part.Key)...))...)
		}
	}
	for _, part := range m.Skipped() {
		lists = append(lists, take(part.Title, s.firstReasons(part, min(max(room, 4), mostListLines)))...)
	}

	asked := []section{{Findings: m.claimsInFull()}, {Findings: m.customCases()}}
	if everyCase {
		asked = append(asked, m.everyCase())
	}
	return slices.Concat(head, screen{colour: colour}.sections(asked...), slices.Concat(tables...), lists, failures,
		gap, nonEmpty(phrase("No room here for: %s.", list(", ", omitted...))), tail)
}

// firstReasons draws as many findings as fit whole, so that no id comes to stand under another's reason.
func (s screen) firstReasons(part section, most int) []string {
	all, lines := part.Findings, s.sections(part)
	for shown := min(len(all)-1, most); shown > 0 && len(lines) > most; shown-- {
		part.Findings = all[:shown]
		lines = append(s.sections(part), "  ("+countOf(len(all)-shown, "more reason")+")")
	}
	return clipped(lines, most)
}

// clipped takes lines out of the middle, since a conclusion comes last.
func clipped(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	end := most / 4
	return slices.Concat(lines[:most-end-1], []string{fmt.Sprintf("  (%d more lines)", len(lines)-most+1)}, lines[len(lines)-end:])
}

// problems draws as many as fit and counts the others. It shortens each before it leaves any out.
func (s screen) problems(all []problem, room int) (lines []string) {
	var drawn [][]string
	for _, most := range []int{room, 10, 6} {
		drawn = lists.Map(all[:min(len(all), room)], func(p problem) []string { return s.problem(p, most, most == room) })
		if lines = slices.Concat(drawn...); len(lines) <= room {
			return lines
		}
	}
	lines, shown := clipped(drawn[0], room-2), 1
	for ; shown < len(drawn) && len(lines)+len(drawn[shown]) <= room-2; shown++ {
		lines = append(lines, drawn[shown]...)
	}
	more := slices.Concat(lists.Map(all[shown:], func(p problem) []*results.Case { return p.Cases })...)
	return slices.Concat(lines, gap, s.text(red, countOf(len(more), "more case")+" went wrong."))
}

// problem has the facts that differ, expected beside observed, and what to do next. No field has more than most lines.
func (s screen) problem(p problem, most int, withEvents bool) []string {
	const nameWidth, valueWidth = 26, 43
	var rows [][]cell
	for _, line := range p.Unlike() {
		name, want, got := wrapped(line.Name, nameWidth), wrapped(line.Expected, valueWidth), wrapped(line.Observed, valueWidth)
		for i := range max(len(name), len(want), len(got)) {
			rows = append(rows, cells(lineAt(name, i), lineAt(want, i), lineAt(got, i)))
		}
	}
	var facts []string
	if len(rows) > 0 {
		facts = aligned(slices.Insert(rows, 0, cells("fact", "expected", "observed")), false)
	}
	part := func(lines []string) []string { return clipped(s.text(plain, indented(lines)...), most) }
	// A backslash keeps a long command one command when it is pasted.
	command := strings.Join(broken(inert.Line(p.Repeat), s.width-len("  repeat:  \\"), 0), " \\\n")
	return slices.Concat(gap, s.text(styles[p.Verdict], p.title(2)),
		part(field("reason: ", reasonOf(p.Case))), part(field("rule:   ", list(": ", ruleOf(p.Case), p.Sentence))), part(facts),
		part(field("events: ", when(withEvents || !p.Ran(), strings.Join(p.Events, "\n")))),
		part(field("likely: ", p.Cause)), part(field("repeat: ", command)))
}

// lineAt is empty past the last line.
func lineAt(lines []string, i int) string {
	if i >= len(lines) {
		return ""
	}
	return lines[i]
}
