// Package finding says what explain checks, and what a check reports.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/lists"
)

// Severity says how sure the trouble is.
type Severity string

// The severities.
const (
	// Error is trouble that is certain, or that the cluster shows.
	Error Severity = "error"
	// Warning is trouble that is likely, and turns on something that no object shows.
	Warning Severity = "warning"
	// Info is harmless as far as the objects show.
	Info Severity = "info"
)

// Severities come worst first.
var Severities = []Severity{Error, Warning, Info}

// Compare puts the worse severity first.
func (s Severity) Compare(other Severity) int {
	return cmp.Compare(slices.Index(Severities, s), slices.Index(Severities, other))
}

// Finding is one thing that will go wrong with one workload. A check fills in Check, Message and Fix, and whichever of
// Volume, Container and Path apply. It sets Severity and Case only where they are not the check's own.
type Finding struct {
	Check     Check    `json:"check"`
	Severity  Severity `json:"severity"`
	Namespace string   `json:"namespace"`
	// Workload is written as for kubectl: deployment/web.
	Workload  string `json:"workload"`
	Volume    string `json:"volume"`
	Container string `json:"container"`
	// Message is one sentence on what will happen.
	Message string `json:"message"`
	Fix     Fix    `json:"fix"`
	// File and Line are zero for a cluster's objects.
	File string `json:"file"`
	Line int    `json:"line"`

	Case string `json:"-"`
	// Source is the chart or the kustomization, where several were read and only this one has the finding.
	Source string `json:"-"`
	// Path leads from the pod's spec to the field at fault. A list's item goes by its name.
	Path []string `json:"-"`
}

// Sorted orders the findings, and makes one of those that several overlays have from their base.
// Each namespace that an overlay sets keeps its own.
func Sorted(findings []Finding) []Finding {
	sorted := []Finding{}
	for _, alike := range lists.GroupBy(findings, func(f Finding) string {
		return fmt.Sprintln(f.File, f.Line, f.Workload, f.Volume, f.Container, f.Message)
	}) {
		namespaces := lists.GroupBy(alike, func(f Finding) string { return f.Namespace })
		for _, same := range namespaces {
			if len(same) > 1 {
				same[0].Source = ""
			}
			if same[0].Namespace != "" || len(namespaces) == 1 {
				sorted = append(sorted, same[0])
			}
		}
	}
	slices.SortStableFunc(sorted, func(a, b Finding) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Subject(), b.Subject()))
	})
	return sorted
}

// Subject names the workload with its namespace.
func (f Finding) Subject() string {
	if f.Namespace == "" {
		return f.Workload
	}
	return f.Workload + " in " + f.Namespace
}

// Change is something that helps, and what it risks.
type Change struct {
	What    string `json:"what"`
	Command string `json:"command,omitempty"`
	// Then are the steps that follow the command, in their order.
	Then []string `json:"then,omitempty"`
	Risk string   `json:"risk"`

	// Patch is a strategic merge patch of the pod's spec, in JSON. explain makes the Command from it.
	Patch string `json:"-"`
}

// Fix is the one change that a finding offers. In JSON it is text.
type Fix Change

// String gives a line each to the change, its command, its steps and its risk.
func (f Fix) String() string {
	lines := slices.Concat([]string{f.What, f.Command}, f.Then, []string{"Risk: " + f.Risk})
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// MarshalText is String.
func (f Fix) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText keeps the whole text in What.
func (f *Fix) UnmarshalText(text []byte) error {
	*f = Fix{What: string(text)}
	return nil
}
