package suites

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/framework/rules/resolver"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/suites/fsgroup"
	"github.com/podproof/podproof/suites/platform"
	"github.com/podproof/podproof/suites/scale"
)

//go:generate go test -count=1 -run TestReferencePagesAreCurrent . -update

var update = flag.Bool("update", false, "write the reference pages in docs/ again")

var inCell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`)

var ruleSections = []struct {
	title string
	rules []rules.Rule
}{{"fsGroup", ownership.Rules()}, {"DNS", resolver.Rules()}, {"Platform", platform.Rules()}}

func rulesPage() string {
	var page strings.Builder
	page.WriteString("# Rules\n\nEach result names the rule that decided it. A *documented* rule is promised by an API or a manual.\n" +
		"*current-behaviour* is what the source does today, and never fails a vendor's driver.\n\n" +
		"*Source* is the project, the file and the function or field where the rule can be read, or else a manual.\n" +
		"*Versions* are those of that project, and are empty where no bound is known.\n")
	for _, section := range ruleSections {
		fmt.Fprintf(&page, "\n## %s\n\n| Rule | Basis | Statement | Versions | Source |\n|---|---|---|---|---|\n", section.title)
		for _, rule := range section.rules {
			sources := "`" + strings.ReplaceAll(rule.Source, "; ", "`<br>`") + "`"
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", rule, rule.Basis, inCell.Replace(rule.Sentence), versionsOf(rule), sources)
		}
	}
	return page.String()
}

func versionsOf(rule rules.Rule) string {
	var bounds []string
	if rule.First != (rules.Release{}) {
		bounds = append(bounds, "from "+rule.First.String())
	}
	if rule.Last != (rules.Release{}) {
		bounds = append(bounds, "up to "+rule.Last.String())
	}
	return strings.Join(bounds, " ")
}

func TestEveryRuleHasItsOwnNameASentenceAndASource(t *testing.T) {
	// A project, a file and what to read in it; a project and a manual in it; the address of a manual; or a KEP.
	form := regexp.MustCompile(`^(\S+ \S+\.\w+: \S.*|\S+ \S+\.md|[\w.]+\.\w+/\S+|KEP-\d+.*)$`)
	named := map[string]bool{}
	for _, section := range ruleSections {
		for _, rule := range section.rules {
			if named[rule.Name] || rule.Sentence == "" {
				t.Errorf("rule %s is listed twice, or has no sentence", rule)
			}
			named[rule.Name] = true
			for source := range strings.SplitSeq(rule.Source, "; ") {
				if !form.MatchString(source) {
					t.Errorf(`rule %s has the source %q; give it one with From("PROJECT FILE: FUNCTION") or From("KEP-N")`, rule, source)
				}
			}
		}
	}
}

func provisionersPage() string {
	var page strings.Builder
	page.WriteString("# Provisioners\n\n`explain` uses this table for what the objects at hand do not show. " +
		"A CSIDriver, StorageClass or PV always outranks it.\n" +
		"Each row was read in the source of the version that it names. A cloud's managed add-on may be set up otherwise.\n\n" +
		"*fsType* is what a PV gets if its class sets none. *Given the group* is filled for a driver with VOLUME_MOUNT_GROUP.\n" +
		"*Open* means that any user can write to a new volume. *Classes* are customary names, which a cluster may use for something else.\n\n" +
		"| Provisioner | Makes | fsGroupPolicy | fsType | Given the group | Instead of fsGroup | Classes | Source |\n|---|---|---|---|---|---|---|---|\n")
	for _, p := range provisioners.All() {
		makes, policy, group := string(p.Makes), string(cmp.Or(p.Policy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)), string(p.Group)
		if p.OpenToAll {
			makes += ", open"
		}
		if p.OpenShares {
			makes += ", or open share"
		}
		if p.Plugin != ownership.CSI {
			policy = fmt.Sprintf("not CSI: `%s` PVs", p.Plugin)
		}
		if len(p.WalksOver) > 0 {
			group += "; over NFS, walks by itself"
		}
		source := p.Source.Repository + " " + p.Source.Version
		for _, file := range p.Source.Files {
			source += fmt.Sprintf("<br>[%s](https://github.com/%s/blob/%s/%s)", filepath.Base(file), p.Source.Repository, p.Source.Version, file)
		}
		fmt.Fprintf(&page, "| %s<br>`%s` | %s | %s | %s | %s | %s | %s | %s |\n",
			p.Title, p.Name, makes, policy, p.FSType, group, p.Instead, strings.Join(p.Classes, ", "), source)
	}
	return page.String()
}

func casesPage() string {
	var page strings.Builder
	page.WriteString("# Every case\n\n`podproof show ID` prints a case in full. [The ladder's flags](scale.md) change the `scale` cases.\n")
	section := func(title string, suite cases.Suite) {
		fmt.Fprintf(&page, "\n## %s\n\n| Id | Labels | Question |\n|---|---|---|\n", title)
		for _, info := range suite.Cases() {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", info.ID, strings.Join(info.Labels, ", "), inCell.Replace(info.Summary))
		}
	}
	for _, suite := range All(scale.DefaultOptions()) {
		section(suite.Name(), suite)
	}
	section("For a vendor's class", fsgroup.ForDriver(&storage.Subject{Class: "any"}))
	return page.String()
}

func TestReferencePagesAreCurrent(t *testing.T) {
	const notice = "<!-- Written from the code by `go generate ./suites`. Do not edit. -->\n\n"
	for name, page := range map[string]string{"rules.md": rulesPage(), "provisioners.md": provisionersPage(), "case-list.md": casesPage()} {
		path := filepath.Join("..", "docs", name)
		if *update {
			if err := os.WriteFile(path, []byte(notice+page), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(path)
		if diff := gocmp.Diff(notice+page, string(got)); err != nil || diff != "" {
			t.Errorf("%s is stale (%v); run `go generate ./suites`\n%.2000s", path, err, diff)
		}
	}
}
