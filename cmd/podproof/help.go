package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// runFlagGroups has the flags of each task, by the starts of their names.
var runFlagGroups = []struct{ title, starts string }{
	{"Choose the cases", "suite focus label-filter cases"},
	{"Get the results, and gate on them", "out output strict baseline timing-threshold dry-run"},
	{"Test a storage driver", "storage-class driver install values set release load-image max-volumes volumes-per-pod keep-failed"},
	{"Shape the kind cluster", "k8s kind-config keep reuse emulated-node csi-driver lab-fault"},
	{"Choose the images", "image registry"},
	{"Use a cluster of your own", "kubeconfig context in-cluster namespace node-selector toleration pull-secret privileged"},
	{"Measure the cost of chown", "files ladder-"},
	{"Other flags", ""},
}

// printRunUsage lists the flags by task, each under the first that it fits.
func printRunUsage(command *cobra.Command) error {
	command.Printf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
	listed := map[string]bool{}
	for _, group := range runFlagGroups {
		part := pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		part.SortFlags = false
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			named := func(start string) bool { return strings.HasPrefix(flag.Name, start) }
			if !listed[flag.Name] && slices.ContainsFunc(strings.Split(group.starts, " "), named) {
				listed[flag.Name] = true
				part.AddFlag(flag)
			}
		})
		command.Printf("\n%s:\n%s", group.title, part.FlagUsages())
	}
	return nil
}
