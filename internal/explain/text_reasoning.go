package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// pod prints the reasoning on each volume.
func (p page) pod(pod *Pod) {
	p.line("%s: %s", pod.title(), describeSettings(ownership.Pod{FSGroup: pod.FSGroup, ChangePolicy: pod.ChangePolicy}))
	p.field("warning", pod.Warnings...)
	quoted := p.diagnoses(pod.Diagnoses, "  ", "")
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

func actionWords(action ownership.Action) string {
	if action == ownership.Unknown {
		return verdictWords[CannotTell]
	}
	return string(action)
}

// volume leaves out the evidence that a diagnosis has quoted.
func (p page) volume(v *Volume, quoted []string) {
	p.line("")
	p.line("  volume %s: %s (%s)", v.Name, actionWords(v.Action), v.Rule)
	if v.Source != "" {
		p.field("source", v.Source)
	}
	p.field("why", v.Why)
	p.field("missing", v.Missing...)
	for _, usual := range v.Usually {
		p.field("usually", fmt.Sprintf("%s (%s) on %s", actionWords(usual.Action), usual.Rule, usual.Provisioner))
	}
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
		p.change("change", change)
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

// overview prints a row for each exposed volume.
func (p page) overview(a *Answer) {
	var rows [][]string
	for i := range a.Pods {
		pod, group := &a.Pods[i], ""
		if pod.FSGroup != nil {
			group = strconv.FormatInt(*pod.FSGroup, 10)
		}
		exposed := slices.DeleteFunc(slices.Clone(pod.Volumes), func(v Volume) bool { return !v.exposed() })
		for _, v := range exposed {
			rows = append(rows, []string{pod.Namespace, pod.target(), group, v.Name, actionWords(v.Action), v.Rule.Name, remarks(pod, &v)})
		}
		if len(exposed) == 0 {
			rows = append(rows, []string{pod.Namespace, pod.target(), group, "", "", "", remarks(pod, &Volume{})})
		}
	}
	p.table("NAMESPACE WORKLOAD FSGROUP VOLUME ACTION RULE NOTE", rows)
	p.line("%s", a.exposure())
	for _, warning := range a.Warnings {
		p.line("warning: %s", warning)
	}
}

// exposure gives an all-clear only if everything was read and nothing needs attention.
func (a *Answer) exposure() string {
	exposed := inert.Count(len(a.Pods), "workload") + " exposed to a walk for fsGroup."
	switch {
	case len(a.Pods) == 0 && a.Incomplete:
		return "Cannot tell whether any workload is exposed: not everything was read. The notes say what was not."
	case len(a.Pods) == 0 && len(a.Warnings) > 0:
		exposed = "No walk for fsGroup was found, but see the warnings."
	case a.Incomplete:
		exposed += " There may be more: not everything was read."
	}
	again := slices.Concat([]string{"podproof", "explain", "KIND/NAME", "-n", "NAMESPACE", "--verbose"}, a.options.ClusterFlags)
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
