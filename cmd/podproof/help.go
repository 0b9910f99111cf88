package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup is the flags of one task, by the starts of their names.
type flagGroup struct {
	title, starts string
}

var runFlagGroups = []flagGroup{
	{"Choose the cases", "suite focus label-filter cases"},
	{"Get the results, and gate on them", "out output strict baseline timing-threshold dry-run"},
	{"Shape the kind cluster", "k8s kind-config keep reuse emulated-node csi-driver lab-fault"},
	{"Choose the images", "image registry"},
	{"Test a storage driver", "storage-class driver install load-image max-volumes volumes-per-pod"},
	{"Use a cluster of your own", "kubeconfig context in-cluster namespace node-selector toleration pull-secret privileged"},
	{"Measure the cost of chown", "files ladder-"},
}

// groupFlags makes the command's help list its flags by task. Those of no group come last.
func groupFlags(command *cobra.Command, groups []flagGroup) {
	command.SetUsageFunc(func(command *cobra.Command) error {
		command.Printf("Usage:\n  %s\n\nExamples:\n%s\n", command.UseLine(), command.Example)
		listed := map[string]bool{}
		for _, group := range append(slices.Clip(groups), flagGroup{title: "Other flags"}) {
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
	})
}
