package results

// Timing holds the raw samples of one cell of the scaling experiment.
type Timing struct {
	Backend string `json:"backend"`
	Files   int    `json:"files"`
	// ChangePolicy is Always, OnRootMismatch (root matching) or none (no fsGroup).
	ChangePolicy    string    `json:"changePolicy"`
	Emulated        bool      `json:"emulated"`
	Driver          string    `json:"driver"`
	WalkSeconds     []float64 `json:"walkSeconds"`
	PodStartSeconds []float64 `json:"podStartSeconds"`
}
