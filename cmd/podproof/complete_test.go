package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/podproof/podproof/suites"
)

func TestTheShellIsOffered(t *testing.T) {
	cacheDir := t.TempDir()
	t.Setenv("PODPROOF_CACHE", cacheDir)
	kept := filepath.Join(cacheDir, "clusters", "podproof-kept")
	gomega.NewWithT(t).Expect(os.MkdirAll(kept, 0o700)).To(gomega.Succeed())
	gomega.NewWithT(t).Expect(os.WriteFile(filepath.Join(kept, "cluster.json"), nil, 0o600)).To(gomega.Succeed())
	for typed, want := range map[string]string{
		"show fs":                       "fsgroup/",
		"show fsgroup/volume/empty-dir": "fsgroup/volume/empty-dir-memory",
		"run --focus dns/":              "dns/claim/",
		"run --k8s 1.31,":               "1.31,1.32",
		"list --suite ":                 "platform",
		"run --images ":                 "local",
		"run --image ":                  "nfsplugin=",
		"run --lab-fault ":              "strip-setgid",
		"run --reuse ":                  "podproof-kept",
		"cleanup ":                      "podproof-kept",
		"report --format ":              "junit",
	} {
		t.Run(typed, func(t *testing.T) {
			_, stdout, _ := podproof(t, suites.All, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(typed, " ")...)...)
			gomega.NewWithT(t).Expect(strings.Fields(stdout)).To(gomega.ContainElement(want))
		})
	}
}

func TestEveryCommandHasExamplesWhoseFlagsExist(t *testing.T) {
	root := rootCommand(suites.All)
	for _, command := range append(root.Commands(), root) {
		if command.Example == "" {
			t.Errorf("%s has no example", command.Name())
		}
		checkCommandLines(t, command.Name(), command.Example)
	}
}
