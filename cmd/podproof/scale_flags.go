package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/podproof/podproof/suites/scale"
)

// addScaleFlags takes each flag's default from the options.
func addScaleFlags(flags *pflag.FlagSet, options *scale.Options) {
	flags.Var(&counts{values: &options.Files}, "files", "rungs of the chown ladder, such as 1000,10k,1e6, up to 10M files; a default one that exceeds its budget is left out")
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

// counts is a list of whole numbers, each written as 1000000, 1e6, 1000k or 1M. Its first use replaces the default.
type counts struct {
	values *[]int
	given  bool
}

func (c *counts) Type() string { return "N,..." }

func (c *counts) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*c.values), "[]"), " ", ",")
}

var magnitudes = strings.NewReplacer("k", "e3", "m", "e6")

func (c *counts) Set(list string) error {
	if !c.given {
		*c.values, c.given = nil, true
	}
	for word := range strings.SplitSeq(list, ",") {
		value, err := strconv.ParseFloat(magnitudes.Replace(strings.ToLower(strings.TrimSpace(word))), 64)
		if err != nil || value != math.Trunc(value) || math.Abs(value) > math.MaxInt32 {
			return fmt.Errorf("%q is no number of files; write it like 1000, 10k or 1e6", word)
		}
		*c.values = append(*c.values, int(value))
	}
	return nil
}
