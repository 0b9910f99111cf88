package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/internal/explain/dns"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

// check runs every check on a workload whose volumes are decided and whose pods are diagnosed.
func (e *explainer) check(s subject, pod *Pod) []finding.Finding {
	findings := misplacedFields(s)
	// The rules are those of Linux.
	if !s.windows {
		findings = append(findings, slices.Concat(e.droppedFields(s), dns.Check(e.Set, s.Workload, s.kubelets))...)
	}
	for i := range pod.Volumes {
		v := &pod.Volumes[i]
		ofVolume := decimalModes(v)
		if !s.windows && len(mountersOf(s.Spec, v.Name)) > 0 {
			ofVolume = slices.Concat(ofVolume, e.unmappedVolume(s, v), hiddenMode(v), e.noAccess(s, v, pod.Diagnoses), e.sharedVolume(s, v),
				e.slowWalk(s, v, pod.Diagnoses), e.fsGroupIgnored(s, v), modeWidened(s, v, pod.Volumes))
		}
		for _, f := range ofVolume {
			f.Volume, f.Path = v.Name, []string{"volumes", v.Name}
			findings = append(findings, f)
		}
	}
	for i := range findings {
		f := &findings[i]
		f.Namespace, f.Workload, f.Source = s.Namespace, s.Target().String(), e.source
		f.Severity, f.Case = cmp.Or(f.Severity, f.Check.Severity), cmp.Or(f.Case, f.Check.Case)
		if f.File == "" {
			at := s.SpecPosition(f.Path...)
			f.File, f.Line = at.File, at.Line
		}
		if f.Fix.Patch != "" {
			f.Fix = finding.Fix(e.editPods(s.Workload, finding.Change(f.Fix)))
		}
	}
	return findings
}

// found starts the one finding of a check. An empty severity is the check's own.
func found(check finding.Check, severity finding.Severity, container string, fix finding.Change, format string, args ...any) []finding.Finding {
	return []finding.Finding{{Check: check, Severity: severity, Container: container, Fix: finding.Fix(fix), Message: fmt.Sprintf(format, args...)}}
}

// shownBy names a case that is nearer to the finding than its check's own.
func shownBy(id string, findings []finding.Finding) []finding.Finding {
	findings[0].Case = id
	return findings
}

// proviso says what keeps a workload without findings from being sound for sure, as the end of its one line.
func (e *explainer) proviso(s subject, volumes []Volume) string {
	for _, v := range volumes {
		for _, claim := range e.mountedClaims(s.Workload, *v.spec) {
			if others := withGroups(e.others(s, claim)); len(others) > 0 {
				return fmt.Sprintf("but it shares claim %s with %s", claim.Name, named(others))
			}
		}
		switch {
		case v.Action == ownership.Unknown && v.usual != nil:
			return "if volume " + v.Name + " is on one of the usual classes"
		case v.Action == ownership.Unknown:
			return "as far as can be told: what becomes of volume " + v.Name + " is not known"
		case e.needsRoot(s, &v) && !slices.ContainsFunc(s.Pods, isReady):
			return "if its image starts as root: without fsGroup, no other user can write to a new disk for volume " + v.Name
		}
	}
	return ""
}

// Silenced is a finding that an annotation accepts.
type Silenced struct {
	finding.Finding
	Reason string `json:"reason"`
}

// silence sets aside the findings that the workload's annotations accept, and returns the rest.
func (a *Answer) silence(pod Pod, w *objects.Workload) (rest []finding.Finding) {
	for _, key := range slices.Sorted(maps.Keys(w.Annotations)) {
		name, ours := strings.CutPrefix(key, finding.AnnotationPrefix)
		switch _, known := finding.Named(name); {
		case !ours:
		case !known:
			a.note(fmt.Sprintf("%s: the annotation %s silences nothing, since there is no such check", pod.title(), key))
		case strings.TrimSpace(w.Annotations[key]) == "":
			a.note(fmt.Sprintf("%s: the annotation %s silences nothing until it has a reason as its value", pod.title(), key))
		}
	}
	for _, f := range pod.findings {
		if reason := strings.TrimSpace(cmp.Or(w.Annotations[f.Check.Annotation()], w.Top().Annotations[f.Check.Annotation()])); reason != "" {
			a.Silenced = append(a.Silenced, Silenced{f, reason})
		} else {
			rest = append(rest, f)
		}
	}
	return rest
}

// Fails reports whether a finding is as bad as the severity, or worse.
func (a *Answer) Fails(severity finding.Severity) bool {
	return len(a.Findings) > 0 && a.Findings[0].Severity.Compare(severity) <= 0
}
