// Command podproof shows what Kubernetes pods really get: volume ownership, its cost, and name resolution.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/version"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

func main() {
	// The client library logs every watch and stream that a teardown cuts off.
	klog.SetLogger(logr.Discard())
	// Helm's library logs each symlink that it follows, and quotes the text of charts unguarded.
	log.SetOutput(io.Discard)
	os.Exit(execute(context.Background(), suites.All, os.Args[1:], os.Stdout, os.Stderr))
}

// exitError carries an exit code. Any other error that a command returns is a fault in its input.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// broken marks an error that is not the user's.
func broken(err error) error {
	if err == nil || cluster.IsBadInput(err) {
		return err
	}
	return exitError{runner.ExitBroken, err}
}

// catalogue gives the suites that the command offers.
type catalogue func(scale.Options) []cases.Suite

func rootCommand(all catalogue) *cobra.Command {
	root := &cobra.Command{
		Use:   "podproof",
		Short: "Show what Kubernetes pods really get: volume ownership, its cost, and name resolution",
		Example: `  podproof run --label-filter claims
  podproof explain deploy/web -n shop
  source <(podproof completion bash)`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		Version:           version.String(),
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.SetVersionTemplate("podproof {{.Version}}\n")
	root.AddCommand(withSignals(runCommand(all)), listCommand(all), showCommand(all), explainCommand(), reportCommand(), diffCommand(),
		doctorCommand(), imagesCommand(), cleanupCommand(), versionCommand())
	addCompletions(root, all)
	return root
}

func execute(ctx context.Context, all catalogue, args []string, stdout, stderr io.Writer) int {
	root := rootCommand(all)
	root.SetArgs(args)
	// Whatever a command prints passes through these, so that no text from a cluster or a file can act.
	out, errs := &inert.Writer{To: stdout, Colour: isColourTerminal(stdout)}, &inert.Writer{To: stderr}
	root.SetOut(out)
	root.SetErr(errs)
	err := root.ExecuteContext(ctx)
	err = cmp.Or(err, broken(out.Flush()))
	code := runner.ExitBadInput
	if err == nil {
		code = runner.ExitOK
	} else if exit, ok := errors.AsType[exitError](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil {
		_, _ = fmt.Fprintln(errs, "podproof:", err)
	}
	_ = errs.Flush() // There is nowhere left to say so.
	return code
}
