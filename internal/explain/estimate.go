package explain

import (
	"fmt"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/results"
)

// Estimate is the time of one walk on one kind of storage that the user has measured.
type Estimate struct {
	// Series names the storage, with marks such as "emulated".
	Series     string  `json:"series"`
	Kubernetes string  `json:"kubernetes,omitempty"`
	Files      int     `json:"files"`
	Seconds    float64 `json:"seconds"`
	// LowSeconds and HighSeconds bound the fit at 95%, where there are three walks or more.
	LowSeconds  float64 `json:"lowSeconds,omitempty"`
	HighSeconds float64 `json:"highSeconds,omitempty"`
	// Walks were measured, of FewestFiles to MostFiles.
	Walks       int `json:"walks"`
	FewestFiles int `json:"fewestFiles"`
	MostFiles   int `json:"mostFiles"`
}

// fewestRungs is how many sizes it takes to see whether the time grows in step with the files.
const fewestRungs = 3

// Estimates scales each measured series to a number of files. Which series is like a given volume, only the user knows.
// The notes name the series that are too short to extrapolate from.
func Estimates(costs []results.WalkCost, files int) (estimates []Estimate, notes []string) {
	for _, cost := range costs {
		if cost.Rungs < fewestRungs && (files < cost.FewestFiles || files > cost.MostFiles) {
			notes = append(notes, fmt.Sprintf("no estimate from %s on %s: it has %s, and extrapolating takes %d",
				cost.Series, cost.Kubernetes, inert.Count(cost.Rungs, "rung"), fewestRungs))
			continue
		}
		estimates = append(estimates, Estimate{
			Series: cost.Series, Kubernetes: cost.Kubernetes, Files: files, Seconds: cost.SecondsPerFile * float64(files),
			LowSeconds: cost.Low * float64(files), HighSeconds: cost.High * float64(files),
			Walks: cost.Walks, FewestFiles: cost.FewestFiles, MostFiles: cost.MostFiles,
		})
	}
	return estimates, notes
}
