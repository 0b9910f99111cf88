package runs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/podproof/podproof/framework/results"
)

const sample = `{
  "schemaVersion": 1,
  "environment": {"kubernetes": "v1.34.3"},
  "cases": [{"id": "dns/a", "verdict": "pass", "observed": {"answer": "café"}}],
  "timings": [{"backend": "local", "files": 10}]
}
`

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func edited(from, to string) string { return strings.Replace(sample, from, to, 1) }

var badFiles = [][2]string{
	{"", "it is empty"},
	{"\ufeff \r\n", "it is empty"},
	{sample[:70], "it is truncated: the JSON breaks off at line 4"},
	{sample[:strings.Index(sample, "é")+1], "it is truncated"},
	{sample[:strings.Index(sample, "10")+1], "it is truncated"},
	{`{"complete": tr`, "it is truncated"},
	{sample + sample, "it is not valid JSON at line 7"},
	{edited(`"cases"`, `cases`), "it is not valid JSON at line 4"},
	{`<?xml version="1.0"?>`, "not a podproof results file: it is not a JSON object"},
	{`[{"id": "dns/a"}]`, "not a podproof results file: it is not a JSON object"},
	{"PK\x03\x04\x14\x00", "it is compressed"},
	{`{"kind": "Pod", "cases": 3}`, `not a podproof results file: it lacks "schemaVersion": 1`},
	{`{"schemaVersion": 1, "manifests": []}`, `not a podproof results file: it has no "cases"`},
	{`{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json"}`, "not a podproof results file"},
	{`{"startedAt": "today", "schemaVersion": 2, "cases": {}}`, "newer schemaVersion 2, and this podproof reads 1"},
	{edited(`"schemaVersion": 1`, `"schemaVersion": 2`), "newer schemaVersion 2"},
	{edited(`: 1,`, `: "1",`), "line 2: schemaVersion holds a JSON string where a whole number belongs"},
	{edited(`"café"`, `7`), "line 4: cases.observed holds a JSON number where a string belongs"},
	{edited(`"cases"`, `"startedAt": "today", "cases"`), "startedAt"},
	{edited("é", "\xe9"), "UTF-8"},
	{edited(`"pass"`, `"ok"`), `the case "dns/a" has the verdict "ok"`},
	{edited(`"id": "dns/a", `, ``), "cases[0] has no id"},
	{edited(`[{"id"`, `[{"id": "dns/a", "verdict": "fail"}, {"id"`), `the case "dns/a" twice`},
	{edited(`10`, `0`), "timings[0] needs"},
	{edited(`"cases"`, `"selection": {"labelFilter": "a &&"}, "cases"`), "does not parse"},
	{edited(`"cases"`, `"deep": `+strings.Repeat("[", 20_000)), "exceeded max depth"},
}

func TestABadFileIsNamedWithItsCause(t *testing.T) {
	for _, bad := range append(badFiles,
		[2]string{sample + strings.Repeat(" ", maxFileBytes), "larger than 32 MiB"},
		[2]string{edited(`[{"id"`, `[`+strings.Repeat("{},", maxValues)+`{"id"`), "more than 1000000 values"},
	) {
		t.Run(bad[1], func(t *testing.T) {
			dir := t.TempDir()
			path := write(t, dir, "bad.json", bad[0])
			_, err := Read(write(t, dir, "good.json", sample), path)
			gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.And(gomega.HavePrefix(path+":"), gomega.ContainSubstring(bad[1]))))
		})
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	g := gomega.NewWithT(t)
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for _, text := range []string{sample, crlf, "\ufeff" + sample, wide, edited(`"cases"`, `"later": {"a": [1]}, "cases"`)} {
		all, err := Read(write(t, t.TempDir(), "r.json", text))
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(all[0].Cases[0].Observed).To(gomega.Equal(results.Facts{"answer": "café"}))
	}
}

func TestFoldersStandForTheRunsBelowThem(t *testing.T) {
	g, dir := gomega.NewWithT(t), filepath.Join(t.TempDir(), "odd [name]")
	first := write(t, dir, "1.31/results.json", edited("v1.34.3", "v1.31.0"))
	write(t, dir, "artifacts/job/1.32/results.json", edited("v1.34.3", "v1.32.0"))
	write(t, dir, "1.31/logs/other.json", "not read")
	all, err := Read(dir, first, filepath.Dir(first)+"/")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(all).To(gomega.HaveExactElements(
		gomega.HaveField("Environment.Kubernetes", "v1.31.0"), gomega.HaveField("Environment.Kubernetes", "v1.32.0")))

	_, err = Read(filepath.Join(dir, "1.31/logs"))
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("there is no results.json in this folder")))
	_, err = Read(filepath.Join(dir, "gone"))
	g.Expect(err).To(gomega.MatchError(gomega.HaveSuffix("gone: no such file or directory")))
}

func TestSharingKeepsEachRunsOwnFacts(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	all, err := Read(write(t, dir, "a", sample), write(t, dir, "b", edited("café", "none")), write(t, dir, "c", sample))
	g.Expect(err).NotTo(gomega.HaveOccurred())
	for i, want := range []string{"café", "none", "café"} {
		g.Expect(all[i].Cases[0].Observed["answer"]).To(gomega.Equal(want))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	for _, bad := range badFiles {
		f.Add([]byte(bad[0]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		run, err := decode(text, &pool{})
		if err != nil {
			return
		}
		if joined := Join([]*results.Run{run, run})[0].Joined; len(joined.Cases) != len(run.Cases) {
			t.Errorf("a run of %d cases joins with itself into %d", len(run.Cases), len(joined.Cases))
		}
	})
}

func TestThePoolLosesNothingOfARealRun(t *testing.T) {
	g := gomega.NewWithT(t)
	text, err := os.ReadFile("../../../results/testdata/released/1.34/results.json")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	want := &results.Run{}
	g.Expect(json.Unmarshal(text, want)).To(gomega.Succeed())
	g.Expect(decode(text, &pool{})).To(gomega.BeComparableTo(want))
}
