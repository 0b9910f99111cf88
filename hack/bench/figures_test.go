package main

import (
	"testing"
	"time"

	"github.com/podproof/podproof/framework/results"
)

func TestSummary(t *testing.T) {
	run := &results.Run{
		Cases: []results.Case{
			{ID: "batched/a", Verdict: results.Pass}, {ID: "batched/b", Verdict: results.Pass},
			{ID: "batched/c", Verdict: results.NotApplicable}, {ID: "baseline/a", Verdict: results.Pass},
		},
		Stages:  []results.Stage{{Name: "set-up", Seconds: 30}, {Name: "batched", Seconds: 2}, {Name: "baseline", Seconds: 12}},
		Timings: []results.Timing{{WallSeconds: 10, WalkSeconds: []float64{2}}, {WallSeconds: 50, WalkSeconds: []float64{18}}},
	}
	const want = "speedup: 12.0 (batched: 2 cases in 2.0 s; one pod a step, in series: 1 cases in 12.0 s)\n" +
		"ladder-overhead: 1.20 (ladder: 60.0 s; floor: 50.0 s, of which walks 20.0 s and file creation 30.0 s)\n"
	if got := summary(run, 30*time.Second); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
