package suites

import (
	"context"
	"regexp"
	"slices"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/suites/scale"
)

// tableSuite is a suite whose cases and behaviour a test writes out.
type tableSuite struct {
	name  string
	cases []cases.Info
	run   func(ids []string, report func(cases.Outcome)) error
}

func (s tableSuite) Name() string        { return s.name }
func (s tableSuite) Cases() []cases.Info { return s.cases }
func (s tableSuite) Run(_ context.Context, _ cases.Env, ids []string, report func(cases.Outcome)) error {
	return s.run(ids, report)
}

func labelled(id string, labels ...string) cases.Info { return cases.Info{ID: id, Labels: labels} }

var twoSuites = []cases.Suite{
	tableSuite{name: "a", cases: []cases.Info{
		labelled("a/one/x", "claims"), labelled("a/one/y", "claims", "nfs"), labelled("a/two", "slow"),
	}},
	tableSuite{name: "b", cases: []cases.Info{labelled("b/1.28"), labelled("b/1x28", "slow-start")}},
}

func TestSelect(t *testing.T) {
	for name, test := range map[string]struct {
		selection results.Selection
		want      []string
	}{
		"all but the slow":        {results.Selection{}, []string{"a/one/x", "a/one/y", "b/1.28", "b/1x28"}},
		"one suite":               {results.Selection{Suites: []string{"b"}}, []string{"b/1.28", "b/1x28"}},
		"a star crosses slashes":  {results.Selection{Focus: []string{"a*x"}}, []string{"a/one/x"}},
		"a dot is a dot":          {results.Selection{Focus: []string{"b/1.28"}}, []string{"b/1.28"}},
		"labels":                  {results.Selection{LabelFilter: "claims && !nfs"}, []string{"a/one/x"}},
		"slow by label":           {results.Selection{LabelFilter: "slow || nfs"}, []string{"a/one/y", "a/two"}},
		"slow by id":              {results.Selection{Focus: []string{"a/two"}}, []string{"a/two"}},
		"a longer label not slow": {results.Selection{LabelFilter: "!slow-start && !claims"}, []string{"b/1.28"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			plan, err := Select(twoSuites, test.selection)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			var ids []string
			for _, info := range plan.Cases() {
				ids = append(ids, info.ID)
			}
			g.Expect(ids).To(gomega.Equal(test.want))
		})
	}
}

func TestSelectRefuses(t *testing.T) {
	for want, selection := range map[string]results.Selection{
		"the suites are a, b":            {Suites: []string{"c"}},
		`no selected case matches "b/9"`: {Focus: []string{"b/1.28", "b/9"}},
		"holds no case":                  {LabelFilter: "claims && !claims"},
		"does not parse":                 {LabelFilter: "claims &&"},
		"--label-filter slow":            {Focus: []string{"a/t*"}},
	} {
		_, err := Select(twoSuites, selection)
		gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.ContainSubstring(want)))
	}
}

func TestBuiltInCasesKeepTheContract(t *testing.T) {
	seen, claimed := map[string]bool{}, map[string]bool{}
	for _, suite := range All(scale.DefaultOptions()) {
		wellFormed := regexp.MustCompile(`^` + suite.Name() + `(/[a-z0-9][a-z0-9.-]*)+$`)
		for _, info := range suite.Cases() {
			if seen[info.ID] || !wellFormed.MatchString(info.ID) || info.Summary == "" {
				t.Errorf("%q is repeated, is not a lower-case path under %s, or has no summary", info.ID, suite.Name())
			}
			seen[info.ID] = true
			if info.Has(cases.LabelClaims) != (len(info.Claims) > 0) {
				t.Errorf("%s has the claims label or claims, but not both", info.ID)
			}
			for _, claim := range info.Claims {
				claimed[claim] = claimed[claim] || !slices.Contains(info.Labels, cases.LabelSlow)
			}
		}
	}
	for _, claim := range []string{
		"builtin-volumes", "host-path", "dynamic-pv", "static-pv", "root-match", "root-mismatch", "policy-file", "policy-none",
		"policy-rwo", "slow-start", "resolv-conf", "search-order", "short-name", "nslookup", "ndots-cost",
	} {
		if !claimed[claim] {
			t.Errorf("no case of a default run reproduces the claim %s", claim)
		}
	}
}
