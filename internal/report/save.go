package report

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"

	"github.com/podproof/podproof/framework/results"
)

// The reports that a run leaves beside its results.
const (
	JUnitFile = "junit.xml"
	HTMLFile  = "report.html"
)

// Save replaces the reports in a run's folder, each in one step.
func Save(dir string, all ...*results.Run) error {
	for name, render := range map[string]func(io.Writer, ...*results.Run) error{JUnitFile: JUnit, HTMLFile: HTML} {
		var text bytes.Buffer
		if err := render(&text, all...); err != nil {
			return fmt.Errorf("render %s: %w", name, err)
		}
		if err := atomicwriter.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o644); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
	}
	return nil
}
