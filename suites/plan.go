// Package suites selects cases from the suites, runs them in stages, and presents each as one Ginkgo spec.
package suites

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/suites/dns"
	"github.com/podproof/podproof/suites/fsgroup"
	"github.com/podproof/podproof/suites/scale"
)

// All returns the built-in suites.
func All(ladder scale.Options) []cases.Suite {
	return []cases.Suite{fsgroup.New(), dns.New(), scale.New(ladder)}
}

// Plan is the cases that a run was asked for.
type Plan struct {
	selection results.Selection
	entries   []entry
}

type entry struct {
	cases.Info
	suite cases.Suite
}

// Select returns the cases that are in one of the selection's suites, match one of its globs, and pass its label filter.
// A slow case also has to be asked for: by its label in the filter, or by its exact id.
func Select(suites []cases.Suite, selection results.Selection) (*Plan, error) {
	if err := checkSuiteNames(suites, selection.Suites); err != nil {
		return nil, err
	}
	filter, err := types.ParseLabelFilter(selection.LabelFilter)
	if err != nil {
		// Ginkgo's error is coloured and spans several lines.
		return nil, fmt.Errorf("the label filter %q does not parse; write it like 'claims && !nfs'", selection.LabelFilter)
	}
	plan := &Plan{selection: selection}
	plan.selection.LeftOut = map[string]int{}
	focus := globs(selection.Focus)
	for _, suite := range suites {
		if len(selection.Suites) > 0 && !slices.Contains(selection.Suites, suite.Name()) {
			continue
		}
		for _, info := range suite.Cases() {
			switch {
			case !focus.MatchString(info.ID) || !filter(info.Labels):
			case info.Has(cases.LabelSlow) && !asksForSlow(selection, info):
				plan.selection.LeftOut[cases.LabelSlow]++
			default:
				plan.entries = append(plan.entries, entry{info, suite})
			}
		}
	}
	return plan, plan.check()
}

func checkSuiteNames(suites []cases.Suite, names []string) error {
	known := make([]string, len(suites))
	for i, suite := range suites {
		known[i] = suite.Name()
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no suite %q; the suites are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// check refuses a glob that selects nothing even beside one that does, since a typo would otherwise pass.
func (p *Plan) check() error {
	hint := "`podproof list` shows the cases and their labels"
	if p.selection.LeftOut[cases.LabelSlow] > 0 {
		hint = "slow cases run only with --label-filter slow"
	}
	for _, glob := range p.selection.Focus {
		pattern := globs([]string{glob})
		if !slices.ContainsFunc(p.entries, func(e entry) bool { return pattern.MatchString(e.ID) }) {
			return fmt.Errorf("no selected case matches %q; %s", glob, hint)
		}
	}
	if len(p.entries) == 0 {
		return errors.New("the selection holds no case; " + hint)
	}
	return nil
}

var slowLabel = regexp.MustCompile(`(?i)(^|[^\w-])` + cases.LabelSlow + `($|[^\w-])`)

func asksForSlow(selection results.Selection, info cases.Info) bool {
	return slowLabel.MatchString(selection.LabelFilter) || slices.Contains(selection.Focus, info.ID)
}

// globs matches any of the patterns, or anything if there are none. A star crosses slashes.
func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".")
	alternatives := make([]string, len(patterns))
	for i, pattern := range patterns {
		alternatives[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")))
	}
	return regexp.MustCompile("^(" + strings.Join(alternatives, "|") + ")$")
}

// Selection is what was asked for, with what that left out.
func (p *Plan) Selection() results.Selection { return p.selection }

// Cases lists the selected cases in their suites' order.
func (p *Plan) Cases() []cases.Info {
	infos := make([]cases.Info, len(p.entries))
	for i, entry := range p.entries {
		infos[i] = entry.Info
	}
	return infos
}

// Has reports whether a selected case carries the label.
func (p *Plan) Has(label string) bool {
	return slices.ContainsFunc(p.entries, func(e entry) bool { return e.Has(label) })
}
