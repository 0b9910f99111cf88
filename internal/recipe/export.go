package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The scripts of an exported case.
const (
	RunScript     = "run.sh"
	CleanupScript = "cleanup.sh"
)

// preamble lets the scripts run from any folder, and with a kubectl that is reached through another command.
const preamble = `cd "$(dirname "$0")" || exit
kubectl() { command ${KUBECTL:-kubectl} "$@"; }
`

// Commands gives the steps as shell, each under its purpose.
func (r *Recipe) Commands() string {
	steps := make([]string, len(r.Steps))
	for i, step := range r.Steps {
		steps[i] = comment(step.Purpose) + strings.Join(step.Commands, "\n") + "\n"
	}
	return strings.Join(steps, "\n")
}

func comment(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(strings.TrimRight("# "+line, " \n") + "\n")
	}
	return lines.String()
}

// Scripts returns the two scripts. about heads the first.
func (r *Recipe) Scripts(about string) []File {
	usage := "It acts on kubectl's current cluster. Set KUBECTL to use another command, such as 'kubectl --context x'.\n"
	return []File{
		{RunScript, "#!/bin/sh\n" + comment(about+"\n"+usage+CleanupScript+" removes what it creates.") + "set -eu\n" + preamble + "\n" + r.Commands()},
		{CleanupScript, "#!/bin/sh\n" + comment("Removes what "+RunScript+" created, however far it got.") + preamble + "\n" + strings.Join(r.Cleanup, "\n") + "\n"},
	}
}

// Export writes the files into a folder that is new or empty, so that it overwrites nothing and leaves no stale manifest.
func Export(dir string, files []File) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new folder with --export", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new folder with --export", err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; name another folder with --export", err)
	}
	for _, file := range files {
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(file.Content, "#!") {
			mode = 0o755
		}
		if err := os.WriteFile(filepath.Join(dir, file.Name), []byte(file.Content), mode); err != nil {
			return fmt.Errorf("export: %w", err)
		}
	}
	return nil
}
