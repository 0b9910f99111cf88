package main

import (
	"github.com/spf13/pflag"

	"github.com/podproof/podproof/suites/scale"
)

// addScaleFlags takes each flag's default from the options.
func addScaleFlags(flags *pflag.FlagSet, options *scale.Options) {
	flags.IntSliceVar(&options.Files, "files", options.Files, "rungs of the chown ladder, up to 10000000 files; a default one that exceeds its budget is left out")
	flags.StringSliceVar(&options.Backends, "ladder-backends", options.Backends,
		"any of local, csi-directory, csi-nfs, class (default local, csi-nfs, and csi-directory to 10000 files)")
	flags.StringSliceVar(&options.Modes, "ladder-modes", options.Modes,
		"any of always, first-mount, replicas, root-matching, policy-none, no-fsgroup (default three that suit each backend)")
	flags.StringVar(&options.Class, "ladder-class", options.Class, "storage class of the class backend")
	flags.StringVar(&options.Tree, "ladder-tree", options.Tree, "shape of the tree: flat, wide (1000 files a directory) or deep")
	flags.Int64Var(&options.FileBytes, "ladder-file-size", options.FileBytes, "bytes in each file")
	flags.IntVar(&options.Repeats, "ladder-repeats", options.Repeats, "samples of each mode at each rung")
	flags.IntVar(&options.Replicas, "ladder-replicas", options.Replicas, "pods that share the volume in the replicas mode")
	flags.DurationVar(&options.Budget, "ladder-budget", options.Budget, "time for each ladder but csi-nfs; 0 is no limit")
	flags.DurationVar(&options.NFSBudget, "ladder-nfs-budget", options.NFSBudget, "time for the csi-nfs ladder; 0 is no limit")
}
