package cluster

import (
	"fmt"
	"slices"
	"strings"
)

// isScript reports whether the command is a fixtures.Script: sh, -c, its text and its name.
func isScript(args []string) bool { return len(args) > 3 && args[0] == "sh" && args[1] == "-c" }

// commandName gives a script's name in place of its text.
func commandName(args []string) string {
	if isScript(args) {
		return args[3] + ".sh"
	}
	return args[0]
}

// A stream that breaks can look like a command that succeeded, and half of a listing like a volume with fewer files.
// So a script's output counts only if it ends with this line.
const endMark = "podproof-end-of-output"

// sealed makes a script print endMark as it exits. Such a script must not `exec`, or trap EXIT itself.
func sealed(args []string) []string {
	args = slices.Clone(args)
	args[2] = "trap 'echo " + endMark + "' EXIT\n" + args[2]
	return args
}

func unsealed(output Output) (Output, error) {
	const quoted = 80
	var whole bool
	if output.Stdout, whole = strings.CutSuffix(output.Stdout, endMark+"\n"); whole {
		return output, nil
	}
	problem := "it printed nothing"
	if output.Stdout != "" {
		problem = fmt.Sprintf("its output is cut short or garbled at %q", output.Stdout[max(0, len(output.Stdout)-quoted):])
	}
	return Output{}, fmt.Errorf("%s (%s)", problem, strings.TrimSpace(fmt.Sprintf("exit code %d %s", output.ExitCode, output.Stderr)))
}
