package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/results"
)

// tally counts cases by verdict.
type tally map[results.Verdict]int

func (t tally) String() string {
	var parts []string
	for _, verdict := range results.Verdicts() {
		if t[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t[verdict], verdict))
		}
	}
	return strings.Join(parts, ", ")
}

// worst is the verdict that speaks for a group: pass only if no case went wrong or was missed.
func (t tally) worst() results.Verdict {
	for _, verdict := range []results.Verdict{results.Fail, results.Error, results.Differs, results.NotRun, results.Pass} {
		if t[verdict] > 0 {
			return verdict
		}
	}
	return results.NotApplicable
}

func tallyOf(cases []*results.Case) tally {
	counts := tally{}
	for i := range cases {
		counts[cases[i].Verdict]++
	}
	return counts
}

// groupBy keeps the order in which keys first occur. A case may have several keys, or none.
func groupBy(cases []results.Case, keysOf func(*results.Case) []string) *ordered[string, *results.Case] {
	groups := &ordered[string, *results.Case]{}
	for i := range cases {
		for _, key := range keysOf(&cases[i]) {
			groups.add(key, &cases[i])
		}
	}
	return groups
}

func byGroup(c *results.Case) []string { return []string{groupOf(c.ID)} }

func byClaim(c *results.Case) []string { return c.Claims }

func casesOf(run *results.Run) []*results.Case {
	cases := make([]*results.Case, len(run.Cases))
	for i := range cases {
		cases[i] = &run.Cases[i]
	}
	return cases
}

// groupOf is an id's first two elements, or its suite if it has no more than two.
func groupOf(id string) string {
	suite, rest, _ := strings.Cut(id, "/")
	if group, _, more := strings.Cut(rest, "/"); more {
		return id[:len(suite)+1+len(group)]
	}
	return suite
}

// incompleteness is empty for a run that shows all that it was asked to.
func incompleteness(run *results.Run) string {
	var causes []string
	if len(run.Cases) == 0 {
		causes = append(causes, "it holds no cases")
	}
	if n := run.Count(results.NotRun); n > 0 {
		causes = append(causes, countOf(n, "case")+" did not run")
	}
	if n := run.Count(results.Error); n > 0 {
		causes = append(causes, countOf(n, "case")+" ended in error")
	}
	switch {
	case len(causes) > 0:
		return "INCOMPLETE RUN: " + strings.Join(causes, "; ") + "."
	case !run.Complete || run.Interrupted:
		return "INCOMPLETE RUN."
	default:
		return ""
	}
}

// inWords gives the reasons of a judgement that has some.
func inWords(j results.Judgement) string {
	return "The run did not pass: " + strings.Join(j.Reasons, "; ") + "."
}

func environment(run *results.Run) []string {
	env := run.Environment
	parts := []string{"Kubernetes " + cmp.Or(env.Kubernetes, "(no cluster was reached)")}
	if len(env.Nodes) > 0 {
		parts = append(parts, countOf(len(env.Nodes), "node")+" on "+env.Nodes[0].Architecture)
	}
	if env.ExistingCluster {
		parts = append(parts, "an existing cluster")
	}
	if env.CoreDNS != "" {
		parts = append(parts, "CoreDNS "+env.CoreDNS)
	}
	if env.Engine != "" {
		parts = append(parts, env.Engine)
	}
	switch env.ImagePath {
	case "local":
		parts = append(parts, "images built locally (the lab)")
	case "registry":
		parts = append(parts, "images from registries")
	case "":
	default:
		parts = append(parts, "images: "+env.ImagePath)
	}
	lines := []string{strings.Join(parts, ", ")}
	if env.NFSDriver != "" {
		lines = append(lines, "NFS driver: "+env.NFSDriver)
	}
	if n := emulatedCases(casesOf(run)); n > 0 {
		lines = append(lines, countOf(n, "case")+" ran on an emulated node, far slower than a real one; their figures are marked \"emulated\".")
	}
	return lines
}

func emulatedCases(cases []*results.Case) int {
	count := 0
	for i := range cases {
		if cases[i].Emulated && cases[i].Verdict != results.NotRun {
			count++
		}
	}
	return count
}

// matrixTable has a column for pass, for fail, and for each other verdict that occurs.
func matrixTable(run *results.Run) table {
	verdicts := slices.DeleteFunc(results.Verdicts(), func(v results.Verdict) bool {
		return v != results.Pass && v != results.Fail && run.Count(v) == 0
	})
	matrix := table{title: "Cases", header: []string{"group"}}
	for _, verdict := range verdicts {
		matrix.header = append(matrix.header, string(verdict))
	}
	matrix.header = append(matrix.header, "result")
	for name, cases := range groupBy(run.Cases, byGroup).all {
		counts, row := tallyOf(cases), []string{name}
		for _, verdict := range verdicts {
			if counts[verdict] == 0 {
				row = append(row, "-")
			} else {
				row = append(row, strconv.Itoa(counts[verdict]))
			}
		}
		matrix.rows = append(matrix.rows, append(row, string(counts.worst())))
	}
	return matrix
}

func claimsTable(run *results.Run) table {
	claims := table{title: "Claims", header: []string{"claim", "result", "cases"}}
	for name, group := range groupBy(run.Cases, byClaim).all {
		cases := tallyOf(group).String()
		if n := emulatedCases(group); n > 0 {
			cases += fmt.Sprintf(" (%d emulated)", n)
		}
		if onStandIn(group) {
			cases += "; " + standInNote
		}
		claims.rows = append(claims.rows, []string{name, claimResult(group), cases})
	}
	return claims
}

func leftOut(run *results.Run) []string {
	var lines []string
	for _, label := range slices.Sorted(maps.Keys(run.Selection.LeftOut)) {
		if n := run.Selection.LeftOut[label]; n > 0 {
			lines = append(lines, fmt.Sprintf("Left out: %s labelled %s. Run with --label-filter %[2]s.", countOf(n, "case"), label))
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(run.Selection.OverBudget)) {
		if ids := run.Selection.OverBudget[flag]; len(ids) > 0 {
			lines = append(lines, fmt.Sprintf("Left out: %s over the time budget, from %s on. Run with %s 0.", countOf(len(ids), "case"), ids[0], flag))
		}
	}
	return lines
}

func totals(run *results.Run) string {
	took := time.Duration(run.Seconds * float64(time.Second)).Round(time.Second)
	line := fmt.Sprintf("%s in %s", countOf(len(run.Cases), "case"), took)
	if len(run.Cases) > 0 {
		line += ": " + tallyOf(casesOf(run)).String()
	}
	return line
}
