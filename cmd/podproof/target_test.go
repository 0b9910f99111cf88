package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/suites"
)

// inVendorsFolder changes to a folder with a vendor's files. The kubeconfig names a server that cannot exist.
func inVendorsFolder(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("PODPROOF_CACHE", "cache")
	class := func(name string) string {
		return "apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: " + name + "}\nprovisioner: x\n---\n"
	}
	for name, content := range map[string]string{
		"config":      `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]}`,
		"typo.yaml":   "mountGruop: true",
		"known.yaml":  "storageClass: c\nknownFailures: [{id: fsgroup/class/polcy, reason: r}]",
		"size.yaml":   "size: 1Gi",
		"rwx.yaml":    "storageClass: c\naccessModes: [ReadWriteMany]\nmountGroup: true",
		"classes.yml": class("a") + class("b"),
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAVendorsBadInputExitsWith2AndCreatesNothing(t *testing.T) {
	inVendorsFolder(t)
	for args, want := range map[string]string{
		"run --kubeconfig= --storage-class c":                      "--kubeconfig is empty",
		"run --kubeconfig missing":                                 "read the kubeconfig",
		"run --kubeconfig config --context d":                      "one of: c",
		"run --kubeconfig config --storage-class=":                 "--storage-class is empty",
		"run --kubeconfig config --keep":                           "--keep is for a kind cluster",
		"run --kubeconfig config --install classes.yml":            "--install is for a kind cluster",
		"run --kubeconfig config --image shell=./shell.tar":        "push an archive to a registry",
		"run --kubeconfig config --namespace n --privileged":       "none of the others can be",
		"run --kubeconfig config --toleration a=b:Never":           "one of NoSchedule",
		"run --kubeconfig config --node-selector disk":             "--node-selector",
		"run --kubeconfig config --pull-secret a/b/c":              "NAMESPACE/NAME",
		"run --kubeconfig config --ladder-class c":                 "--storage-class names the class",
		"run --storage-class c --namespace n":                      "name one with --kubeconfig",
		"run --storage-class c --max-volumes 0":                    "at least 1",
		"run --storage-class c --focus fsgroup/volume/*":           "no selected case matches",
		"run --max-volumes 2":                                      "name one with --storage-class",
		"run --registry https://me:hunter2@mirror.example":         "no scheme or login",
		"run --registry mirror.example --images local":             "needs --images registry",
		"run --driver typo.yaml":                                   "mountGroup",
		"run --driver known.yaml":                                  "fsgroup/class/policy",
		"run --driver size.yaml":                                   "pass --storage-class",
		"run --storage-class c --values size.yaml":                 "--values is for a Helm chart",
		"run --install classes.yml --release-namespace csi":        "--install names none",
		"run --install classes.yml":                                "one of: a, b",
		"run --install classes.yml --load-image size.yaml":         "size.yaml: it is not a tar archive",
		"cleanup --namespace n":                                    "name one with --kubeconfig",
		"cleanup --kubeconfig config podproof-abc123":              "either kept clusters or",
		"images --registry mirror.example/Team":                    "--registry",
		"run --kubeconfig config --storage-class c --lab-fault no": "unknown fault",
	} {
		g := gomega.NewWithT(t)
		code, stdout, stderr := podproof(t, suites.All, strings.Fields(args)...)
		g.Expect(stderr).To(gomega.And(gomega.ContainSubstring(want), gomega.Not(gomega.ContainSubstring("hunter2"))), args)
		g.Expect(code).To(gomega.Equal(2), args)
		g.Expect(stdout).To(gomega.BeEmpty(), args)
		for _, made := range []string{"results", "cache"} {
			g.Expect(made).NotTo(gomega.BeAnExistingFile(), args)
		}
	}
}

func TestADriversRunHoldsOnlyWhatConcernsIt(t *testing.T) {
	inVendorsFolder(t)
	g := gomega.NewWithT(t)
	planned := func(args string) (ids []string) {
		code, stdout, stderr := podproof(t, suites.All, strings.Fields("run --dry-run -o json "+args)...)
		g.Expect(code).To(gomega.Equal(0), stderr)
		var outline runner.Outline
		g.Expect(json.Unmarshal([]byte(stdout), &outline)).To(gomega.Succeed())
		for _, info := range outline.Cases {
			ids = append(ids, info.ID)
		}
		return ids
	}
	g.Expect(planned("--storage-class c")).To(gomega.And(
		gomega.HaveEach(gomega.ContainSubstring("/class/")), gomega.ContainElement("scale/class/always/5000"), gomega.Not(gomega.ContainElement(gomega.HaveSuffix("/10000")))))
	g.Expect(planned("--storage-class c --files 100000")).To(gomega.ContainElement("scale/class/always/100000"))
	g.Expect(planned("--storage-class c --focus dns/claim/*")).To(gomega.HaveEach(gomega.HavePrefix("dns/claim/")))
	g.Expect(planned("--driver rwx.yaml")).To(gomega.And(gomega.HaveEach(gomega.HavePrefix("fsgroup/class/")), gomega.ContainElement("fsgroup/class/second-node/shared")))
	g.Expect(planned("")).NotTo(gomega.ContainElement(gomega.ContainSubstring("/class/")))
	g.Expect("results").NotTo(gomega.BeAnExistingFile())
}

func TestImagesListsWhatToMirror(t *testing.T) {
	g := gomega.NewWithT(t)
	_, stdout, _ := podproof(t, suites.All, "images", "-o", "json", "--registry", "mirror.example:5000/team", "--image", "helper=mirror.example:5000/helper:1")
	var rows []testbed.ListedImage
	g.Expect(json.Unmarshal([]byte(stdout), &rows)).To(gomega.Succeed())
	g.Expect(rows).To(gomega.ContainElement(testbed.ListedImage{Role: "shell", Reference: "mirror.example:5000/team/library/busybox:1.37.0", Source: "docker.io/library/busybox:1.37.0"}))
	g.Expect(rows).To(gomega.ContainElement(gomega.HaveField("Reference", gomega.HavePrefix("mirror.example:5000/team/kindest/node:"))))
	g.Expect(rows).To(gomega.HaveEach(gomega.Or(gomega.HaveField("Reference", gomega.HavePrefix("mirror.example:5000/")),
		gomega.BeElementOf(testbed.ListedImage{Role: "nfs-server"}, testbed.ListedImage{Role: "c-ares"},
			testbed.ListedImage{Role: "mkfs"}, testbed.ListedImage{Role: "bastion"}))))
}
