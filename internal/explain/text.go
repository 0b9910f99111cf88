package explain

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

const (
	// width is that of the text beside the labels.
	width = 96
	// mostDiagnoses is how many of a workload's pods the text shows. The JSON has all.
	mostDiagnoses = 3
)

var verdictWords = map[Verdict]string{FSGroup: "fsGroup", NotFSGroup: "not fsGroup", CannotTell: "cannot tell", NotStarted: "not started", Started: "started"}

// page escapes the text of files and clusters that it prints. Its first error comes from Flush.
type page struct{ *bufio.Writer }

func (p page) line(format string, args ...any) {
	_, _ = p.WriteString(inert.Line(fmt.Sprintf(format, args...)) + "\n")
}

// field prints each text under the label, wrapped between words.
func (p page) field(label string, texts ...string) {
	for _, text := range texts {
		head := label
		for _, line := range inert.Wrap(strings.Join(strings.Fields(text), " "), width) {
			p.line("    %-9s %s", head, line)
			head = ""
		}
	}
}

// table prints nothing if there is no row.
func (p page) table(headings string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Fields(headings)}, rows...) {
		_, _ = fmt.Fprintln(table, strings.Join(lists.Map(row, func(cell string) string { return inert.Line(cmp.Or(cell, "-")) }), "\t"))
	}
	_ = table.Flush() // The page's Flush reports.
}

// Write prints the findings, and then what holds pods up and which workloads are sound, or if verbose all the reasoning.
func (a *Answer) Write(w io.Writer, verbose bool) error {
	p := page{bufio.NewWriter(w)}
	if a.Differences != nil {
		p.differences(a.Differences)
	}
	for _, f := range a.Findings {
		p.finding(f)
	}
	switch {
	case verbose && a.options.ExposedOnly:
		p.overview(a)
	case verbose:
		for i := range a.Pods {
			p.pod(&a.Pods[i])
			p.line("")
		}
	case a.Differences == nil:
		p.workloads(a)
	}
	if verbose {
		for _, s := range a.Silenced {
			p.line("silenced: %s on %s: %s", s.Check, s.Subject(), s.Reason)
		}
	}
	if summary := a.summary(verbose); summary != "" {
		p.line("%s", summary)
	}
	p.estimates(a)
	for _, note := range a.Notes {
		p.line("note: %s", note)
	}
	return p.Flush()
}

func (p page) finding(f finding.Finding) {
	heading := fmt.Sprintf("%s: %s: %s", f.Severity, f.Check, f.Subject())
	if f.File != "" {
		heading += fmt.Sprintf(", at %s:%d", f.File, f.Line)
	}
	if f.Source != f.File {
		heading += from(f.Source)
	}
	p.line("%s", heading)
	for _, line := range inert.Wrap(f.Message, width+10) {
		p.line("    %s", line)
	}
	p.change("fix", finding.Change(f.Fix))
	p.field("see it", "podproof show "+f.Case)
	p.line("")
}

func from(source string) string {
	if source == "" {
		return ""
	}
	return " (from " + source + ")"
}

func (p page) change(label string, change finding.Change) {
	p.field(label, change.What)
	if change.Command != "" {
		p.line("    %-9s %s", "", change.Command)
	}
	p.field("then", change.Then...)
	p.field("risk", change.Risk)
}

// workloads prints the pods that are held up, and a line for each workload that is sound.
// Across all namespaces it keeps to the pods that fsGroup may hold up.
func (p page) workloads(a *Answer) {
	var sound []Pod
	for _, pod := range a.all {
		held := slices.DeleteFunc(slices.Clone(pod.Diagnoses), func(d Diagnosis) bool {
			return d.Verdict == Started || a.options.ExposedOnly && d.Verdict != FSGroup && d.Verdict != CannotTell
		})
		if len(held) > 0 {
			p.diagnoses(held, "", pod.Namespace)
			p.line("")
		} else if len(pod.findings) == 0 && !a.options.ExposedOnly {
			sound = append(sound, pod)
		}
	}
	for _, pod := range sound {
		line := "ok: " + pod.title() + from(pod.source)
		if pod.proviso != "" {
			line += ", " + pod.proviso
		}
		p.line("%s", line)
	}
}

// diagnoses prints the first few, and returns the evidence that it has quoted.
func (p page) diagnoses(diagnoses []Diagnosis, indent, namespace string) (quoted []string) {
	for i, d := range diagnoses {
		if i == mostDiagnoses {
			p.line("%sand %s; -o json has them all", indent, inert.Count(len(diagnoses)-i, "more pod"))
			break
		}
		p.line("%s%s: %s", indent, finding.Finding{Namespace: namespace, Workload: "pod " + d.Pod}.Subject(), d.words())
		p.field("why", d.Detail)
		p.field("evidence", d.Evidence...)
		for _, line := range d.Evidence {
			quoted = append(quoted, "pod "+d.Pod+", "+line)
		}
	}
	return quoted
}

func (d Diagnosis) words() string {
	if d.Cause == "" {
		return verdictWords[d.Verdict]
	}
	return fmt.Sprintf("%s (%s)", verdictWords[d.Verdict], d.Cause)
}

func (pod *Pod) target() string { return objects.Target{Kind: pod.Kind, Name: pod.Name}.String() }

func (pod *Pod) title() string {
	return finding.Finding{Namespace: pod.Namespace, Workload: pod.target()}.Subject()
}

func (p page) differences(differences []Difference) {
	p.table("NAMESPACE WORKLOAD VOLUME NOW AFTER SOURCE", lists.Map(differences, func(d Difference) []string {
		return []string{d.Namespace, d.Workload, d.Volume, actionWords(d.Before), actionWords(d.After), d.Source}
	}))
	p.line("%s would be treated in another way.", inert.Count(len(differences), "volume"))
	p.line("")
}

// summary is empty where each workload has its line, and nothing is to be added.
func (a *Answer) summary(verbose bool) string {
	switch {
	case len(a.all) == 0 && a.Incomplete:
		return "Nothing was explained, because not everything was read. The notes say what was not."
	case len(a.all) == 0:
		return "There is no pod or workload to explain."
	case len(a.Findings)+len(a.Silenced) == 0 && !a.options.ExposedOnly && a.Differences == nil:
		return ""
	}
	summary := inert.Count(len(a.Findings), "finding")
	if a.Differences != nil {
		summary = inert.Count(len(a.Findings), "new finding")
	}
	summary += " in " + inert.Count(len(a.all), "workload")
	counts := lists.Map(lists.GroupBy(a.Findings, func(f finding.Finding) finding.Severity { return f.Severity }), func(alike []finding.Finding) string {
		return fmt.Sprintf("%s %d", alike[0].Severity, len(alike))
	})
	if len(a.Silenced) > 0 {
		counts = append(counts, fmt.Sprintf("%d more silenced", len(a.Silenced)))
	}
	if len(counts) > 0 {
		summary += " (" + strings.Join(counts, ", ") + ")"
	}
	switch {
	case a.Incomplete:
		return summary + ". There may be more: not everything was read."
	case len(a.Findings) > 0 && !verbose:
		return summary + ". --verbose adds the reasoning."
	}
	return summary + "."
}
