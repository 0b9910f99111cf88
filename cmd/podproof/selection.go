package main

import (
	"github.com/spf13/pflag"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

// selector holds the flags that decide which cases a command is about.
type selector struct {
	all       catalogue
	selection results.Selection
	ladder    scale.Options
}

// addSelectionFlags leaves out the ladder's flags, which a command lists last.
func addSelectionFlags(flags *pflag.FlagSet, all catalogue) *selector {
	s := &selector{all: all, ladder: scale.DefaultOptions()}
	flags.StringSliceVar(&s.selection.Suites, "suite", nil, "only these suites: fsgroup, dns, scale")
	flags.StringSliceVar(&s.selection.Focus, "focus", nil, "only cases whose id matches this `ID_GLOB`, in which * crosses slashes; repeatable")
	flags.StringVar(&s.selection.LabelFilter, "label-filter", "", "only cases whose labels pass this Ginkgo `expression`, such as 'claims && !nfs'")
	return s
}

func (s *selector) plan() (*suites.Plan, error) {
	if err := s.ladder.Validate(); err != nil {
		return nil, err
	}
	return suites.Select(s.all(s.ladder), s.selection)
}
