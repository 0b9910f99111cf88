package scale

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/onsi/gomega"
)

func TestAnExportedTreeIsTheRunsTree(t *testing.T) {
	g := gomega.NewWithT(t)
	for name, shape := range trees {
		for _, directories := range []bool{false, len(shape) > 0} {
			var want strings.Builder
			write := shape.writeFiles
			if directories {
				write = shape.writeDirectories
			}
			g.Expect(write(&want, 1005, 3100)).To(gomega.Succeed())
			got, err := exec.CommandContext(t.Context(), "awk", shape.awkProgram(1005, 3100, directories)).Output()
			g.Expect(err).NotTo(gomega.HaveOccurred())
			g.Expect(string(got)).To(gomega.Equal(want.String()), name)
		}
	}
}
