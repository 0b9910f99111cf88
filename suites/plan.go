// Package suites selects cases from the suites, runs them in stages, and presents each as one Ginkgo spec.
package suites

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	filters "github.com/podproof/podproof/framework/selection"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/suites/dns"
	"github.com/podproof/podproof/suites/fsgroup"
	"github.com/podproof/podproof/suites/platform"
	"github.com/podproof/podproof/suites/scale"
)

// All returns the built-in suites.
func All(ladder scale.Options) []cases.Suite {
	return []cases.Suite{fsgroup.New(), dns.New(), scale.New(ladder), OnRequest(platform.New())}
}

// ForDriver returns the suites for a driver under test, which the Storage that they run on must have as its Subject.
func ForDriver(subject *storage.Subject, ladder scale.Options) []cases.Suite {
	suites := []cases.Suite{fsgroup.ForDriver(subject), OnRequest(dns.New())}
	// The ladder times the kubelet's walk, on a volume that it may fill and empty.
	if subject.HasClass() && !subject.MountGroup && !subject.RootSquash && !subject.ServerOwnership {
		suites = append(suites, scale.ForDriver(ladder))
	}
	return suites
}

// ForCluster returns the suites that apply to a cluster that podproof did not create, when no driver is under test.
func ForCluster(options cluster.Options, ladder scale.Options) []cases.Suite {
	switch {
	case options.Privileged:
		return All(ladder)
	case options.Namespace != "":
		return []cases.Suite{fsgroup.Builtin(), OnRequest(dns.New())}
	default:
		return []cases.Suite{fsgroup.Builtin(), dns.New()}
	}
}

type onRequest struct{ cases.Suite }

// OnRequest returns a suite that is selected only by its name: among a selection's suites, or at the start of a glob.
func OnRequest(suite cases.Suite) cases.Suite { return onRequest{suite} }

func wants(selection results.Selection, suite cases.Suite) bool {
	if len(selection.Suites) > 0 {
		return slices.Contains(selection.Suites, suite.Name())
	}
	_, optional := suite.(onRequest)
	return !optional || slices.ContainsFunc(selection.Focus, func(glob string) bool { return strings.HasPrefix(glob, suite.Name()+"/") })
}

// Plan is the cases that a run was asked for.
type Plan struct {
	selection results.Selection
	entries   []entry
	// known holds the reason of each known failure, by id.
	known map[string]string
}

type entry struct {
	cases.Info
	suite cases.Suite
}

// Select returns the cases that are in one of the selection's suites, match one of its globs, and pass its label filter.
// A slow case also has to be asked for: by its label in the filter, or by its exact id.
func Select(suites []cases.Suite, selection results.Selection) (*Plan, error) {
	if err := checkSuiteNames(suites, selection.Suites); err != nil {
		return nil, err
	}
	matches, err := filters.Matcher(selection)
	if err != nil {
		return nil, err
	}
	if err := filters.CheckLabels(selection.LabelFilter, Labels(suites...)); err != nil {
		return nil, err
	}
	plan := &Plan{selection: selection, known: map[string]string{}}
	plan.selection.LeftOut = map[string]int{}
	for _, suite := range suites {
		if !wants(selection, suite) {
			continue
		}
		for _, info := range suite.Cases() {
			switch {
			case !matches(info.ID, info.Labels):
			case info.Has(cases.LabelSlow) && !asksForSlow(selection, info):
				plan.selection.LeftOut[cases.LabelSlow]++
			default:
				plan.entries = append(plan.entries, entry{info, suite})
			}
		}
	}
	return plan, plan.check()
}

// Labels lists the labels of the given suites, and those of every built-in case, so that one filter suits every target.
func Labels(further ...cases.Suite) []string {
	ladder := scale.DefaultOptions()
	labels := []string{results.LabelCustom}
	for _, suite := range slices.Concat(further, All(ladder), ForDriver(&storage.Subject{Class: "any"}, ladder)) {
		for _, info := range suite.Cases() {
			labels = append(labels, info.Labels...)
		}
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

func checkSuiteNames(suites []cases.Suite, names []string) error {
	known := lists.Map(suites, cases.Suite.Name)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no suite %q; the suites are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// check refuses a glob that selects nothing even beside one that does, since a typo would otherwise pass.
func (p *Plan) check() error {
	hint := "`podproof list` shows the cases and their labels"
	if p.selection.LeftOut[cases.LabelSlow] > 0 {
		hint = "slow cases run only with --label-filter slow"
	}
	for _, glob := range p.selection.Focus {
		pattern := filters.Globs(glob)
		if !slices.ContainsFunc(p.entries, func(e entry) bool { return pattern.MatchString(e.ID) }) {
			return fmt.Errorf("no selected case matches %q; %s", glob, hint)
		}
	}
	if len(p.entries) == 0 {
		return errors.New("the selection holds no case; " + hint)
	}
	return nil
}

var slowLabel = regexp.MustCompile(`(?i)(^|[^\w-])` + cases.LabelSlow + `($|[^\w-])`)

func asksForSlow(selection results.Selection, info cases.Info) bool {
	return slowLabel.MatchString(selection.LabelFilter) || slices.Contains(selection.Focus, info.ID)
}

// ExpectFailure declares a known failure. The case's verdict is then differs in place of fail, and a pass is reported.
func (p *Plan) ExpectFailure(id, reason string) {
	p.known[id] = reason
}

// only returns the plan without the cases that keep refuses.
func (p *Plan) only(keep func(cases.Info) bool) *Plan {
	narrowed := *p
	narrowed.entries = slices.DeleteFunc(slices.Clone(p.entries), func(e entry) bool { return !keep(e.Info) })
	return &narrowed
}

// Selection is what was asked for, with what that left out.
func (p *Plan) Selection() results.Selection { return p.selection }

// Cases lists the selected cases in their suites' order.
func (p *Plan) Cases() []cases.Info {
	return lists.Map(p.entries, func(e entry) cases.Info { return e.Info })
}

// Has reports whether a selected case carries the label.
func (p *Plan) Has(label string) bool {
	return slices.ContainsFunc(p.entries, func(e entry) bool { return e.Has(label) })
}

// earlyNFSClients is how many nodes that mount NFS may be asked for ahead of their cases.
func (p *Plan) earlyNFSClients() int {
	switch onNFS := p.only(func(info cases.Info) bool { return info.Has(cases.LabelNFS) }); {
	// The private cluster's cases close the API server to a node that is joining.
	case len(onNFS.entries) == 0, p.Has(platform.LabelPrivate):
		return 0
	case onNFS.Has(cases.LabelMultiNode):
		return 2
	}
	return 1
}

// names reports whether a glob asks for the case by name: it matches, and spells out the id's last element, such as a rung.
func (p *Plan) names(id string) bool {
	return slices.ContainsFunc(p.selection.Focus, func(glob string) bool {
		return path.Base(glob) == path.Base(id) && filters.Globs(glob).MatchString(id)
	})
}
