package results

import (
	"encoding/json"
	"fmt"

	"github.com/moby/sys/atomicwriter"
)

// FileName is the name of the results file in a run's output folder.
const FileName = "results.json"

// Write replaces the file in one step, so that a reader never sees half of it.
func (r *Run) Write(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the results: %w", err)
	}
	if err := atomicwriter.WriteFile(path, append(text, '\n'), 0o644); err != nil {
		return fmt.Errorf("write the results: %w", err)
	}
	return nil
}
