// Command bench measures the suite's own speed, on one cluster in one run. docs/verified.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/fsgroup"
	"github.com/podproof/podproof/suites/scale"
)

const batched, baseline = "batched", "baseline"

func main() {
	every := flag.Int("every", 1, "run only every `N`th case in the baseline, which is slow")
	flag.Parse()
	if err := bench(*every); err != nil {
		log.Fatal("bench: ", err)
	}
}

func bench(every int) error {
	if every < 1 {
		return errors.New("-every must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	options, err := runner.DefaultOptions()
	if err != nil {
		return err
	}
	ladder := scale.DefaultOptions()
	ladder.Backends, ladder.Modes = []string{"local"}, []string{"always"}
	files := ladder.Files[len(ladder.Files)-1]
	options.CSIDriver = testbed.CSIDriverLab
	plan, err := suites.Select([]cases.Suite{
		renamed{fsgroup.New(), batched, 1}, renamed{fsgroup.Unbatched(), baseline, every}, scale.New(ladder),
	}, results.Selection{LabelFilter: "!nfs && !disruptive && !multi-node && !slow"})
	if err != nil {
		return err
	}

	// The files stay until the end: creating files is slower just after many were deleted.
	scratch := filepath.Join(options.CacheDir, "bench-files")
	defer func() { _ = os.RemoveAll(scratch) }()
	log.Printf("creating %d files with one thread", files)
	creation, err := createFiles(ctx, scratch, files)
	if err != nil {
		return err
	}

	options.Strict, options.Files, options.Progress = true, files, func(message string) { log.Print(message) }
	options.OutDir = filepath.Join("results", "runs", "bench-"+time.Now().Format("20060102-150405"))
	run, err := runner.Run(ctx, options, plan, func(*suites.Execution) {})
	if runner.ExitCode(run, err) != runner.ExitOK {
		return errors.Join(fmt.Errorf("not every case passed, so the times mean nothing; see %s", options.OutDir), err)
	}
	_, err = fmt.Print(summary(run, creation))
	return err
}
