package test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

func TestSteadyNative(t *testing.T) {
	repeat(t, 20, 5, "--suite", "fsgroup,dns", "--label-filter", "!nfs && !disruptive")
}

func TestSteadyNFS(t *testing.T) { repeat(t, 3, 3, "--suite", "fsgroup", "--label-filter", "nfs") }

// repeat runs the cases on one cluster, with every core kept busy in some of the runs, and holds each run against the first.
func repeat(t *testing.T, times, loadEvery int, selection ...string) {
	first := newUser(t).keep(selection...)
	want := verdicts(first.results())
	t.Logf("run 1: %d of %d cases pass", first.results().Count(results.Pass), len(want))
	for n := 2; n <= times; n++ {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			if n%loadEvery == 0 {
				t.Log("with every core loaded")
				load(t.Context())
			}
			u := first.in(t)
			next := u.run(slices.Concat([]string{"run", "--reuse", first.cluster()}, selection)...)
			next.exits(0)
			u.Expect(verdicts(next.results())).To(Equal(want))
			u.run("diff", first.out, next.out).exits(0)
		})
	}
}

func verdicts(run *results.Run) map[string]results.Verdict {
	byID := map[string]results.Verdict{}
	for _, c := range run.Cases {
		byID[c.ID] = c.Verdict
	}
	return byID
}

func load(ctx context.Context) {
	for range runtime.NumCPU() {
		go func() {
			for ctx.Err() == nil { //nolint:revive // Spinning is the point.
			}
		}()
	}
}
