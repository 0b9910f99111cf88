// Selftest shows that the fsGroup suite can fail. On one kind cluster it runs the clean lab driver,
// and then gives the driver one deliberate fault at a time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report/runs"
)

// keptCluster finds the cluster's name where a run says how to remove it.
var keptCluster = regexp.MustCompile(`podproof cleanup ([a-z0-9-]+)`)

func main() {
	var s selftest
	flag.StringVar(&s.program, "podproof", filepath.Join("bin", "podproof"), "the `program` to test")
	flag.StringVar(&s.out, "out", filepath.Join("results", "runs", "selftest-"+time.Now().Format("20060102-150405")), "a new `folder` for each run's results and log")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	caught, err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "selftest:", err)
	}
	fmt.Printf("mutants: %d/%d\n", caught, len(mutants))
	if err != nil || caught != len(mutants) {
		os.Exit(1)
	}
}

type selftest struct {
	program, out string
}

func (s selftest) run(ctx context.Context) (caught int, err error) {
	// An earlier self-test's results must not pass for this one's, so the folder has to be new.
	if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Clean(s.out)), 0o755), os.Mkdir(s.out, 0o755)); err != nil {
		return 0, err
	}
	fmt.Printf("creating a cluster and running the clean driver; progress is in %s\n", s.log("clean"))
	run, _, err := s.runCases(ctx, "clean", "--keep", "--suite", "fsgroup", "--label-filter", "csi && !nfs && !disruptive && !multi-node")
	said, logErr := os.ReadFile(s.log("clean"))
	kept := keptCluster.FindSubmatch(said)
	if kept == nil {
		return 0, errors.Join(err, logErr, fmt.Errorf("the first run kept no cluster; see %s", s.log("clean")))
	}
	cluster := string(kept[1])
	defer func() { err = errors.Join(err, s.remove(context.WithoutCancel(ctx), cluster)) }()
	if err != nil {
		return 0, err
	}
	if err := clean(run); err != nil {
		return 0, fmt.Errorf("with the clean driver, %w", err)
	}
	fmt.Printf("clean   none of %d cases goes wrong\n", len(run.Cases))

	for _, m := range mutants {
		reason, err := s.try(ctx, cluster, m)
		switch {
		case ctx.Err() != nil:
			return caught, context.Cause(ctx)
		case err != nil:
			fmt.Printf("MISSED  %s, by %s\n        %v\n", m.fault, m.caseID, err)
		default:
			caught++
			fmt.Printf("caught  %s, by %s\n        %s\n", m.fault, m.caseID, reason)
		}
	}
	return caught, nil
}

func (s selftest) try(ctx context.Context, cluster string, m mutant) (string, error) {
	run, exitCode, err := s.runCases(ctx, m.fault, "--reuse", cluster, "--lab-fault", m.fault, "--focus", m.caseID)
	if err != nil {
		return "", err
	}
	return m.caught(run, exitCode)
}

func (s selftest) remove(ctx context.Context, cluster string) error {
	exitCode, err := s.podproof(ctx, "cleanup", "cleanup", cluster)
	if err == nil && exitCode != 0 {
		return fmt.Errorf("cluster %s was not removed; see %s", cluster, s.log("cleanup"))
	}
	return err
}

func (s selftest) runCases(ctx context.Context, name string, args ...string) (*results.Run, int, error) {
	out := filepath.Join(s.out, name)
	exitCode, err := s.podproof(ctx, name, append([]string{"run", "--csi-driver", "lab", "--out", out}, args...)...)
	if err != nil {
		return nil, 0, err
	}
	written, err := runs.Read(filepath.Join(out, results.FileName))
	if err != nil {
		return nil, 0, fmt.Errorf("podproof exited with %d and left no results; see %s: %w", exitCode, s.log(name), err)
	}
	return written[0], exitCode, nil
}

func (s selftest) log(name string) string { return filepath.Join(s.out, name+".log") }

// podproof runs the program with its output in a new log, and returns its exit code.
func (s selftest) podproof(ctx context.Context, name string, args ...string) (int, error) {
	log, err := os.Create(s.log(name))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	command := exec.CommandContext(ctx, s.program, args...)
	command.Stdout, command.Stderr = log, log
	// In a group of its own it gets exactly one interrupt, and all the time that its teardown takes.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	err = command.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode(), nil
	}
	return 0, err
}
