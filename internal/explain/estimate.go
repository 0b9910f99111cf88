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

func (p page) estimates(a *Answer) {
	if len(a.Estimates) > 0 {
		p.line("")
		p.line("One walk of %s, by your measurements. Go by the storage that is like yours:", inert.Count(a.Estimates[0].Files, "file"))
	}
	for _, e := range a.Estimates {
		figure := span(e.Seconds)
		if e.HighSeconds > 0 {
			figure += fmt.Sprintf(" [%s to %s]", span(e.LowSeconds), span(e.HighSeconds))
		}
		basis := "fitted to"
		if e.Files < e.FewestFiles || e.Files > e.MostFiles {
			basis = "extrapolated from"
		}
		p.line("  %s on %s: %s, %s %s of up to %s", e.Series, e.Kubernetes, figure, basis, inert.Count(e.Walks, "walk"), inert.Count(e.MostFiles, "file"))
	}
}

// span gives seconds in the unit that people would use.
func span(seconds float64) string {
	switch {
	case seconds < 0.01:
		return "under 0.01 s"
	case seconds < 10:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds < 120:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.0f min", seconds/60)
	default:
		return fmt.Sprintf("%.1f h", seconds/3600)
	}
}
