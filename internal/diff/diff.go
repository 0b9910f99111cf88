// Package diff compares what runs observed. Verdicts alone would not do, since a rule that knows of a change between
// versions passes on both sides of it.
package diff

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/runs"
)

// Result is all that differs between two sets of runs.
type Result struct {
	// Changed is true if a case changed, a version came or went, or a timing passed the threshold.
	Changed bool `json:"changed"`
	// TimingThreshold is zero where timings only advise.
	TimingThreshold float64      `json:"timingThreshold,omitempty"`
	Comparisons     []Comparison `json:"comparisons"`
	AddedVersions   []string     `json:"addedVersions,omitempty"`
	MissingVersions []string     `json:"missingVersions,omitempty"`
}

// Comparison holds one version's runs against their baseline.
type Comparison struct {
	Before  string   `json:"before"`
	After   string   `json:"after"`
	Cases   []Case   `json:"cases"`
	Timings []Timing `json:"timings"`
	Counts  Counts   `json:"counts"`
}

// Counts says how much was compared and what was passed over, so that a clean result can be weighed.
type Counts struct {
	// Cases were observed on both sides.
	Cases int `json:"cases"`
	// Unobserved cases were selected on both sides, and observed on neither.
	Unobserved int `json:"unobserved"`
	// Unselected cases are outside one side's selection.
	Unselected int `json:"unselected"`
	// SkippedRungs are cases of the ladder that one side had no time for.
	SkippedRungs int `json:"skippedRungs"`
	Timings      int `json:"timings"`
	// UnlikeTimings were measured on both sides, under other conditions.
	UnlikeTimings int `json:"unlikeTimings"`
}

// Compare returns what changed from before to after. A timing counts as a change if it is threshold times slower, and
// never if threshold is zero. An error means that the runs cannot be compared.
//
// A baseline of one version stands for every version. Otherwise versions are paired by minor.
func Compare(before, after []*results.Run, threshold float64) (*Result, error) {
	earlier, later := runs.Join(before), runs.Join(after)
	result := &Result{TimingThreshold: threshold}
	for _, column := range later {
		baseline := counterpart(earlier, column)
		if len(earlier) == 1 {
			baseline = earlier[0]
		}
		if baseline == nil {
			result.AddedVersions = append(result.AddedVersions, column.Name)
			continue
		}
		comparison, err := compare(baseline, column, threshold)
		if err != nil {
			return nil, err
		}
		result.Comparisons = append(result.Comparisons, comparison)
		result.Changed = result.Changed || len(comparison.Cases) > 0 ||
			slices.ContainsFunc(comparison.Timings, func(t Timing) bool { return t.OverThreshold })
	}
	if len(result.Comparisons) == 0 {
		return nil, fmt.Errorf("the runs have no minor version in common on one driver: %s against %s; name one run as the baseline", names(earlier), names(later))
	}
	// One run is held against its own part of a baseline, as each job of a CI matrix is.
	if len(earlier) > 1 && len(later) > 1 {
		for _, column := range earlier {
			if counterpart(later, column) == nil {
				result.MissingVersions = append(result.MissingVersions, column.Name)
			}
		}
	}
	result.Changed = result.Changed || len(result.AddedVersions)+len(result.MissingVersions) > 0
	// A gate that compares nothing must not pass.
	if !result.Changed && !slices.ContainsFunc(result.Comparisons, func(c Comparison) bool { return c.Counts.Cases+c.Counts.Timings > 0 }) {
		return nil, errors.New("no case was observed in both runs, so there is nothing to compare; select the same cases in both")
	}
	return result, nil
}

// counterpart is the same driver's column of the same version, or else its newest of the same minor version.
func counterpart(columns []*runs.Column, to *runs.Column) *runs.Column {
	var found *runs.Column
	for _, column := range columns {
		if column.Driver != to.Driver || column.Minor() != to.Minor() {
			continue
		}
		if found = column; column.Joined.Environment.Kubernetes == to.Joined.Environment.Kubernetes {
			break
		}
	}
	return found
}

func names(columns []*runs.Column) string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column.Name
	}
	return fmt.Sprintf("%q", strings.Join(list, ", "))
}

func compare(before, after *runs.Column, threshold float64) (Comparison, error) {
	comparison := Comparison{Before: before.Name, After: after.Name, Cases: []Case{}, Timings: []Timing{}}
	a, errBefore := sideOf(before)
	b, errAfter := sideOf(after)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return comparison, err
	}
	comparison.compareCases(a, b)
	comparison.compareTimings(before.Joined, after.Joined, threshold)
	return comparison, nil
}
