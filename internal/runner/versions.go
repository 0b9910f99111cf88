package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/report/runs"
	"github.com/podproof/podproof/suites"
)

// childVariable holds DIR/<minor> in a process that runs one of several versions.
// Each needs a process of its own, because Ginkgo runs once in a process.
const childVariable = "PODPROOF_INTERNAL_VERSION_DIR"

// RunVersions runs the plan on each of the versions, has the results shown, and returns the exit code.
// For several versions it runs this process's command line again for each, with stderr for its progress.
func RunVersions(ctx context.Context, options Options, plan *suites.Plan, stderr io.Writer, show func([]*results.Run) error) (int, error) {
	if dir := os.Getenv(childVariable); dir != "" {
		options.OutDir, options.Versions = dir, nil
		ctx, show = untilParentEnds(ctx), func([]*results.Run) error { return nil }
	}
	if len(options.Versions) > 1 {
		return runChildren(ctx, options, stderr, show)
	}
	run, err := RunWithGinkgo(ctx, options, plan)
	if run != nil {
		err = errors.Join(err, show([]*results.Run{run}))
		options.Progress("results: " + filepath.Join(options.OutDir, results.FileName))
	} else if ctx.Err() != nil {
		return ExitInterrupted, nil
	}
	return ExitCode(run, err), err
}

// untilParentEnds watches standard input. The parent holds the other end, so a child tears down even if its parent is killed.
func untilParentEnds(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel(errors.New("interrupted"))
	}()
	return ctx
}

// runChildren runs the versions in turn, goes on after one that breaks, and writes their joint reports.
func runChildren(ctx context.Context, options Options, stderr io.Writer, show func([]*results.Run) error) (int, error) {
	if err := checkOutDirs(options.OutDir, options.Versions); err != nil {
		return ExitBadInput, err
	}
	var all []*results.Run
	for i, minor := range options.Versions {
		dir, code := filepath.Join(options.OutDir, minor), ExitInterrupted
		if ctx.Err() == nil {
			options.Progress(fmt.Sprintf("Kubernetes %s, %d of %d", minor, i+1, len(options.Versions)))
			var err error
			if code, err = runChild(ctx, dir, stderr); err != nil {
				options.Progress(fmt.Sprintf("Kubernetes %s: %v", minor, err))
			}
		}
		written, err := runs.Read(dir)
		if err != nil && code == ExitBadInput && i == 0 {
			return code, nil
		}
		all = append(all, childsRun(minor, written, code, ctx.Err() != nil))
	}
	if checked := slices.DeleteFunc(slices.Clone(all), func(run *results.Run) bool { return run.Baseline == nil }); options.Baseline != nil && len(checked) > 0 {
		options.Baseline.compare(checked...)
	}
	err := errors.Join(os.MkdirAll(options.OutDir, 0o755), report.Save(options.OutDir, all...), show(all))
	options.Progress("results: " + options.OutDir)
	code := ExitOK
	for _, run := range all {
		code = max(code, ExitCode(run, err))
	}
	return code, err
}

// childsRun is a version's run for the joint reports. It is green only if the version's process ended so too.
func childsRun(minor string, written []*results.Run, code int, interrupted bool) *results.Run {
	run := &results.Run{Environment: results.Environment{Kubernetes: "v" + minor}}
	if len(written) > 0 {
		run = written[0]
	}
	run.Interrupted = run.Interrupted || interrupted
	run.Unfinished = run.Unfinished || code != ExitOK && results.Judge(run).Status == results.Passed
	return run
}

// runChild runs this same command line for the version that dir is named after.
func runChild(ctx context.Context, dir string, stderr io.Writer) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return ExitBroken, err
	}
	child := exec.CommandContext(ctx, self, os.Args[1:]...)
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+dir), stderr
	// In a group of its own, the child hears of a Ctrl-C once, from the parent.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := child.StdinPipe()
	if err != nil {
		return ExitBroken, err
	}
	child.Cancel = lifeline.Close
	err = child.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	} else if err != nil {
		return ExitBroken, cmp.Or(context.Cause(ctx), fmt.Errorf("%w; `podproof cleanup` removes what is left", err))
	}
	return ExitOK, nil
}
