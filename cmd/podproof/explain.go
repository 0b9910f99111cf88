package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/report/runs"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/version"
)

const formatSARIF format = "sarif"

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain (KIND/NAME... | -A | -f PATH...)",
		Short: "Find why a pod will not write, start or resolve a name, and what to change",
		Long: `Check workloads for trouble with volumes and DNS, and give each finding one fix and its risk. Of a pod that is slow
to start, say whether fsGroup is the cause. It only reads: a cluster, or files, charts and kustomizations.`,
		Example: `  podproof explain deploy/web -n shop
  podproof explain -f . --fail-on warning
  podproof explain -f ./chart --values prod.yaml --provisioner ebs.csi.aws.com
  podproof explain -A --if-policy nfs.csi.k8s.io=File`,
	}
	f := addExplainFlags(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := f.complete(args); err != nil {
			return err
		}
		estimates, unfitted, err := f.estimates()
		if err != nil {
			return err
		}
		// A large cluster's objects stay until the answer is written, and by default garbage may grow as large as they.
		defer debug.SetGCPercent(debug.SetGCPercent(75))
		// A faulty file in a folder does not keep the others from an answer.
		sets, faulty := f.read(command)
		if sets == nil {
			return faulty
		}
		// The answer adds a third to them.
		debug.SetGCPercent(40)
		answer, err := explain.Explain(sets, f.options)
		if err != nil {
			return errors.Join(faulty, err)
		}
		answer.Estimates, answer.Notes, answer.Incomplete = estimates, append(answer.Notes, unfitted...), answer.Incomplete || faulty != nil
		if err := f.write(command.OutOrStdout(), &answer, faulty); err != nil {
			return broken(err)
		}
		return cmp.Or(faulty, f.verdict(&answer))
	}
	return command
}

func (f *explainFlags) write(out io.Writer, answer *explain.Answer, faulty error) error {
	switch f.output {
	case formatJSON:
		return streamJSON(out, answer)
	case formatSARIF:
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		return report.WriteJSON(out, finding.SARIF(answer.Findings, answer.Notes, faulty, version.String(), here))
	default:
		return answer.Write(out, f.verbose)
	}
}

// streamJSON is report.WriteJSON without holding the text, which runs to 3 KB a pod.
func streamJSON(out io.Writer, answer *explain.Answer) error {
	return json.MarshalEncode(jsontext.NewEncoder(out, jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(false)), answer)
}

// verdict gives the exit code of an answer that was printed.
func (f *explainFlags) verdict(answer *explain.Answer) error {
	// To a script, an empty answer with exit code 0 is an all-clear.
	switch unread := errors.New("no all-clear: not everything was read"); {
	case f.failOn != "" && answer.Fails(f.failOn):
		return exitError{code: runner.ExitFailed}
	case !answer.Incomplete || len(answer.Pods)+len(answer.Findings) > 0:
		return nil
	case len(f.files) > 0:
		return unread
	default:
		return broken(unread)
	}
}

func (f *explainFlags) estimates() (estimates []explain.Estimate, notes []string, err error) {
	if f.results == "" {
		return nil, nil, nil
	}
	measured, err := runs.Read(f.results)
	if err != nil {
		return nil, nil, err
	}
	estimates, notes = explain.Estimates(report.WalkCosts(measured...), f.count)
	if len(estimates) == 0 {
		return nil, nil, fmt.Errorf("%s: %s; `podproof run --suite scale` measures more", f.results, cmp.Or(strings.Join(notes, "; "), "it holds no timed walk"))
	}
	return estimates, notes, nil
}

// read gathers the objects. For a cluster it also settles the namespace of a target, and the flags of printed commands.
func (f *explainFlags) read(command *cobra.Command) ([]*objects.Set, error) {
	if len(f.files) > 0 {
		// kustomize prints a warning for each deprecated key of each base, names no file, and has no option to be quiet.
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		os.Stderr = nil
		f.chart.Kubernetes = f.options.Kubelet
		return objects.FromFiles(command.Context(), f.files, command.InOrStdin(), objects.FileOptions{Namespace: f.options.Namespace, Chart: f.chart})
	}
	kubeconfig, err := objects.LoadKubeconfig(f.kubeconfig, f.context)
	if err != nil {
		return nil, err
	}
	if f.options.ClusterFlags = kubeconfig.Flags; len(f.options.Targets) > 0 {
		f.options.Namespace = cmp.Or(f.options.Namespace, kubeconfig.Namespace)
	}
	set, err := objects.FromCluster(command.Context(), kubeconfig.Config, f.options.Namespace, f.options.Targets)
	if _, absent := errors.AsType[objects.NotFoundError](err); absent {
		return nil, err
	} else if err != nil {
		return nil, broken(err)
	}
	return []*objects.Set{set}, nil
}
