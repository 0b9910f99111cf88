package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podproof/podproof/framework/results"
	filters "github.com/podproof/podproof/framework/selection"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

// addCaseFlags adds the flags that decide which cases there are.
func addCaseFlags(command *cobra.Command, all catalogue) *runner.Request {
	request := &runner.Request{Builtin: all, Ladder: scale.DefaultOptions(), Note: func(note string) { command.PrintErrln(note) }}
	command.Flags().StringArrayVar(&request.CaseFiles, "cases", nil, "take the fsGroup and DNS cases in this YAML or JSON `FILE`, or in a folder of them, instead of the built-in ones; repeatable, - is standard input")
	return request
}

// addSelectionFlags adds all the flags that decide which cases a run has.
func addSelectionFlags(command *cobra.Command, all catalogue) *runner.Request {
	request, flags := addCaseFlags(command, all), command.Flags()
	addFilterFlags(flags, &request.Selection)
	flags.StringVar(&request.Subject.Class, "storage-class", "", "test the driver of the class with this `NAME`")
	flags.StringVar(&request.DriverFile, "driver", "", "a `FILE` with what cannot be discovered of that driver; an external e2e test-driver file will do")
	addScaleFlags(flags, &request.Ladder)
	return request
}

func addFilterFlags(flags *pflag.FlagSet, selection *results.Selection) {
	flags.StringSliceVar(&selection.Suites, "suite", nil, "only these suites: fsgroup, dns, scale, or platform, which runs only if named")
	flags.StringSliceVar(&selection.Focus, "focus", nil, "only cases whose id matches this `ID_GLOB`, in which * crosses slashes; repeatable")
	flags.Func("label-filter", "only cases whose labels pass this Ginkgo `expression`, such as 'claims && !nfs'; if repeated, they must pass each", func(filter string) error {
		// Each is parsed alone, so that one cannot close another's bracket.
		if _, err := filters.Matcher(results.Selection{LabelFilter: filter}); err != nil || strings.TrimSpace(filter) == "" {
			return err
		}
		if selection.LabelFilter != "" {
			filter = fmt.Sprintf("(%s) && (%s)", selection.LabelFilter, filter)
		}
		selection.LabelFilter = filter
		return nil
	})
}

func planOf(command *cobra.Command, request *runner.Request, options *runner.Options) (*suites.Plan, error) {
	flags := command.Flags()
	if err := refuseIdleFlags(flags, options.Existing != nil, request.NamesDriver()); err != nil {
		return nil, err
	}
	if flags.Changed("max-volumes") && request.Subject.MaxVolumes < 1 || flags.Changed("volumes-per-pod") && request.Subject.VolumesPerPod < 1 {
		return nil, errors.New("--max-volumes and --volumes-per-pod must be at least 1")
	}
	request.Ladder.FilesAsked, request.BudgetAsked = flags.Changed("files"), flags.Changed("ladder-budget")
	return request.Plan(command.Context(), options)
}

// refuseIdleFlags refuses a flag that would have no effect on the cluster and the driver that are named.
func refuseIdleFlags(flags *pflag.FlagSet, existing, driver bool) error {
	const ownDrivers = "podproof's own drivers on its own cluster; --storage-class names the class to test"
	for _, group := range []struct {
		idle          bool
		names, useFor string
	}{
		{!existing, "namespace node-selector toleration pull-secret privileged", "a cluster of your own; name one with --kubeconfig, --context or --in-cluster"},
		{existing, "k8s k8s-binaries kind-config keep reuse install load-image", "a kind cluster that podproof creates, and a cluster of your own is named"},
		{!flags.Changed("install"), "values set release release-namespace", "a Helm chart; name one with --install"},
		{!driver, "max-volumes volumes-per-pod keep-failed load-image", "a driver under test; name one with --storage-class, --driver or --install"},
		{existing && !driver, "cases", "podproof's own cluster, or a driver under test; --storage-class names one"},
		{existing || driver, "ladder-class csi-driver", ownDrivers},
		{driver, "ladder-backends lab-fault", ownDrivers},
	} {
		names := strings.Fields(group.names)
		if given := slices.IndexFunc(names, flags.Changed); group.idle && given >= 0 {
			return fmt.Errorf("--%s is for %s", names[given], group.useFor)
		}
	}
	return nil
}
