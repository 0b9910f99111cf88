package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"sigs.k8s.io/e2e-framework/klient/decoder"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/show"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/fsgroup"
	"github.com/podproof/podproof/suites/scale"
)

var placeholderPattern = regexp.MustCompile(`__[A-Z_]+__`)

func TestEveryCaseCanBeWrittenDown(t *testing.T) {
	g, ladder := gomega.NewWithT(t), scale.DefaultOptions()
	ladder.Class, ladder.Modes = "standard", []string{"always", "first-mount", "replicas", "root-matching", "policy-none", "no-fsgroup"}
	var scripts strings.Builder
	for _, suite := range suites.All(ladder) {
		if !slices.Contains([]string{"fsgroup", "dns", "scale"}, suite.Name()) {
			continue
		}
		for _, info := range suite.Cases() {
			r, err := recipe.Of(t.Context(), suite, info.ID, recipe.Options{})
			g.Expect(err).NotTo(gomega.HaveOccurred())
			g.Expect(r.Expected).NotTo(gomega.BeEmpty(), info.ID)
			g.Expect(r.Statement).NotTo(gomega.BeEmpty(), info.ID)
			commands := r.Commands()
			for _, file := range r.Files {
				g.Expect(commands).To(gomega.ContainSubstring(file.Name), info.ID)
				for _, word := range placeholderPattern.FindAllString(file.Content, -1) {
					g.Expect(commands).To(gomega.MatchRegexp(`s\|`+word+`\|.* `+file.Name), info.ID)
				}
				if strings.HasSuffix(file.Name, ".yaml") {
					g.Expect(file.Content).NotTo(gomega.MatchRegexp(`kubernetes.io/hostname|podproof.dev/run`), "only a run has such a node or label")
					g.Expect(decoder.DecodeAll(t.Context(), strings.NewReader(file.Content))).NotTo(gomega.BeEmpty(), info.ID)
				}
			}
			for _, script := range r.Scripts(info.Summary) {
				scripts.WriteString(script.Content)
			}
		}
	}
	parse := exec.CommandContext(t.Context(), "sh", "-n")
	parse.Stdin = strings.NewReader(scripts.String())
	g.Expect(parse.CombinedOutput()).To(gomega.BeEmpty())
}

func TestShowInEachFormat(t *testing.T) {
	const id = "fsgroup/claim/static-pv/local"
	g := gomega.NewWithT(t)
	code, text, stderr := podproof(t, suites.All, "show", id, "--image", "shell=example.com/sh:1")
	g.Expect(code).To(gomega.Equal(0), stderr)
	for _, part := range []string{"A local PV is walked", `root +0:2000 2775`, "kubectl create -f - <", "kind: PersistentVolume", "fsGroup: 2000", "image: example.com/sh:1"} {
		g.Expect(text).To(gomega.MatchRegexp(part))
	}

	_, text, _ = podproof(t, suites.All, "show", "fsgroup/claim/policy-none", "--k8s", "1.29", "-o", "json")
	var got show.Case
	g.Expect(json.Unmarshal([]byte(text), &got)).To(gomega.Succeed())
	g.Expect(got.Expected).To(gomega.HaveKeyWithValue("patch of fsGroupPolicy", "refused"))

	dir := filepath.Join(t.TempDir(), "new")
	code, _, _ = podproof(t, suites.All, "show", id, "--export", dir)
	g.Expect(code).To(gomega.Equal(0))
	g.Expect(os.ReadFile(filepath.Join(dir, "run.sh"))).To(gomega.ContainSubstring("# " + id))
	code, _, _ = podproof(t, suites.All, "show", id, "--export", dir)
	g.Expect(code).To(gomega.Equal(2))

	_, text, _ = podproof(t, suites.All, "show", "platform/bastion/direct")
	g.Expect(text).To(gomega.ContainSubstring("It has no fixed manifests"))

	code, _, stderr = podproof(t, suites.All, "show", "fsgroup/volume/emptydir")
	g.Expect(code).To(gomega.Equal(2))
	g.Expect(stderr).To(gomega.ContainSubstring(`did you mean "fsgroup/volume/empty-dir"?`))
}

func TestEveryCaseOfAClassCanBeWrittenDownAndReadBack(t *testing.T) {
	g := gomega.NewWithT(t)
	for _, info := range fsgroup.ForDriver(&storage.Subject{Class: "fast"}).Cases() {
		code, text, stderr := podproof(t, suites.All, "show", info.ID, "--storage-class", "fast")
		g.Expect(code).To(gomega.Equal(0), stderr)
		g.Expect(text).To(gomega.And(gomega.ContainSubstring("storageClassName: fast"), gomega.Not(gomega.ContainSubstring("hostPath"))), info.ID)

		_, text, _ = podproof(t, suites.All, "show", info.ID, "-o", "yaml")
		code, listed, stderr := listCaseFile(t, text, "--storage-class", "fast")
		g.Expect(code).To(gomega.Equal(0), stderr)
		g.Expect(listed).To(gomega.ConsistOf(gomega.HaveField("Labels", info.Labels)), info.ID)
	}
}

func TestACaseFileMustFitItsTarget(t *testing.T) {
	const mine = "id: fsgroup/mine/a\nsteps: [{pod: {fsGroup: 7}%s}]\nvolume: {kind: %s}\n%s"
	onClass := []string{"--storage-class", "fast"}
	for says, test := range map[string]struct {
		file  string
		flags []string
	}{
		"needs a driver under test":             {fmt.Sprintf(mine, "", "class", ""), nil},
		"must be class":                         {fmt.Sprintf(mine, "", "local", ""), onClass},
		"does not apply to a volume of a class": {fmt.Sprintf(mine, ", then: restart-kubelet", "class", ""), onClass},
		"needs an earlier step that writes":     {fmt.Sprintf(mine, ", after: clone", "class", ""), onClass},
		"applies only to a volume of a class":   {fmt.Sprintf(mine, ", after: clone", "local", ""), nil},
		"is no fact of this case":               {fmt.Sprintf(mine, "", "class", "expect: {groups of the process: '7'}"), onClass},
	} {
		g := gomega.NewWithT(t)
		code, _, stderr := listCaseFile(t, test.file, test.flags...)
		g.Expect(stderr).To(gomega.ContainSubstring(says))
		g.Expect(code).To(gomega.Equal(2))
	}
}

func listCaseFile(t *testing.T, text string, flags ...string) (code int, listed []cases.Info, stderr string) {
	t.Helper()
	g, path := gomega.NewWithT(t), filepath.Join(t.TempDir(), "cases.yaml")
	g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(gomega.Succeed())
	code, stdout, stderr := podproof(t, suites.All, append([]string{"list", "--cases", path, "-o", "json"}, flags...)...)
	if code == 0 {
		g.Expect(json.Unmarshal([]byte(stdout), &listed)).To(gomega.Succeed())
	}
	return code, listed, stderr
}

func TestCasesTakesAFolder(t *testing.T) {
	g, folder := gomega.NewWithT(t), t.TempDir()
	code, _, stderr := podproof(t, suites.All, "list", "--cases", folder)
	g.Expect(stderr).To(gomega.ContainSubstring("holds no .yaml, .yml or .json file"))
	g.Expect(code).To(gomega.Equal(2))

	for name, text := range map[string]string{
		"top.yaml": "id: dns/top", "below/deep.JSON": `{"id": "dns/deep"}`,
		"README.md": "# Ours", ".github/ci.yml": "on: push", "._top.yaml": "\x00\x05",
	} {
		path := filepath.Join(folder, name)
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(gomega.Succeed())
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(gomega.Succeed())
	}
	_, stdout, stderr := podproof(t, suites.All, "list", "--cases", folder, "-o", "json")
	var listed []cases.Info
	g.Expect(json.Unmarshal([]byte(stdout), &listed)).To(gomega.Succeed(), stderr)
	g.Expect(listed).To(gomega.ConsistOf(gomega.HaveField("ID", "dns/top"), gomega.HaveField("ID", "dns/deep")))
}

func TestOnlyAnUnchangedCaseSpeaksForItsClaim(t *testing.T) {
	g := gomega.NewWithT(t)
	_, text, _ := podproof(t, suites.All, "show", "dns/claim/nslookup/full", "-o", "yaml")
	_, listed, _ := listCaseFile(t, text)
	g.Expect(listed).To(gomega.ConsistOf(gomega.HaveField("Claims", []string{"nslookup"})))
	_, listed, _ = listCaseFile(t, strings.Replace(text, "client: busybox", "client: musl", 1))
	g.Expect(listed).To(gomega.ConsistOf(gomega.And(gomega.HaveField("Claims", gomega.BeEmpty()), gomega.HaveField("Labels", []string{"custom"}))))
}

func TestStoredCaseFilesAndTheManualsOpen(t *testing.T) {
	g := gomega.NewWithT(t)
	stored, err := os.ReadFile("testdata/cases-v1.yaml")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	_, listed, stderr := listCaseFile(t, "\ufeff"+string(bytes.ReplaceAll(stored, []byte("\n"), []byte("\r\n"))))
	g.Expect(listed).To(gomega.HaveLen(5), stderr)
	for _, name := range []string{"cases.md", "lesson.md"} {
		page, err := os.ReadFile("../../docs/" + name)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		for _, example := range strings.Split(string(page), "```yaml\n")[1:] {
			example, _, _ = strings.Cut(example, "```")
			code, _, stderr := listCaseFile(t, example)
			g.Expect(code).To(gomega.Equal(0), stderr)
		}
	}
}

func TestFaultyCaseFilesExitWith2(t *testing.T) {
	for text, want := range map[string]string{
		"# none\n":                      "cases.yaml: it holds no case",
		"kind: Pod":                     "cases.yaml:1: a case needs an id",
		"id: scale/local/always/1000":   "the choices are fsgroup, dns",
		"id: dns/My Case":               "id must be like",
		"id: dns/a\n---\nid: dns/a":     "cases.yaml:3: id is also that of the case at",
		"schemaVersion: 2\nid: dns/a":   "use a newer podproof",
		`[{"id": "dns/a", "nam": "x"}]`: `did you mean "name"?`,
	} {
		g := gomega.NewWithT(t)
		code, _, stderr := listCaseFile(t, text)
		g.Expect(stderr).To(gomega.ContainSubstring(want))
		g.Expect(code).To(gomega.Equal(2))
	}
}
