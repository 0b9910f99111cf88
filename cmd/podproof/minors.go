package main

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
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/images"
	"github.com/podproof/podproof/internal/lab"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/runs"
	"github.com/podproof/podproof/internal/session"
)

// childVariable holds DIR/<minor> in a process that runs one of several versions.
// Each needs a process of its own, because Ginkgo runs once in a process.
const childVariable = "PODPROOF_INTERNAL_VERSION_DIR"

// minors is --k8s.
type minors []string

func addVersionFlags(flags *pflag.FlagSet, options *session.Options) *minors {
	known, chosen := images.Minors(), &minors{}
	flags.Var(chosen, "k8s", fmt.Sprintf("versions of Kubernetes, from %s to %s; several go into DIR/<minor> (default %[2]s, and %s in the lab)",
		known[0], known[len(known)-1], lab.DefaultMinor))
	flags.StringVar(&options.Binaries, "k8s-binaries", "", "run the Kubernetes whose programs are in this `DIR`, in the lab")
	flags.StringVar(&options.KindConfig, "kind-config", "", "a kind config `FILE`, single-node or multi-node (default what the cases need)")
	return chosen
}

func (m *minors) String() string { return strings.Join(*m, ",") }
func (m *minors) Type() string   { return "MINOR,..." }

func (m *minors) Set(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		var minor string
		if err := oneOf(&minor, images.Minors()...).Set(strings.TrimPrefix(strings.TrimSpace(word), "v")); err != nil {
			return fmt.Errorf("there is no version %q: %w; --image node= or --k8s-binaries takes any other", word, err)
		}
		if !slices.Contains(*m, minor) {
			*m = append(*m, minor)
		}
	}
	return nil
}

// choose sets the version that this process is to run, unless it is to start a child for each of several.
func (m *minors) choose(ctx context.Context, options *session.Options) (_ context.Context, several bool) {
	dir := os.Getenv(childVariable)
	if dir == "" {
		if len(*m) == 1 {
			options.Kubernetes = (*m)[0]
		}
		return ctx, len(*m) > 1
	}
	options.OutDir, options.Kubernetes = dir, filepath.Base(dir)
	// The parent holds the other end, so the child tears down even if the parent is killed.
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel(errInterrupted)
	}()
	return ctx, false
}

// runEach runs the versions in turn, and goes on after one that breaks.
func (m *minors) runEach(command *cobra.Command, options session.Options, output format) error {
	for _, minor := range *m {
		if dir := filepath.Join(options.OutDir, minor); exists(filepath.Join(dir, results.FileName)) {
			return fmt.Errorf("%s holds the results of another run; name a new folder with --out", dir)
		}
	}
	ctx, worst := command.Context(), session.ExitOK
	var written []string
	for i, minor := range *m {
		if ctx.Err() != nil {
			break
		}
		options.Progress(fmt.Sprintf("Kubernetes %s, %d of %d", minor, i+1, len(*m)))
		dir := filepath.Join(options.OutDir, minor)
		code, err := runChild(ctx, dir, command.ErrOrStderr())
		if err != nil {
			options.Progress(fmt.Sprintf("Kubernetes %s: %v", minor, err))
		}
		if code == session.ExitBadInput && i == 0 {
			return exitError{code: code}
		}
		if worst = worse(worst, code); exists(filepath.Join(dir, results.FileName)) {
			written = append(written, dir)
		}
	}
	if ctx.Err() != nil {
		worst = session.ExitInterrupted
	}
	if err := reportAll(command.OutOrStdout(), options.OutDir, written, output); err != nil {
		return exitError{max(worst, session.ExitBroken), err}
	}
	options.Progress("results: " + options.OutDir)
	return exitError{code: worst}
}

// reportAll prints the matrix of the runs in the folders, and writes their joint reports into dir.
func reportAll(w io.Writer, dir string, folders []string, output format) error {
	if len(folders) == 0 {
		return errors.New("no version wrote results")
	}
	all, err := runs.Read(folders...)
	if err != nil {
		return err
	}
	if output == formatJSON {
		err = writeJSON(w, all)
	} else {
		err = report.Matrix(w, all, wantsColour(w))
	}
	return errors.Join(err, report.Save(dir, all...))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// worse ranks exit codes as one run does: an error outranks a failure. A code outside the contract counts as an error.
func worse(a, b int) int {
	if b != session.ExitOK && b != session.ExitFailed {
		b = session.ExitBroken
	}
	return max(a, b)
}

// runChild runs this same command line for the version that dir is named after.
func runChild(ctx context.Context, dir string, stderr io.Writer) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return session.ExitBroken, err
	}
	child := exec.CommandContext(ctx, self, os.Args[1:]...)
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+dir), stderr
	// In a group of its own, the child hears of a Ctrl-C once, from the parent.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := child.StdinPipe()
	if err != nil {
		return session.ExitBroken, err
	}
	child.Cancel = lifeline.Close
	err = child.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	} else if err != nil {
		return session.ExitBroken, cmp.Or(context.Cause(ctx), fmt.Errorf("%w; `podproof cleanup` removes what is left", err))
	}
	return session.ExitOK, nil
}
