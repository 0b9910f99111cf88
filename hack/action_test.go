package hack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/onsi/gomega"
)

// standIn prints its arguments, one to a bracket. As `run` it makes the output folder, and fails as a changed run does.
const standIn = `#!/bin/sh
printf '[%s]' "$@"
[ "$1" = run ] || exit 0
for last; do :; done
mkdir "$last"
case "$*" in *--baseline*) echo "the diff" >"$last/baseline.md" ;; esac
exit 1
`

func TestTheActionPassesInputsAsWordsAndKeepsTheExitCode(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the action runs on Linux")
	}
	g, dir := gomega.NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(dir, "bin"), 0o755)).To(gomega.Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "bin", "podproof"), []byte(standIn), 0o755)).To(gomega.Succeed())
	step := func(inputs ...string) (code int, stdout, summary, results string) {
		files := t.TempDir()
		command := exec.CommandContext(t.Context(), "bash", "../.github/action/run.sh")
		command.Env = append(os.Environ(), "GITHUB_ACTION_PATH="+dir, "RUNNER_TEMP="+files, "GITHUB_OUTPUT="+files+"/output",
			"GITHUB_STEP_SUMMARY="+files+"/summary", "K8S=", "ARGS=", "BASELINE=", "TIMING_THRESHOLD=")
		command.Env = append(command.Env, inputs...)
		out, _ := command.Output()
		written, _ := os.ReadFile(files + "/summary")
		output, _ := os.ReadFile(files + "/output")
		return command.ProcessState.ExitCode(), string(out), string(written), strings.TrimSpace(strings.TrimPrefix(string(output), "results="))
	}

	code, stdout, summary, results := step()
	g.Expect(code).To(gomega.Equal(1))
	g.Expect(stdout).To(gomega.Equal("[run][--out][" + results + "]"))
	g.Expect(summary).To(gomega.Equal("[report][" + results + "][--format][markdown]"))

	_, stdout, summary, results = step("K8S=1.30", "BASELINE=my runs", "TIMING_THRESHOLD=2", "ARGS=--label-filter 'a && !b'\n--focus * $HOME")
	g.Expect(stdout).To(gomega.Equal("[run][--k8s][1.30][--baseline][my runs][--timing-threshold][2][--label-filter][a && !b][--focus][*][$HOME][--out][" + results + "]"))
	g.Expect(summary).To(gomega.HavePrefix("the diff\n\n[report]"))

	code, stdout, _, _ = step("ARGS=--focus 'unclosed")
	g.Expect(code).NotTo(gomega.BeZero())
	g.Expect(stdout).To(gomega.BeEmpty())
}
