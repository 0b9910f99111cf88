package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/runs"
)

func TestABaselineRaisesTheExitCodeAndNeverLowersIt(t *testing.T) {
	const reference = "../../results/reference/1.34"
	for name, test := range map[string]struct {
		change    bool
		own, want int
	}{"same": {false, 0, 0}, "changed": {true, 0, 1}, "same, but failed": {false, 1, 1}, "changed and broken": {true, 3, 3}} {
		t.Run(name, func(t *testing.T) {
			g, out := gomega.NewWithT(t), t.TempDir()
			all, err := runs.Read(reference)
			g.Expect(err).NotTo(gomega.HaveOccurred())
			if test.change {
				all[0].Cases[0].Observed["root"] = "0:0 0700"
			}
			command := &cobra.Command{SilenceErrors: true, SilenceUsage: true, RunE: func(*cobra.Command, []string) error {
				return exitError{test.own, all[0].Write(filepath.Join(out, results.FileName))}
			}}
			command.Flags().String("out", out, "")
			addFormatFlag(command.Flags())
			var printed strings.Builder
			command.SetOut(&printed)
			command.SetArgs([]string{"--baseline", reference})
			ended, _ := errors.AsType[exitError](withBaseline(command).Execute())
			g.Expect(ended).To(gomega.Equal(exitError{code: test.want}))
			g.Expect(strings.Contains(printed.String(), "0:0 0700")).To(gomega.Equal(test.change))
		})
	}
}
