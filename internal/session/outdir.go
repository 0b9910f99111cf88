package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/podproof/podproof/framework/results"
)

// claimOutDir refuses a folder that holds another run's results.
func claimOutDir(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "logs"), 0o755); err != nil {
		return fmt.Errorf("create the output folder: %w; name another with --out", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, results.FileName), os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s holds the results of another run; name a new folder with --out", dir)
	}
	if err != nil {
		return fmt.Errorf("write to the output folder: %w; name another with --out", err)
	}
	return file.Close()
}

// releaseOutDir lets the user run the corrected command with the same --out.
func releaseOutDir(dir string) error {
	err := os.Remove(filepath.Join(dir, results.FileName))
	// These fail, as they should, for a folder that holds something.
	_ = os.Remove(filepath.Join(dir, "logs"))
	_ = os.Remove(dir)
	return err
}

// rescue writes the results to the temporary folder, which may be on another disk than the output that failed.
func rescue(run *results.Run, failure error) error {
	dir, err := os.MkdirTemp("", "podproof-results-")
	if err != nil {
		return failure
	}
	file := filepath.Join(dir, results.FileName)
	if err := run.Write(file); err != nil {
		return errors.Join(failure, os.Remove(dir))
	}
	return fmt.Errorf("%w; the whole results are in %s", failure, file)
}
