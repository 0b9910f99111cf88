package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/suites"
)

// A command is at the start of a line, a pipe or a span of code, and goes on to the end of that.
var commandLine = regexp.MustCompile("(?m)(?:^\\s*|`|\\| |&& |<\\(|bin/)podproof ((?:[a-z]+)(?: [^`|&#>)\\n]*)?)(?:$|[`|&#>)])")

// checkCommandLines holds each podproof command in a text against the commands and flags that exist.
func checkCommandLines(t *testing.T, where, text string) (checked int) {
	t.Helper()
	for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		root, words := rootCommand(suites.All), strings.Fields(match[1])
		root.InitDefaultCompletionCmd()
		command, _, err := root.Find(words[:1])
		if err != nil {
			t.Errorf("%s: podproof %s: %v", where, match[1], err)
			continue
		}
		command.InitDefaultHelpFlag()
		for _, word := range words {
			name, _, _ := strings.Cut(word, "=")
			if long, isFlag := strings.CutPrefix(name, "--"); isFlag && command.Flags().Lookup(long) == nil {
				t.Errorf("%s: podproof %s: there is no flag %s", where, match[1], name)
			}
		}
		checked++
	}
	return checked
}

var (
	codeInMarkdown = regexp.MustCompile("(?s)```sh\n.*?```|```.*?```|`[^`\n]+`")
	linkInMarkdown = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading        = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor    = regexp.MustCompile(`[^\pL\pN _-]`)
)

func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheManualNamesOnlyWhatExists(t *testing.T) {
	g, checked := gomega.NewWithT(t), 0
	top, _ := filepath.Glob("../../*.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	records, _ := filepath.Glob("../../results/*/README.md")
	for _, page := range slices.Concat(top, pages, records, []string{"../../internal/helper/labdriver/README.md"}) {
		text, err := os.ReadFile(page)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		for _, code := range codeInMarkdown.FindAllString(string(text), -1) {
			if strings.HasPrefix(code, "```sh\n") || !strings.HasPrefix(code, "```") {
				checked += checkCommandLines(t, page, code)
			}
		}
		for _, link := range linkInMarkdown.FindAllStringSubmatch(codeInMarkdown.ReplaceAllString(string(text), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			g.Expect(target).To(gomega.BeAnExistingFile(), "%s links to it", page)
			if link[2] != "" {
				linked, err := os.ReadFile(target)
				g.Expect(anchors(string(linked)), err).To(gomega.ContainElement(link[2]), "%s links to %s", page, link[0])
			}
		}
	}
	g.Expect(checked).To(gomega.BeNumerically(">", 50), "the pattern finds the manual's commands")
}

func TestTheManualsDriverFilesAreAccepted(t *testing.T) {
	g, file := gomega.NewWithT(t), filepath.Join(t.TempDir(), "driver.yaml")
	page, err := os.ReadFile("../../docs/vendors.md")
	examples := strings.Split(string(page), "```yaml\n")[1:]
	g.Expect(examples, err).NotTo(gomega.BeEmpty())
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		g.Expect(os.WriteFile(file, []byte(example), 0o644)).To(gomega.Succeed())
		code, _, stderr := podproof(t, suites.All, "list", "--driver", file)
		g.Expect(code).To(gomega.BeZero(), stderr)
	}
}
