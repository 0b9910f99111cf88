package explain

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"al.essio.dev/pkg/shellescape"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/rules/ownership"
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

// Write prints the whole answer.
func (a *Answer) Write(w io.Writer) error {
	p := page{bufio.NewWriter(w)}
	switch {
	case len(a.Pods) > 0:
	case a.Incomplete:
		p.line("Nothing was explained, because not everything was read. The notes say what was not.")
	default:
		p.line("There is no pod or workload to explain.")
	}
	for i := range a.Pods {
		if i > 0 {
			p.line("")
		}
		p.pod(&a.Pods[i])
	}
	p.end(a)
	return p.Flush()
}

func (pod *Pod) title() string {
	title := objects.Target{Kind: pod.Kind, Name: pod.Name}.String()
	if pod.Namespace != "" {
		title += " in " + pod.Namespace
	}
	return title
}

func (p page) pod(pod *Pod) {
	p.line("%s: %s", pod.title(), describeSettings(ownership.Pod{FSGroup: pod.FSGroup, ChangePolicy: pod.ChangePolicy}))
	p.field("warning", pod.Warnings...)
	var quoted []string
	for i, d := range pod.Diagnoses {
		p.line("")
		if i == mostDiagnoses {
			p.line("  and %s; -o json has them all", inert.Count(len(pod.Diagnoses)-i, "more pod"))
			break
		}
		p.line("  pod %s: %s", d.Pod, d.words())
		p.field("why", d.Detail)
		p.field("evidence", d.Evidence...)
		for _, line := range d.Evidence {
			quoted = append(quoted, "pod "+d.Pod+", "+line)
		}
	}
	if len(pod.Volumes) == 0 {
		p.line("  no volumes")
	}
	// What can take long comes first.
	for _, long := range []bool{true, false} {
		for i := range pod.Volumes {
			if v := &pod.Volumes[i]; v.mayTakeLong() == long {
				p.volume(v, quoted)
			}
		}
	}
}

func (d Diagnosis) words() string {
	if d.Cause == "" {
		return verdictWords[d.Verdict]
	}
	return fmt.Sprintf("%s (%s)", verdictWords[d.Verdict], d.Cause)
}

func (v Volume) words() string {
	if v.Action == ownership.Unknown {
		return verdictWords[CannotTell]
	}
	return string(v.Action)
}

// volume leaves out the evidence that a diagnosis has quoted.
func (p page) volume(v *Volume, quoted []string) {
	p.line("")
	p.line("  volume %s: %s (%s)", v.Name, v.words(), v.Rule)
	if v.Source != "" {
		p.field("source", v.Source)
	}
	p.field("why", v.Why)
	p.field("missing", v.Missing...)
	if modes := v.describeModes(); modes != "" {
		p.field("modes", modes)
	}
	p.field("evidence", slices.DeleteFunc(slices.Clone(v.Evidence), func(line string) bool { return slices.Contains(quoted, line) })...)
	p.field("warning", v.Warnings...)
	p.field("assumes", v.Assumptions...)
	if v.walks() && len(v.Changes) == 0 {
		p.field("change", v.noChange())
	}
	for _, change := range v.Changes {
		p.field("change", change.What)
		if change.Command != "" {
			p.line("    %-9s %s", "", change.Command)
		}
		p.field("then", change.Then...)
		p.field("risk", change.Risk)
	}
}

func (v Volume) noChange() string {
	if b := &v.backings[0]; b.madeByKubelet() || b.startsEmpty {
		return "None needed: it starts with few files or none."
	}
	return "None needed, once one walk has finished. If every start is slow, something resets the root's group, setgid or 0770."
}

func (v Volume) describeModes() string {
	switch m := v.Modes; {
	case v.Action == ownership.Delegated:
		return "Up to the driver."
	case m == nil && v.Action == ownership.None:
		return "As they are."
	case m == nil:
		return ""
	case m.Entries == nil:
		return fmt.Sprintf("A walk gives everything group %d. Files gain %s (0644 becomes %s), directories %s (0755 becomes %s).",
			*m.Group, m.FilesGain, walked(ownership.File, 0o644), m.DirectoriesGain, walked(ownership.Directory, 0o755))
	default:
		entries := []string{"root " + m.Entries[ownership.Root]}
		for _, name := range slices.Sorted(maps.Keys(m.Entries)) {
			switch name {
			case ownership.Root:
			case anyKey:
				entries = append(entries, "each key "+m.Entries[name])
			default:
				entries = append(entries, name+" "+m.Entries[name])
			}
		}
		return strings.Join(entries, "; ")
	}
}

// WriteOverview prints a row for each exposed volume.
func (a *Answer) WriteOverview(w io.Writer) error {
	p := page{bufio.NewWriter(w)}
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = inert.Line(cmp.Or(cells[i], "-"))
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // Flush reports.
	}
	if len(a.Pods) > 0 {
		row("NAMESPACE", "WORKLOAD", "FSGROUP", "VOLUME", "ACTION", "RULE", "NOTE")
	}
	for i := range a.Pods {
		pod := &a.Pods[i]
		name, group := objects.Target{Kind: pod.Kind, Name: pod.Name}.String(), ""
		if pod.FSGroup != nil {
			group = strconv.FormatInt(*pod.FSGroup, 10)
		}
		exposed := slices.DeleteFunc(slices.Clone(pod.Volumes), func(v Volume) bool { return !v.exposed() })
		for _, v := range exposed {
			row(pod.Namespace, name, group, v.Name, v.words(), v.Rule.Name, remarks(pod, &v))
		}
		if len(exposed) == 0 {
			row(pod.Namespace, name, group, "", "", "", remarks(pod, &Volume{}))
		}
	}
	_ = table.Flush() // The page's Flush reports.
	p.line("%s", a.summary())
	p.end(a)
	return p.Flush()
}

// summary gives an all-clear only if everything was read and nothing needs attention.
func (a *Answer) summary() string {
	exposed := inert.Count(len(a.Pods), "workload") + " exposed to a walk for fsGroup."
	switch {
	case len(a.Pods) == 0 && a.Incomplete:
		return "Cannot tell whether any workload is exposed: not everything was read. The notes say what was not."
	case len(a.Pods) == 0 && len(a.Warnings) > 0:
		exposed = "No walk for fsGroup was found, but see the warnings."
	case a.Incomplete:
		exposed += " There may be more: not everything was read."
	}
	again := slices.Concat([]string{"podproof", "explain", "KIND/NAME", "-n", "NAMESPACE"}, a.clusterFlags)
	return exposed + " For the reasons and the changes: " + shellescape.QuoteCommand(again)
}

func remarks(pod *Pod, v *Volume) string {
	var remarks []string
	if len(pod.Diagnoses) > 0 {
		remarks = append(remarks, fmt.Sprintf("pod %s: %s", pod.Diagnoses[0].Pod, pod.Diagnoses[0].words()))
	}
	if v.walkedByDriver() != nil {
		remarks = append(remarks, "the driver walks it")
	}
	if v.shared {
		remarks = append(remarks, "shared with another fsGroup")
	}
	for _, object := range v.Missing {
		remarks = append(remarks, "needs "+object)
	}
	return strings.Join(remarks, "; ")
}

func (p page) end(a *Answer) {
	if len(a.Estimates) > 0 {
		p.line("")
		p.line("One walk of %s, by your measurements. Go by the storage that is like yours:", inert.Count(a.Estimates[0].Files, "file"))
	}
	for _, e := range a.Estimates {
		figure := span(e.Seconds)
		if e.HighSeconds > 0 {
			figure += fmt.Sprintf(" [%s to %s]", span(e.LowSeconds), span(e.HighSeconds))
		}
		basis := "fitted to"
		if e.Files < e.FewestFiles || e.Files > e.MostFiles {
			basis = "extrapolated from"
		}
		p.line("  %s on %s: %s, %s %s of up to %s", e.Series, e.Kubernetes, figure, basis, inert.Count(e.Walks, "walk"), inert.Count(e.MostFiles, "file"))
	}
	if len(a.Warnings)+len(a.Notes) > 0 {
		p.line("")
	}
	for _, warning := range a.Warnings {
		p.line("warning: %s", warning)
	}
	for _, note := range a.Notes {
		p.line("note: %s", note)
	}
}

// span gives seconds in the unit that people would use.
func span(seconds float64) string {
	switch {
	case seconds < 0.01:
		return "under 0.01 s"
	case seconds < 10:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds < 120:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.0f min", seconds/60)
	default:
		return fmt.Sprintf("%.1f h", seconds/3600)
	}
}
