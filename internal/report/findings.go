package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// idsPerReason is how many cases are named under one reason. results.json has them all.
const idsPerReason = 4

// finding is some cases that did not pass, for one cause. Its lines are harmless.
type finding struct {
	verdict results.Verdict
	title   string
	lines   []string
}

// findings gathers what each version gives, and shows once what several have in common.
func (m *matrix) findings(of func(*results.Run) []finding) []finding {
	if run := m.only(); run != nil {
		return of(run)
	}
	var all []finding
	var columns ordered[string, int]
	for column, version := range m.versions {
		for _, f := range of(version.Joined) {
			key := f.title + "\n" + strings.Join(f.lines, "\n")
			if columns.values[key] == nil {
				all = append(all, f)
			}
			columns.add(key, column)
		}
	}
	for i, key := range columns.keys {
		all[i].title += " (on " + m.span(columns.values[key]) + ")"
	}
	return all
}

// wentWrong has each failure in full. Errors with the same evidence show once, since one broken set-up takes many cases with it.
func wentWrong(run *results.Run) []finding {
	var findings []finding
	for _, cases := range groupBy(run.Cases, func(c *results.Case) []string {
		switch {
		case c.Verdict == results.Error && len(c.Expected) == 0 && len(c.Observed) == 0:
			return []string{fmt.Sprintf("%q %q %q", c.Reason, c.Rule, c.Events)}
		case c.Verdict == results.Fail, c.Verdict == results.Differs, c.Verdict == results.Error:
			return []string{c.ID}
		default:
			return nil
		}
	}).all {
		first := cases[0]
		if len(cases) > 1 {
			first = &results.Case{Verdict: first.Verdict, Reason: first.Reason, Rule: first.Rule, Events: first.Events}
		}
		findings = append(findings, finding{first.Verdict, strings.ToUpper(string(first.Verdict)) + " " + someIDs(cases), evidence(first)})
	}
	return findings
}

// statementOf is the statement on the driver that a run tested, if it tested one.
func statementOf(run *results.Run) []finding {
	lines := statementLines(run)
	if len(lines) == 0 {
		return nil
	}
	statement := finding{title: lines[0]}
	for _, line := range lines[1:] {
		statement.lines = append(statement.lines, harmless(line))
	}
	return []finding{statement}
}

// passedOver is the cases with one verdict that shows nothing, by reason.
type passedOver struct {
	title   string
	reasons []finding
}

func (m *matrix) passedOver() []passedOver {
	sections := []passedOver{
		{"Not run", m.findings(byReason(results.NotRun))},
		{"Not applicable", m.findings(byReason(results.NotApplicable))},
	}
	return slices.DeleteFunc(sections, func(s passedOver) bool { return len(s.reasons) == 0 })
}

func byReason(verdict results.Verdict) func(*results.Run) []finding {
	return func(run *results.Run) (findings []finding) {
		for reason, cases := range groupBy(run.Cases, func(c *results.Case) []string {
			if c.Verdict != verdict {
				return nil
			}
			return []string{c.Reason}
		}).all {
			findings = append(findings, finding{verdict, countOf(len(cases), "case") + ": " + reason, []string{harmless(someIDs(cases))}})
		}
		return findings
	}
}

func (m *matrix) leftOut() []string {
	if run := m.only(); run != nil {
		return leftOut(run)
	}
	return nil
}

func someIDs(cases []*results.Case) string {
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
