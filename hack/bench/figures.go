package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/results"
)

func summary(run *results.Run, creation time.Duration) string {
	fastCases, fast := stageOf(run, batched)
	slowCases, slow := stageOf(run, baseline)
	var wall, walks float64
	for _, timing := range run.Timings {
		wall += timing.WallSeconds
		for _, walk := range timing.WalkSeconds {
			walks += walk
		}
	}
	floor := walks + creation.Seconds()
	return fmt.Sprintf("speedup: %.1f (batched: %d cases in %.1f s; one pod a step, in series: %d cases in %.1f s)\n",
		(float64(fastCases)/fast)/(float64(slowCases)/slow), fastCases, fast, slowCases, slow) +
		fmt.Sprintf("ladder-overhead: %.2f (ladder: %.1f s; floor: %.1f s, of which walks %.1f s and file creation %.1f s)\n",
			wall/floor, wall, floor, walks, creation.Seconds())
}

func stageOf(run *results.Run, suite string) (count int, seconds float64) {
	for _, record := range run.Cases {
		if strings.HasPrefix(record.ID, suite+"/") && record.Verdict == results.Pass {
			count++
		}
	}
	for _, stage := range run.Stages {
		if stage.Name == suite {
			seconds += stage.Seconds
		}
	}
	return count, seconds
}
