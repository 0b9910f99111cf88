package main

import (
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

func TestVersionsAreReadAsPeopleWriteThem(t *testing.T) {
	g, chosen := gomega.NewWithT(t), minors{}
	g.Expect(chosen.Set("1.31, v1.30")).To(gomega.Succeed())
	g.Expect(chosen.Set("1.37,1.31")).To(gomega.Succeed())
	g.Expect(chosen).To(gomega.Equal(minors{"1.31", "1.30", "1.37"}))
	g.Expect(chosen.Set("1.3")).To(gomega.MatchError(gomega.ContainSubstring("1.29, 1.30")))
}

func TestAVersionIsGreenOnlyIfItsResultsAndItsProcessAre(t *testing.T) {
	with := func(verdict results.Verdict) []*results.Run {
		return []*results.Run{{Cases: []results.Case{{Verdict: verdict}}}}
	}
	for name, test := range map[string]struct {
		run  *results.Run
		want results.Status
	}{
		"both pass":         {accountOf("1.31", with(results.Pass), 0, false), results.Passed},
		"both fail":         {accountOf("1.31", with(results.Fail), 1, false), results.Failed},
		"the process broke": {accountOf("1.31", with(results.Pass), 3, false), results.Broken},
		"no results":        {accountOf("1.31", nil, 2, false), results.Broken},
		"never started":     {accountOf("1.31", nil, 130, true), results.Interrupted},
	} {
		gomega.NewWithT(t).Expect(results.Judge(test.run).Status).To(gomega.Equal(test.want), name)
	}
}
