package suites

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/suites/scale"
)

var offline = cluster.Offline(cluster.Options{Owned: true}, cluster.Node{Name: "node"})

func seeing(id, value string) cases.Outcome {
	return cases.Outcome{ID: id, Expected: results.Facts{"root": "0:2000"}, Observed: results.Facts{"root": value}}
}

func execute(ctx context.Context, t *testing.T, suite tableSuite, quiesce func(context.Context) error) results.Run {
	t.Helper()
	plan, err := Select([]cases.Suite{suite}, results.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	execution := NewExecution(plan)
	execution.Run(ctx, cases.Env{Cluster: offline, Progress: func(string) {}}, quiesce)
	return execution.Results()
}

func verdicts(run results.Run) []results.Verdict {
	var list []results.Verdict
	for _, record := range run.Cases {
		list = append(list, record.Verdict)
	}
	return list
}

func TestNativeTimingsRunLastOnAQuietCluster(t *testing.T) {
	var order []string
	run := execute(t.Context(), t, tableSuite{
		name: "a",
		cases: []cases.Info{
			labelled("a/timed", "timed"), labelled("a/timed-nfs", "timed", "nfs"), labelled("a/restart", "disruptive"),
			labelled("a/nfs", "nfs"), labelled("a/plain"),
		},
		run: func(ids []string, report func(cases.Outcome)) error {
			order = append(order, ids...)
			report(seeing(ids[0], "0:2000"))
			return nil
		},
	}, func(context.Context) error {
		order = append(order, "quiesce")
		return nil
	})
	g := gomega.NewWithT(t)
	g.Expect(order).To(gomega.Equal([]string{"a/plain", "a/restart", "a/nfs", "a/timed-nfs", "quiesce", "a/timed"}))
	g.Expect(run.Complete).To(gomega.BeTrue())
}

func TestOnlyNodesThatAreNeededBootEarly(t *testing.T) {
	for focus, want := range map[string]int{
		"dns/*": 0, "fsgroup/claim/*": 1, "scale/*": 1, "fsgroup/*": 2, "fsgroup/*,platform/daemonset/*": 2, "fsgroup/*,platform/*": 0,
	} {
		plan, err := Select(All(scale.DefaultOptions()), results.Selection{Focus: strings.Split(focus, ",")})
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.earlyNFSClients(); got != want {
			t.Errorf("%s: %d nodes, not %d", focus, got, want)
		}
	}
}

func TestNothingTurnsIntoAPass(t *testing.T) {
	run := execute(t.Context(), t, tableSuite{
		name:  "a",
		cases: []cases.Info{labelled("a/retried"), labelled("a/forgotten"), labelled("a/noisy", "timed")},
		run: func(_ []string, report func(cases.Outcome)) error {
			report(seeing("a/retried", "0:0"))
			report(seeing("a/retried", "0:2000"))
			return nil
		},
	}, func(context.Context) error { return errors.New("a mount hangs") })
	g := gomega.NewWithT(t)
	g.Expect(verdicts(run)).To(gomega.Equal([]results.Verdict{results.Fail, results.Error, results.Error}))
	g.Expect(run.Complete).To(gomega.BeFalse())
}

func TestABreakdownVoidsTheRestOfTheStageThatStoodOnIt(t *testing.T) {
	const cause = "the NFS server exited"
	run := execute(t.Context(), t, tableSuite{
		name: "a",
		cases: []cases.Info{
			labelled("a/native-before"), labelled("a/native-after"),
			labelled("a/before", "nfs"), labelled("a/after", "nfs"), labelled("a/unreported", "nfs"),
			labelled("a/later-before", "timed"), labelled("a/later-after", "timed"),
		},
		run: func(ids []string, report func(cases.Outcome)) error {
			report(seeing(ids[0], "0:2000"))
			offline.Break(cluster.BreakdownError{Cause: cause, NFS: true})
			report(seeing(ids[1], "0:2000"))
			return nil
		},
	}, func(context.Context) error { return nil })
	g := gomega.NewWithT(t)
	g.Expect(verdicts(run)).To(gomega.Equal([]results.Verdict{
		results.Pass, results.Pass, results.Pass, results.Error, results.Error, results.Pass, results.Pass,
	}))
	g.Expect(run.Cases[3:5]).To(gomega.HaveEach(gomega.HaveField("Reason", cause)))
}

func TestAnInterruptKeepsWhatEndedAndRunsNoMore(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	run := execute(ctx, t, tableSuite{
		name:  "a",
		cases: []cases.Info{labelled("a/ended"), labelled("a/cut-off"), labelled("a/waiting"), labelled("a/later", "nfs")},
		run: func(ids []string, report func(cases.Outcome)) error {
			report(seeing(ids[0], "0:2000"))
			interrupt()
			report(cases.Outcome{ID: "a/cut-off", Err: ctx.Err()})
			return ctx.Err()
		},
	}, nil)
	gomega.NewWithT(t).Expect(verdicts(run)).To(gomega.Equal([]results.Verdict{results.Pass, results.NotRun, results.NotRun, results.NotRun}))
}

func TestARungOverItsBudgetIsLeftOutUnlessItWasNamed(t *testing.T) {
	const small, large = "a/always/1000", "a/always/10000"
	ladder := tableSuite{
		name: "a", cases: []cases.Info{labelled(small), labelled(large)},
		run: func(_ []string, report func(cases.Outcome)) error {
			report(seeing(small, "0:2000"))
			report(cases.Outcome{ID: large, Err: cases.OverBudgetError{Flag: "--budget", Err: cluster.UnavailableError("too long")}})
			return nil
		},
	}
	for glob, named := range map[string]bool{"a/*": false, "a/always/1*": false, large: true, "a/*/10000": true} {
		g := gomega.NewWithT(t)
		plan, err := Select([]cases.Suite{ladder}, results.Selection{Focus: []string{small, glob}})
		g.Expect(err).NotTo(gomega.HaveOccurred())
		execution := NewExecution(plan)
		execution.Run(t.Context(), cases.Env{Cluster: offline, Progress: func(string) {}}, nil)
		run := execution.Results()
		g.Expect(run.Complete).To(gomega.Equal(!named), glob)
		if named {
			g.Expect(verdicts(run)).To(gomega.Equal([]results.Verdict{results.Pass, results.NotRun}), glob)
			g.Expect(run.Selection.OverBudget).To(gomega.BeEmpty(), glob)
		} else {
			g.Expect(verdicts(run)).To(gomega.Equal([]results.Verdict{results.Pass}), glob)
			g.Expect(run.Selection.OverBudget).To(gomega.Equal(map[string][]string{"--budget": {large}}), glob)
		}
	}
}

func TestTheNFSServersEndVoidsACaseThatOnlyPrefersIt(t *testing.T) {
	g := gomega.NewWithT(t)
	plan, err := Select([]cases.Suite{tableSuite{
		name: "a", cases: []cases.Info{{ID: "a/csi", AnyDriver: true}},
		run: func(ids []string, report func(cases.Outcome)) error {
			offline.Break(cluster.BreakdownError{Cause: "the NFS server exited", NFS: true})
			report(seeing(ids[0], "0:2000"))
			return nil
		},
	}}, results.Selection{})
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for prefers, want := range map[bool]results.Verdict{true: results.Error, false: results.Pass} {
		execution, served := NewExecution(plan), storage.New(offline, storage.Options{PreferNFS: prefers})
		execution.Run(t.Context(), cases.Env{Cluster: offline, Storage: served, Progress: func(string) {}}, nil)
		g.Expect(verdicts(execution.Results())).To(gomega.Equal([]results.Verdict{want}))
	}
}
