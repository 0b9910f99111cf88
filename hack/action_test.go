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
// As `explain` it fails if it is asked to, and refuses the file "bad".
const standIn = `#!/bin/sh
printf '[%s]' "$@"
case "$*" in *"-f bad"*) exit 2 ;; *--fail-on*) exit 1 ;; esac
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
	var sarif string
	step := func(inputs ...string) (code int, stdout, summary, results string) {
		files := t.TempDir()
		command := exec.CommandContext(t.Context(), "bash", "../.github/action/run.sh")
		command.Env = append(os.Environ(), "GITHUB_ACTION_PATH="+dir, "RUNNER_TEMP="+files, "GITHUB_OUTPUT="+files+"/output",
			"GITHUB_STEP_SUMMARY="+files+"/summary", "MODE=run", "FILES=.", "FAIL_ON=error", "K8S=", "ARGS=", "BASELINE=", "TIMING_THRESHOLD=")
		command.Env = append(command.Env, inputs...)
		out, _ := command.Output()
		written, _ := os.ReadFile(files + "/summary")
		output, _ := os.ReadFile(files + "/output")
		results, sarif, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(output), "results=")), "\nsarif=")
		return command.ProcessState.ExitCode(), string(out), string(written), results
	}

	code, stdout, summary, results := step()
	g.Expect(code).To(gomega.Equal(1))
	g.Expect(stdout).To(gomega.Equal("[run][--out][" + results + "]"))
	g.Expect(summary).To(gomega.Equal("[report][" + results + "][--format][markdown]"))

	_, stdout, summary, results = step("K8S=1.30", "BASELINE=my runs", "TIMING_THRESHOLD=2", "ARGS=--label-filter 'a && !b'\n--focus * $HOME")
	g.Expect(stdout).To(gomega.Equal("[run][--k8s][1.30][--baseline][my runs][--timing-threshold][2][--label-filter][a && !b][--focus][*][$HOME][--out][" + results + "]"))
	g.Expect(summary).To(gomega.HavePrefix("the diff\n\n[report]"))

	code, stdout, summary, _ = step("MODE=explain", "FILES=my chart\n\n*\n", "ARGS=--set a=b")
	g.Expect(code).To(gomega.Equal(1))
	g.Expect(stdout).To(gomega.Equal("[explain][--set][a=b][-f][my chart][-f][*][--fail-on][error]"))
	g.Expect(summary).To(gomega.Equal("    " + stdout))
	g.Expect(os.ReadFile(sarif)).To(gomega.BeEquivalentTo("[explain][--set][a=b][-f][my chart][-f][*][-o][sarif]"))
	code, _, _, _ = step("MODE=explain", "FAIL_ON=")
	g.Expect(code).To(gomega.BeZero())
	code, _, _, _ = step("MODE=explain", "FILES=bad")
	g.Expect(code).To(gomega.Equal(2))
	g.Expect(sarif).To(gomega.BeEmpty())

	for _, input := range []string{"ARGS=--focus 'unclosed", "MODE=check"} {
		code, stdout, _, _ = step(input)
		g.Expect(code).NotTo(gomega.BeZero())
		g.Expect(stdout).To(gomega.BeEmpty())
	}
}
