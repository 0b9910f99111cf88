// Package fakecommand gives tests a PATH that holds only the programs that they describe.
package fakecommand

import (
	"os"
	"path/filepath"
	"testing"
)

// OnPath replaces PATH with a folder of shell scripts, by name, and returns the folder.
// The scripts can reach no real program but by its absolute path.
func OnPath(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	return dir
}
