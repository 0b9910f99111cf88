package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/lab"
)

// shellThrough returns the archive of a shell image whose sh sends each script's output through a filter.
func (u *user) shellThrough(filter string) string {
	ctx, dir := u.t.Context(), u.t.TempDir()
	built := must(lab.Build(ctx, u.cacheDir, must(lab.Release(lab.DefaultMinor)), func(message string) { u.t.Log(message) }))
	set, _, err := built.Images()
	u.Expect(err).NotTo(HaveOccurred())
	// What keeps a container running, or makes and removes a volume's directory, is left alone.
	sh := fmt.Sprintf(`#!/bin/ash
case $3 in hold | dns-web | mkdir | rm) exec ash "$@" ;; esac
ash "$@" | { output=$(cat); %s; }
`, filter)
	layer := filepath.Join(dir, "layer.tar")
	u.Expect(images.WriteLayer(layer, images.File{Path: "/bin/sh", Mode: 0o755, Content: []byte(sh)})).To(Succeed())
	content := must(images.Assemble(set[cluster.RoleShell].Content, lab.Architecture, nil, layer))
	archive := must(os.Create(filepath.Join(dir, "shell.tar")))
	u.Expect(errors.Join(images.WriteArchive(archive, images.Image{Name: "localhost/shell:faulty", Content: content}), archive.Close())).To(Succeed())
	return archive.Name()
}

func TestFaultScriptOutput(t *testing.T) {
	kept := newTidyUser(t).keep("--focus", "fsgroup/volume/empty-dir")
	for name, fault := range map[string]struct{ filter, cause string }{
		"nothing": {":", `\.sh in pod \S+: it printed nothing`},
		"garbage": {`printf '\377\033[31m%s\n' "$RANDOM"`, `\.sh in pod \S+: its output is cut short or garbled`},
		// Whole lines, so that what arrives is well formed.
		"half": {`echo "$output" | head -n $(($(echo "$output" | wc -l) / 2))`, `\.sh in pod \S+: its output is cut short or garbled`},
	} {
		t.Run(name, func(t *testing.T) {
			u := kept.in(t)
			run := u.start("run", "--reuse", kept.cluster(), "--image", "shell="+u.shellThrough(fault.filter), "--files", "1000",
				"--focus", "fsgroup/volume/secret,fsgroup/volume/local,dns/claim/nslookup/svc-ns,scale/local/always/1000").breaksWith(fault.cause)
			u.Expect(run.Cases).To(And(HaveLen(4), HaveEach(HaveField("Verdict", results.Error))))
		})
	}
}
