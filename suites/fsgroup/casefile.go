package fsgroup

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// caseKeys is an experiment in a file.
type caseKeys struct {
	casefile.Header
	Volume     volume        `json:"volume"`
	Steps      []step        `json:"steps"`
	Probe      string        `json:"probe,omitempty"`
	JudgesData bool          `json:"judgesData,omitempty"`
	Expect     results.Facts `json:"expect,omitempty"`
}

// fileMode insists on four digits, because Kubernetes would read 644 as a decimal number.
type fileMode struct{ ownership.Mode }

var fourOctalDigits = regexp.MustCompile(`^(?:0o?)?([0-7]{4})$|^0o([0-7]{3})$`)

func (m *fileMode) UnmarshalText(text []byte) error {
	digits := fourOctalDigits.FindStringSubmatch(string(text))
	if digits == nil {
		return errors.New("write a mode as four octal digits, such as 0644 or 2770")
	}
	return m.Mode.UnmarshalText([]byte(digits[1] + digits[2]))
}

func (m *fileMode) or(usual ownership.Mode) ownership.Mode { return cmp.Or(m, octal(usual)).Mode }

func (m *fileMode) forAPI() *int32 { return either(m == nil, nil, new(int32(m.or(0)))) }

// CaseJSON implements casefile.Suite.
func (s *suite) CaseJSON(id string) ([]byte, error) {
	e, err := s.experiment(id)
	if err != nil {
		return nil, err
	}
	return json.Marshal(caseKeys{
		Header: casefile.Header{SchemaVersion: casefile.SchemaVersion, ID: id, Summary: e.Summary, Rule: e.Rule.Name},
		Volume: e.Volume, Steps: e.Steps, Probe: e.Probe, JudgesData: e.JudgesData, Expect: e.Literal,
	})
}

// With implements casefile.Suite.
func (s *suite) With(documents []document.Node, note func(string)) (casefile.Suite, error) {
	read, err := casefile.ReadEach(documents, note, s.readCase)
	return &suite{experiments: read, subject: s.subject}, err
}

func (s *suite) readCase(doc document.Node, note func(string)) (experiment, error) {
	k, err := document.Strict[caseKeys](doc)
	if err != nil {
		return experiment{}, err
	}
	top, e := doc.Top(), withDefaults(experiment{
		ID: strings.TrimPrefix(k.ID, name+"/"), Summary: k.Sentence(), Rule: rules.Named(k.Rule, ownership.Rules()),
		Volume: k.Volume, Steps: k.Steps, Probe: k.Probe, JudgesData: k.JudgesData,
	})[0]
	if err := cmp.Or(k.Volume.check(top.Key("volume")), document.OneOfOrNone(top.Key("rule"), k.Rule, rules.Names(ownership.Rules())...)); err != nil {
		return experiment{}, err
	}
	if s.subject != nil {
		e.JudgesData, e.Vendor = true, &vendorCase{Subject: s.subject, AsRoot: e.anyStep(step.needsRoot), NeedsFiles: len(k.Expect)+len(e.operations()) > 0}
	}
	// Each check relies on those before it.
	for _, check := range []func(document.Place) error{e.checkTarget, e.checkSteps, e.checkItems, e.checkEntries} {
		if err := check(top); err != nil {
			return experiment{}, err
		}
	}
	err = e.settleExpectation(top, k.Expect, note)
	return e, err
}

// settleExpectation follows the case on paper, to find its rule and the facts that may be written out.
func (e *experiment) settleExpectation(top document.Place, written results.Facts, note func(string)) (err error) {
	predictions := e.predict(e.asDeclared(recipe.AnyKubernetes))
	if e.Vendor != nil {
		// The rule follows from the driver. Its entries and what changed are the facts that it shares with other volumes.
		var observed []string
		for _, p := range predictions {
			for fact := range p.Facts() {
				if _, shared := e.vendorFacts(&p.view)[fact]; shared {
					observed = append(observed, p.Look.Key(fact))
				}
			}
		}
		e.Literal, err = casefile.Expectation(top.Key("expect"), written, observed, checkFact)
		return err
	}
	var deciding rules.Rule
	for _, p := range predictions {
		place := top.Key("steps").Item(p.step)
		if p.Tree == nil && !e.Steps[p.step].MayBlock {
			return place.Errorf("has a pod that the rules say will not start; add `mayBlock: true` to make that a fact")
		}
		if closed := e.closedTo(&p); closed != "" {
			return place.Errorf("cannot be observed: its pod has no real root, and the rules say that it could not list %q", closed)
		}
		// The first rule of a mount decides it, unless one of these overrules that.
		overruling := []rules.Rule{ownership.UserNamespaceNoNFS, ownership.SquashBlocks, ownership.SquashSilent, ownership.RootMatches, ownership.RootMismatches}
		overruling = slices.DeleteFunc(overruling, func(rule rules.Rule) bool { return !slices.Contains(p.rules, rule) })
		deciding = cmp.Or(cmp.Or(overruling...), cmp.Or(p.rules...), deciding)
	}
	if !slices.Contains(rulesOf(predictions), e.Rule) {
		if e.Rule.Name != "" {
			note(casefile.RuleChanged(top, e.Rule.Name, deciding.Name))
		}
		e.Rule = deciding
	}
	byRules, _ := e.expectation(predictions)
	e.Literal, err = casefile.Expectation(top.Key("expect"), written, slices.Sorted(maps.Keys(byRules)), checkFact)
	return err
}

// squashedRoot is the user that a server with root_squash takes root for.
const squashedRoot = 65534

// closedTo names a directory that the pod's listing would miss the inside of, if there is one.
func (e *experiment) closedTo(p *prediction) string {
	user := cmp.Or(ptr.Deref(e.Steps[p.step].Pod.RunAsUser, 0), either[int64](e.Volume.RootSquash, squashedRoot, 0))
	lister := ownership.Process{UID: user, GID: user, Groups: p.Groups}
	for _, tree := range []ownership.Tree{p.Tree, p.Outside} {
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			// Reading a file inside that anyone may read shows the right to search.
			alone := ownership.Tree{ownership.Root: tree[name], usualProbe: {Kind: ownership.File, Mode: 0o444}}
			if tree[name].Kind == ownership.Directory && (!lister.CanRead(alone, ownership.Root) || !lister.CanRead(alone, usualProbe)) {
				return name
			}
		}
	}
	return ""
}
