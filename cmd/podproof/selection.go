package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/casefile"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

// selector holds the flags that decide which cases a command is about.
type selector struct {
	all       catalogue
	selection results.Selection
	ladder    scale.Options
	caseFiles []string
}

// addCatalogueFlags serves a command that selects no cases but by their id.
func addCatalogueFlags(flags *pflag.FlagSet, all catalogue) *selector {
	s := &selector{all: all, ladder: scale.DefaultOptions()}
	flags.StringArrayVar(&s.caseFiles, "cases", nil, "take the fsGroup and DNS cases in this YAML or JSON `FILE` instead of the built-in ones; repeatable, - is standard input")
	return s
}

// addSelectionFlags leaves out the ladder's flags, which a command lists last.
func addSelectionFlags(flags *pflag.FlagSet, all catalogue) *selector {
	s := addCatalogueFlags(flags, all)
	flags.StringSliceVar(&s.selection.Suites, "suite", nil, "only these suites: fsgroup, dns, scale, or platform, which runs only if named")
	flags.StringSliceVar(&s.selection.Focus, "focus", nil, "only cases whose id matches this `ID_GLOB`, in which * crosses slashes; repeatable")
	flags.StringVar(&s.selection.LabelFilter, "label-filter", "", "only cases whose labels pass this Ginkgo `expression`, such as 'claims && !nfs'")
	return s
}

// suites gives the built-in suites, or those of the case files.
func (s *selector) suites() ([]cases.Suite, error) {
	if err := s.ladder.Validate(); err != nil {
		return nil, err
	}
	if len(s.caseFiles) == 0 {
		return s.all(s.ladder), nil
	}
	return casefile.Read(s.caseFiles, os.Stdin, s.all(s.ladder), func(note string) { fmt.Fprintln(os.Stderr, note) })
}

func (s *selector) plan() (*suites.Plan, error) {
	offered, err := s.suites()
	if err != nil {
		return nil, err
	}
	plan, err := suites.Select(offered, s.selection)
	if err != nil || len(s.caseFiles) == 0 {
		return plan, err
	}
	// The results then say that only these were asked for, and diff misses no built-in case.
	var exact results.Selection
	for _, info := range plan.Cases() {
		exact.Focus = append(exact.Focus, info.ID)
	}
	return suites.Select(offered, exact)
}
