package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

// The details that a case about a driver carries for its statement.
const (
	detailTopic  = "topic"
	detailShould = "should"
	detailDoes   = "does"
	detailVolume = "volume"
	detailRule   = "rule"
)

// The facts of the policy case's last mount, whose fsGroup is not the one that seeded the volume.
const (
	lastChange   = "pod 3: change"
	lastCreation = "pod 3: create a file"
)

// Statement writes what a driver declares, what it does, and where those differ. It writes nothing if the run tested none.
func Statement(w io.Writer, run *results.Run) error {
	lines := statementLines(run)
	if len(lines) == 0 {
		return nil
	}
	var text strings.Builder
	for _, line := range append([]string{""}, lines...) {
		text.WriteString(harmless(line) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// statementLines are raw text, to be shown with their spacing.
func statementLines(run *results.Run) []string {
	if run.Driver == nil {
		return nil
	}
	title := "Driver " + run.Driver.Name
	if run.Driver.Class != "" {
		title += ", class " + run.Driver.Class
	}
	own := slices.DeleteFunc(casesOf(run), func(c *results.Case) bool { return !slices.Contains(c.Labels, results.LabelClass) })
	lines := []string{title}
	section := func(heading string, body []string) {
		if len(body) > 0 {
			lines = append(lines, "  "+heading)
		}
		for _, line := range body {
			lines = append(lines, "    "+line)
		}
	}
	section("It declares", declarations(run.Driver, own))
	section("It does", deeds(own))
	section("Where these differ", departures(own))
	if known := knownFailures(own); known != "" {
		lines = append(lines, "  "+known)
	}
	lines = append(lines, "  "+verdictOnDriver(own, results.Judge(run)))
	if tallyOf(own)[results.Fail] > 0 {
		lines = append(lines, "  A driver that applies fsGroup itself, squashes root or leaves ownership to its server must say so with --driver.")
	}
	if effect := noEffect(own); effect != "" {
		lines = append(lines, "  "+effect)
	}
	return lines
}

func declarations(d *results.Driver, own []*results.Case) []string {
	lines := []string{"fsGroupPolicy " + d.FSGroupPolicy}
	if d.FSGroupPolicy == "" {
		lines[0] = "no CSIDriver object, which for a CSI driver means fsGroupPolicy ReadWriteOnceWithFSType"
	}
	var volumes []string
	for _, c := range own {
		if volume := c.Details[detailVolume]; volume != "" && !slices.Contains(volumes, volume) {
			volumes = append(volumes, volume)
		}
	}
	if len(volumes) > 0 {
		lines = append(lines, "volumes: "+strings.Join(volumes, "; "))
	}
	if len(d.Declared) > 0 {
		lines = append(lines, "in its driver file: "+strings.Join(d.Declared, "; "))
	}
	for _, c := range own {
		if c.ID == results.PolicyCase && c.Details[detailDoes] != "" {
			lines = append(lines, "so the rule is: "+c.Details[detailRule])
		}
	}
	return lines
}

func deeds(own []*results.Case) []string {
	var rows [][]string
	for _, c := range own {
		if topic := c.Details[detailTopic]; topic != "" {
			rows = append(rows, []string{harmless(topic), harmless(cmp.Or(c.Details[detailDoes], "not shown: "+string(c.Verdict)))})
		}
	}
	return aligned(rows)
}

// departures names each case once. Those that went wrong in the same way share a line.
func departures(own []*results.Case) []string {
	var ways ordered[string, *results.Case]
	for _, c := range own {
		should, does := c.Details[detailShould], c.Details[detailDoes]
		switch {
		case c.Verdict == results.Pass && c.KnownFailure != "":
			ways.add("UNEXPECTED PASS: take it out of knownFailures ("+c.KnownFailure+")", c)
		case c.Verdict == results.Differs && c.KnownFailure != "":
			ways.add("known failure: "+c.KnownFailure, c)
		case c.Verdict != results.Fail && c.Verdict != results.Differs:
		case should != does:
			ways.add(fmt.Sprintf("%s: expected %q, but %q", c.Verdict, should, does), c)
		default:
			ways.add(fmt.Sprintf("%s: %s", c.Verdict, c.Reason), c)
		}
	}
	var lines []string
	for way, alike := range ways.all {
		lines = append(lines, way, "  "+someIDs(alike))
	}
	return lines
}

func knownFailures(own []*results.Case) string {
	known := slices.DeleteFunc(slices.Clone(own), func(c *results.Case) bool { return c.KnownFailure == "" })
	if len(known) == 0 {
		return ""
	}
	return fmt.Sprintf("Known failures cover %d of %s: %s.", len(known), countOf(len(own), "case"), tallyOf(known))
}

// noEffect warns of a driver that keeps every rule by doing nothing. It is empty for any other.
func noEffect(own []*results.Case) string {
	for _, c := range own {
		if c.ID != results.PolicyCase || !c.Ran() || strings.TrimSuffix(c.Observed[lastChange], "; contents: untouched") != "root: untouched" {
			continue
		}
		if c.Observed[lastCreation] == "allowed" {
			return "fsGroup has no effect on its volumes. A user can write only because the volume is open already."
		}
		return "fsGroup has no effect on its volumes, and no user can write to them."
	}
	return ""
}

func verdictOnDriver(own []*results.Case, judgement results.Judgement) string {
	counts := tallyOf(own)
	ran := counts[results.Pass] + counts[results.Fail] + counts[results.Differs]
	shown := fmt.Sprintf("%s that ran", countOf(ran, "case"))
	var text string
	switch {
	case ran == 0:
		return "Nothing ran on this driver, so nothing is shown."
	case counts[results.Fail] > 0:
		text = fmt.Sprintf("It breaks a documented rule, or a claim of its driver file, in %d of %s.", counts[results.Fail], shown)
	case len(judgement.Reasons) > 0:
		text = inWords(judgement)
	case counts[results.Differs] > 0:
		text = fmt.Sprintf("It differs in %d of %s, each a known failure or not promised by Kubernetes.", counts[results.Differs], shown)
	case noEffect(own) != "":
		text = fmt.Sprintf("It breaks no rule in the %s.", shown)
	default:
		text = fmt.Sprintf("It does what it declares in the %s.", shown)
	}
	if missed := counts[results.NotRun] + counts[results.Error]; missed > 0 {
		text += fmt.Sprintf(" %d more did not run, or broke.", missed)
	}
	return text
}
