package report

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

func init() {
	Formats["statement"] = onDrivers(func(w io.Writer, p publication) error {
		d := markdown{"# podproof statement", "![podproof](" + badgeFile + ")"}
		for _, s := range p.Sections {
			d.add("## %s", s.Title)
			d.body(s)
		}
		return d.writeTo(w)
	})
	Formats["statement-html"] = onDrivers(func(w io.Writer, p publication) error { return draw(w, "statement.html", p) })
	Formats["badge"] = onDrivers(func(w io.Writer, p publication) error { return draw(w, "badge.svg", p.Badge) })
}

// ErrNoDriver is the error of a format that is about a driver.
var ErrNoDriver = errors.New("this format is about a driver, and the runs tested none; `podproof run --storage-class NAME` tests one")

// publication is the page that a vendor puts in their repository.
type publication struct {
	Badge    badge
	Sections []section
	Style    template.CSS
}

type badge struct {
	Text, Colour string
	// Width is that of the text, in pixels.
	Width int
}

// Total is the width with the label and the margins.
func (b badge) Total() int { return b.Width + 78 }

func onDrivers(write func(io.Writer, publication) error) func(io.Writer, ...*results.Run) error {
	return func(w io.Writer, all ...*results.Run) error {
		m := newMatrix(filter(all, testsDriver))
		if len(m.Versions) == 0 {
			return ErrNoDriver
		}
		p := publication{Badge: m.badge(), Style: template.CSS(pageStyle)}
		for _, version := range m.Versions {
			p.Sections = append(p.Sections, slices.DeleteFunc(statementOf(version), section.Empty)...)
		}
		return write(w, p)
	}
}

func testsDriver(run *results.Run) bool { return run.Driver != nil }

// badge is green only for runs that passed, and leave a user nothing to look into.
func (m *matrix) badge() badge {
	hazards := len(gather(m, hazardIDs).keys)
	effects := gather(m, func(version *runs.Column) []effect { return []effect{effectOf(version)} }).keys
	complete := !slices.ContainsFunc(m.Versions, func(version *runs.Column) bool { return !version.Joined.Complete })
	text := list(", ", m.status.String(), when(len(effects) == 1, "fsGroup "+string(effects[0])),
		when(hazards > 0, countOf(hazards, "hazard")), when(!complete, "incomplete"))
	b := badge{Text: text, Colour: "#1a7f37", Width: 6 * len(text)}
	if m.status != results.Passed {
		b.Colour = "#b3121f"
	} else if hazards > 0 || m.Headline().Verdict != results.Pass || slices.Contains(effects, notShown) {
		b.Colour = "#8a5d00"
	}
	return b
}

// effect is what fsGroup does on a driver's volumes.
type effect string

const works, delegated, ignored, faulty, notShown effect = "works", "is delegated", "is ignored", "is faulty", "not shown"

var effectSentences = map[effect]string{
	works:     "It works: the kubelet gives the pod's group to the volume.",
	delegated: "It is delegated: the driver gives the pod's group to the volume, and fsGroupChangePolicy has no effect.",
	ignored:   "It is ignored: a mount with another fsGroup changes no group.",
	faulty:    "The group is applied, but not as the driver declares.",
	notShown:  "Not shown: " + results.PolicyCase + " did not run to its end.",
}

func effectOf(version *runs.Column) effect {
	policy := policyCase(version)
	switch change := facts.Volumes(policy.Observed)[facts.PolicyLook].Change; {
	case !policy.Ran() || change == nil:
		return notShown
	case change.Any()&facts.GroupChanged == 0:
		return ignored
	case policy.Verdict != results.Pass && !onlyLacksAppends(policy):
		return faulty
	case slices.Contains(version.Joined.Driver.Declared, results.DeclaresMountGroup):
		return delegated
	}
	return works
}

// onlyLacksAppends reports whether the case differs in nothing that fsGroup has a say in.
func onlyLacksAppends(c *results.Case) bool {
	_, differences := c.VerdictOfFacts()
	return len(differences) > 0 && !slices.ContainsFunc(differences, func(d results.Difference) bool {
		return !facts.Permission(c.Observed[d.Fact]).Unsupported()
	})
}

func statementOf(version *runs.Column) []section {
	one, run, own := newMatrix(version.Runs), version.Joined, driversCases(version)
	details := func(key string) string {
		return list("; ", groupBy(own, func(c *results.Case) []string { return nonEmpty(c.Details[key]) }).keys...)
	}
	tested := section{Title: driverTitle(run.Driver), Header: []string{"what", "as tested"}, Notes: one.Warnings()}
	for _, row := range [][2]string{
		{"Verdict", list(" ", one.Headline().Text+".", verdictOnDriver(version))},
		{"fsGroup", effectSentences[effectOf(version)]},
		{"Cost of a file", cmp.Or(list("; ", lists.Map(walkCosts(one.Versions), costInWords)...), "not measured")},
		{"Hazards", cmp.Or(list(", ", hazardIDs(version)...), "none in the cases that ran")},
		{"Version", cmp.Or(run.Driver.Version, notRecorded)},
		{"Images", cmp.Or(list(", ", imagesOf(run.Driver)...), notRecorded)},
		{"It declares", cmp.Or(list("; ", declarations(version)...), "nothing")},
		{"File system", cmp.Or(details(facts.DetailFileSystem), notRecorded)},
		{"Mount options", cmp.Or(details(facts.DetailMountOptions), notRecorded)},
		{"Tested on", list("; ", one.Setting()...)},
		{"Tested with", fmt.Sprintf("podproof %s, on %s; cases: %s", run.Podproof, run.StartedAt.UTC().Format("2006-01-02"),
			cmp.Or(list(" ", lists.Map(version.Runs, func(r *results.Run) string { return list(" ", r.Selection.Filters()...) })...), "the default"))},
	} {
		tested.addRow(row[:]...)
	}
	tested.Notes = slices.Concat(tested.Notes, one.LeftOut(), []string{meaningOfPass})
	return append([]section{
		tested,
		{Title: "What it does", Header: []string{"when", "observed"}, Rows: behaviourOf(own)},
		{Title: "Hazards", Notes: hazardsOf(version)},
		{Title: "Where it differs from what it declares", Findings: departures(version)},
	}, one.Skipped()...)
}

func (c walkCost) microseconds() string {
	return c.cost.format(func(cost float64) string { return figure(cost * 1e6) })
}

func costInWords(c walkCost) string {
	return fmt.Sprintf("%s µs on %s, from %s of up to %s files", c.microseconds(), c.Series, countOf(c.Walks, "walk"), thousands(c.MostFiles))
}
