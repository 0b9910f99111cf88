package main_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

// exported is a sample of each way in which a recipe is put together, but for NFS.
var exported = []string{
	"fsgroup/claim/builtin-volumes/empty-dir", "fsgroup/content/projected/update", "fsgroup/volume/host-path-class",
	"fsgroup/field/local-in-use", "fsgroup/second-mount/on-root-mismatch/tampered", "fsgroup/policy-change/file-to-none",
	"fsgroup/volume/csi-inline/no-fs-group", "fsgroup/policy/no-csi-driver/fs-type/rwo", "fsgroup/walk/name-shell",
	"fsgroup/block/ext4/new", "fsgroup/image-volume/read-only-submount",
	"dns/claim/search-order/glibc", "dns/claim/nslookup/svc-ns", "dns/ndots-5/http/other-namespace", "dns/config/merge", "dns/api/four-nameservers",
}

func TestLiveKeptClusterRunsCaseFilesAndExports(t *testing.T) {
	installCommand(t)
	g := gomega.NewWithT(t)

	out := t.TempDir()
	code, output := shell(t, `podproof run --keep --emulated-node=off --out "$1" --focus "$2"`, out, strings.Join(exported, ","))
	hints := map[string]string{}
	for _, hint := range regexp.MustCompile(`(?m)^ +(look|reuse|delete): +(.+)$`).FindAllStringSubmatch(output, -1) {
		hints[hint[1]] = hint[2]
	}
	g.Expect(hints).To(gomega.HaveLen(3), output)
	defer func() {
		code, output := shell(t, hints["delete"])
		g.Expect(code).To(gomega.Equal(0), output)
		code, _ = shell(t, hints["look"])
		g.Expect(code).NotTo(gomega.Equal(0), "the cluster outlived its deletion")
	}()
	g.Expect(code).To(gomega.Equal(0), output)
	_, output = shell(t, hints["look"])
	g.Expect(output).To(gomega.ContainSubstring("coredns"))
	t.Setenv("KUBECTL", strings.TrimSuffix(hints["look"], " get pods -A"))

	t.Run("a case file", func(t *testing.T) {
		g, out := gomega.NewWithT(t), t.TempDir()
		code, output := shell(t, hints["reuse"]+` --cases testdata/cases-v1.yaml --out "$1"`, out)
		g.Expect(code).To(gomega.Equal(1), output)
		got := casesIn(t, out)
		g.Expect(got).To(gomega.HaveLen(5))
		for id, c := range got {
			g.Expect(c.Verdict == results.Pass).To(gomega.Equal(id != "fsgroup/mine/wrong"), "%s: %s", id, c.Reason)
		}
		g.Expect(got["fsgroup/mine/by-the-rules"].Expected).To(gomega.HaveKeyWithValue("pod 2: file data", "7:4343 0660"))
		g.Expect(got["dns/mine/by-the-rules"].Expected).To(gomega.HaveKeyWithValue("query count", "6"))
		g.Expect(got["fsgroup/mine/wrong"].Reason).To(gomega.Equal(`root: expected "0:77 2770", observed "0:77 2777"`))
	})

	ran := casesIn(t, out)
	t.Run("exports", func(t *testing.T) {
		for _, id := range exported {
			t.Run(id, func(t *testing.T) {
				t.Parallel()
				g, dir := gomega.NewWithT(t), t.TempDir()
				code, output := shell(t, `podproof show "$1" --export "$2" && sh "$2/run.sh"`, id, dir)
				cleanCode, cleanOutput := shell(t, `sh -e "$1/cleanup.sh"`, dir)
				g.Expect(code).To(gomega.Equal(0), output)
				g.Expect(cleanCode).To(gomega.Equal(0), cleanOutput)
				want, got := volumeFacts(ran[id].Observed, output)
				if strings.HasPrefix(id, "dns/") {
					want, got = lookupFacts(ran[id].Observed, output)
				}
				g.Expect(want).NotTo(gomega.BeEmpty())
				g.Expect(got).To(gomega.Equal(want), output)
			})
		}
	})
	code, output = shell(t, `$KUBECTL get namespaces,pv,storageclasses,csidrivers,clusterroles,clusterrolebindings,nodes --show-labels`)
	g.Expect(code).To(gomega.Equal(0), output)
	g.Expect(output).NotTo(gomega.MatchRegexp(`(podproof-|podproof\.dev/|\.)h[0-9a-f]{6}\b`), "a clean-up left something")
}

// installCommand puts podproof on the PATH of a live test, and skips the test unless live tests are asked for.
func installCommand(t *testing.T) {
	t.Helper()
	if os.Getenv("PODPROOF_LIVE") == "" {
		t.Skip("set PODPROOF_LIVE=1 to create a kind cluster")
	}
	bin := t.TempDir()
	if code, output := shell(t, `go build -o "$1" .`, bin); code != 0 {
		t.Fatal(output)
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func shell(t *testing.T, script string, args ...string) (code int, output string) {
	t.Helper()
	// A first run builds its images.
	timeout := 25 * time.Minute
	if strings.Contains(script, ".sh") {
		timeout = 3 * time.Minute
	}
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	command.WaitDelay = time.Second
	text, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		t.Fatal(err)
	}
	return command.ProcessState.ExitCode(), string(text)
}

func casesIn(t *testing.T, dir string) map[string]results.Case {
	t.Helper()
	var run results.Run
	text, err := os.ReadFile(filepath.Join(dir, results.FileName))
	if err == nil {
		err = json.Unmarshal(text, &run)
	}
	if err != nil {
		t.Fatal(err)
	}
	byID := map[string]results.Case{}
	for _, c := range run.Cases {
		byID[c.ID] = c
	}
	return byID
}
