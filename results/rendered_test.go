package results

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/internal/report"
	"github.com/podproof/podproof/internal/report/runs"
)

//go:generate go test -count=1 -run TestRenderedFilesAreCurrent . -update

var update = flag.Bool("update", false, "render the stored runs' pages, and the README's table, again")

func readRuns(t *testing.T, pattern string) []*results.Run {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern, results.FileName))
	if err != nil {
		t.Fatal(err)
	}
	all, err := runs.Read(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

type rendered struct {
	head, tail string
	render     func(io.Writer, ...*results.Run) error
	runs       []*results.Run
}

// within is for a page that has the rendered part among its own text.
func within(t *testing.T, path string, render func(io.Writer, ...*results.Run) error, all []*results.Run) rendered {
	t.Helper()
	const opening, closing = "<!-- Rendered by `go generate ./results`. -->\n\n", "\n<!-- End of what is rendered. -->"
	page, err := os.ReadFile(path)
	before, rest, _ := strings.Cut(string(page), opening)
	_, after, marked := strings.Cut(rest, closing)
	if !marked {
		t.Fatalf("%s lacks the comments around its tables (%v)", path, err)
	}
	return rendered{before + opening, closing + after, render, all}
}

func TestRenderedFilesAreCurrent(t *testing.T) {
	versions, ladders := readRuns(t, "reference/[0-9]*"), readRuns(t, "reference/scale-*")
	if len(ladders) == 0 {
		ladders = versions
	}
	const notice = "<!-- Rendered from the results.json files beside it by `go generate ./results`. Do not edit. -->\n\n"
	for path, file := range map[string]rendered{
		"reference/README.md":   {notice, "", report.Markdown, versions},
		"reference/scaling.md":  {notice, "", report.Markdown, ladders},
		"reference/scaling.svg": {"", "", report.Chart, ladders},
		"../README.md":          within(t, "../README.md", report.VolumeTable, versions),
		"drivers/README.md":     within(t, "drivers/README.md", report.DriverTables, readRuns(t, "drivers/*")),
	} {
		t.Run(path, func(t *testing.T) {
			want := bytes.NewBufferString(file.head)
			if err := file.render(want, file.runs...); err != nil {
				t.Fatal(err)
			}
			if want.WriteString(file.tail); *update {
				if err := os.WriteFile(path, want.Bytes(), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got, err := os.ReadFile(path)
			if diff := cmp.Diff(want.String(), string(got)); err != nil || diff != "" {
				t.Errorf("%s is stale (%v); run `go generate ./results`\n%.2000s", path, err, diff)
			}
		})
	}
}
