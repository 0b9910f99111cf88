package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/suites"
)

func runCommand(all catalogue) *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the cases on a new kind cluster, or on the cluster that a flag names, and report",
		Example: `  podproof run
  podproof run --label-filter claims
  podproof run --focus 'fsgroup/volume/*' --keep
  podproof run --k8s 1.31,1.32 --out matrix
  podproof run --suite scale --files 1000,10000
  podproof run --kubeconfig FILE --storage-class NAME`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.SortFlags = false
	var options runner.Options
	request := addSelectionFlags(command, all)
	addVersionFlags(flags, &options)
	addImageFlags(flags, &options.Options)
	addEmulationFlag(flags, &options.Emulation)
	options.CSIDriver = testbed.CSIDriverAuto
	flags.Var(oneOf(&options.CSIDriver, testbed.CSIDriverAuto, testbed.CSIDriverNFS, testbed.CSIDriverLab), "csi-driver",
		"what serves the CSI cases that either driver can; auto is csi-driver-nfs where the nodes' own kernel mounts NFS")
	flags.StringVar(&options.OutDir, "out", "", "`DIR` for results.json, junit.xml and logs (default a new folder in results/runs)")
	output := addFormatFlag(flags)
	flags.BoolVar(&options.Strict, "strict", false, "exit 3 unless every selected case ran")
	baseline := flags.String("baseline", "", "exit 1 if an observation differs from this results `FILE` or folder")
	threshold := addThresholdFlag(flags)
	flags.BoolVar(&options.Keep, "keep", false, "leave the cluster standing")
	flags.StringVar(&options.Reuse, "reuse", "", "run on the kept cluster of this `NAME`, and keep it")
	flags.StringVar(&options.Fault, "lab-fault", "", "give the lab driver this deliberate `FAULT`, to see the cases catch it")
	flags.IntVar(&request.Subject.MaxVolumes, "max-volumes", 0, "the most volumes of that driver that exist at once (default 8)")
	flags.IntVar(&request.Subject.VolumesPerPod, "volumes-per-pod", 0, "the most that one pod mounts (default 4)")
	flags.BoolVar(&request.Subject.KeepFailed, "keep-failed", false, "leave the pod and the claim of each case that goes wrong, up to half of --max-volumes")
	flags.StringArrayVar(&request.Manifests, "install", nil, "install that driver on the kind cluster from this `PATH`: manifests, a folder, a kustomization or a Helm chart; repeatable")
	addChartFlags(flags, &request.Chart)
	flags.StringVar(&request.Chart.Namespace, "release-namespace", "", "the `NAMESPACE` of that release, which is created (default \"default\")")
	flags.StringArrayVar(&request.Archives, "load-image", nil, "load this `ARCHIVE` of its images into the nodes; repeatable")
	named := addClusterFlags(command)
	named.addPodFlags(command)
	dryRun := flags.Bool("dry-run", false, "print the plan, and create nothing")
	for _, shaping := range []string{"k8s", "k8s-binaries", "kind-config"} {
		command.MarkFlagsMutuallyExclusive("reuse", shaping)
	}
	command.SetUsageFunc(printRunUsage)

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		options.Console = runner.NewConsole(command.ErrOrStderr())
		options.Progress = options.Console.Say
		if options.Baseline, err = runner.ReadBaseline(*baseline, *threshold); err != nil {
			return err
		}
		if options.Existing, err = named.options(); err != nil {
			return err
		}
		if err := options.Complete(); err != nil {
			return broken(err)
		}
		plan, err := planOf(command, request, &options)
		if err != nil {
			return err
		}
		if *dryRun {
			return printOutline(command, options, plan, *output)
		}
		code, err := runner.RunVersions(command.Context(), options, plan, unguarded(command.ErrOrStderr()), func(all []*results.Run) error {
			return printRuns(command, options, all, *output)
		})
		return exitError{code, err}
	}
	return command
}

func printRuns(command *cobra.Command, options runner.Options, all []*results.Run, output format) (err error) {
	out, aside := command.OutOrStdout(), command.ErrOrStderr()
	switch {
	case output != formatJSON:
		err, aside = report.Matrix(out, all, inert.Coloured(out)), out
	case len(all) == 1:
		err = report.WriteJSON(out, all[0])
	default:
		// A version that wrote no results has none to print.
		err = report.WriteJSON(out, slices.DeleteFunc(slices.Clone(all), func(run *results.Run) bool { return run.Source == "" }))
	}
	return errors.Join(err, options.Baseline.Show(aside, inert.Coloured(aside), options.OutDir))
}

func printOutline(command *cobra.Command, options runner.Options, plan *suites.Plan, output format) error {
	outline, err := runner.DryRun(command.Context(), options, plan)
	if err != nil {
		return broken(err)
	}
	rows := lists.Map(outline.Steps, inert.Line)
	for _, info := range outline.Cases {
		rows = append(rows, "  "+info.ID+"\t"+inert.Line(info.Summary))
	}
	return printTable(command, output, outline, rows...)
}
