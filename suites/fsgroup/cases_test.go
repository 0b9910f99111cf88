package fsgroup

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/storage"
)

// settingsOn returns the settings of a cluster that is just as the case declares, and whose image has no accounts.
func settingsOn(kubernetes string, e *experiment) []setting {
	settings := e.asDeclared(version.MustParseGeneric(kubernetes))
	for at := range settings {
		settings[at].accounts = ownership.Accounts{}
	}
	return settings
}

func find(t *testing.T, id string) *experiment {
	t.Helper()
	all := catalogue()
	at := slices.IndexFunc(all, func(e experiment) bool { return e.ID == id })
	if at < 0 {
		t.Fatalf("there is no case %s", id)
	}
	return &all[at]
}

func TestCasesAreManyAndDistinct(t *testing.T) {
	wellFormed := regexp.MustCompile(`^fsgroup(/[a-z0-9]+(-[a-z0-9]+)*)+$`)
	owners := map[string]string{}
	all := catalogue()
	for _, e := range all {
		if !wellFormed.MatchString(e.info().ID) || !strings.HasSuffix(e.Summary, ".") {
			t.Errorf("%s: bad id, or the summary is no sentence", e.ID)
		}
		substance, err := json.Marshal(struct {
			Volume volume
			Steps  []step
			Probe  string
		}{e.Volume, e.Steps, e.Probe})
		if err != nil {
			t.Fatal(err)
		}
		for aspect, value := range map[string]string{"id": e.ID, "summary": e.Summary, "volume and steps": string(substance)} {
			if other, taken := owners[value]; taken {
				t.Errorf("%s has the same %s as %s", e.ID, aspect, other)
			}
			owners[value] = e.ID
		}
	}
	if len(all) < 200 {
		t.Errorf("there are only %d cases", len(all))
	}
}

func TestCasesAskOnlyForWhatTheRunnerDoes(t *testing.T) {
	for _, e := range catalogue() {
		spec := e.Volume.spec()
		if err := spec.Validate(); e.Volume.isStored() && err != nil {
			t.Errorf("%s: %v", e.ID, err)
		}
		for at, s := range e.Steps {
			for problem, found := range map[string]bool{
				"a step with no pod can only write":              s.Pod == nil && (len(s.Write) == 0 || s.Keep || s.Then != "" || s.Mount != mount{}),
				"a volume that the kubelet makes lasts one step": !e.Volume.isStored() && len(e.Steps) > 1,
				"only a private driver may change its policy":    s.SetPolicy != "" && spec.Driver.Private == "",
				"a second node needs a shared volume":            s.node() > 0 && !spec.Shared,
				"an interrupted walk needs a filled volume":      s.Interrupt != "" && !e.Steps[0].Fill,
				"only a claim can be marked read-only":           s.Mount.ClaimReadOnly && (spec.Kind == storage.CSIInline || spec.Ephemeral),
				"a pod that may not start must be the last":      s.MayBlock && at != len(e.Steps)-1,
				"a step that writes must see the whole volume":   len(s.Write) > 0 && s.Mount != mount{},
			} {
				if found {
					t.Errorf("%s, step %d: %s", e.ID, at, problem)
				}
			}
		}
	}
}

func TestEveryCaseReachesItsRuleOnEveryVersion(t *testing.T) {
	// A case for these two would need a storage network.
	tested := map[rules.Rule]bool{ownership.ISCSIWalked: true, ownership.FCWalked: true}
	for _, e := range catalogue() {
		tested[e.Rule] = true
		for _, kubernetes := range []string{"1.29.4", "1.34.3", "1.40.0"} {
			if _, err := e.expect(settingsOn(kubernetes, &e)); err != nil {
				t.Errorf("%s on %s: %v", e.ID, kubernetes, err)
			}
		}
		if e.JudgesData {
			tested[ownership.DataSurvives] = true
		}
	}
	// Only a vendor's driver is asked to copy or expand a volume.
	for _, e := range vendorCases(&storage.Subject{Class: "c"}) {
		for _, op := range e.operations() {
			tested[ownership.OwnershipKept], tested[ownership.CopyHoldsData] = true, tested[ownership.CopyHoldsData] || op.Copies()
		}
	}
	for _, rule := range ownership.Rules() {
		if !tested[rule] {
			t.Errorf("no case is about the rule %s", rule)
		}
	}
}

// walkShows reports whether, at the last mount that meets the case's rule, a walk would change what is there.
func walkShows(e *experiment, settings []setting) bool {
	for _, p := range slices.Backward(e.predict(settings)) {
		if !slices.Contains(p.rules, e.Rule) {
			continue
		}
		group := int64(fsGroup)
		if own := e.Steps[p.step].Pod.FSGroup; own != nil {
			group = *own
		}
		if e.Volume.plugin().HoldsContent() {
			p.before = e.Volume.project(p.kubelet, ownership.Pod{RunAsUser: e.Steps[p.step].Pod.RunAsUser}).Tree
		}
		return !maps.Equal(facts.Entries(p.before), facts.Entries(ownership.Walked(p.before, group)))
	}
	return false
}

func TestNoSeedLooksTheSameWalkedAndNotWalked(t *testing.T) {
	for _, e := range catalogue() {
		if !walkShows(&e, settingsOn("1.34.3", &e)) {
			t.Errorf("%s could not tell a walk from none", e.ID)
		}
	}
	untampered := experiment{
		Rule: ownership.RootMatches, Volume: csiFile.withDefaults(),
		Steps: []step{seed(), mountOnMismatch(), mountOnMismatch()},
	}
	if walkShows(&untampered, settingsOn("1.34.3", &untampered)) {
		t.Error("a second mount of a volume that nobody tampered with was taken to show something")
	}
}

func TestRulesAgreeWithTheLiterals(t *testing.T) {
	for _, e := range catalogue() {
		literal := e.Literal
		e.Literal = nil
		for _, kubernetes := range []string{"1.29.4", "1.34.3"} {
			predicted, err := e.expect(settingsOn(kubernetes, &e))
			if err != nil {
				t.Fatalf("%s: %v", e.ID, err)
			}
			for fact, value := range literal {
				if predicted[fact] != value {
					t.Errorf("%s on %s: %s is written as %q, and the rules give %q", e.ID, kubernetes, fact, value, predicted[fact])
				}
			}
		}
	}
}

func TestEveryClaimHasALiteralCase(t *testing.T) {
	claimed := map[string]bool{}
	for _, e := range catalogue() {
		for _, claim := range e.Claims {
			claimed[claim] = true
			if len(e.Literal) == 0 || !e.info().Has(cases.LabelClaims) {
				t.Errorf("%s has a claim, but no literal or no label", e.ID)
			}
		}
	}
	want := []string{"builtin-volumes", "dynamic-pv", "host-path", "policy-file", "policy-none", "policy-rwo", "root-match", "root-mismatch", "static-pv"}
	if got := slices.Sorted(maps.Keys(claimed)); !slices.Equal(got, want) {
		t.Errorf("got the claims %v, want %v", got, want)
	}
}

func TestVersionBoundariesShowInTheFacts(t *testing.T) {
	for _, test := range []struct{ id, fact, older, was, newer, is string }{
		{"claim/policy-none", "patch of fsGroupPolicy", "1.29.4", "refused", "1.30.0", "accepted"},
		{"policy/rwo-with-fs-type/fs-type/rwop", "root", "1.31.4", "0:1000 0750", "1.32.0", "0:2000 2770"},
		{"kubelet/progress-event", "event VolumePermissionChangeInProgress", "1.32.3", "none", "1.33.0", "present"},
	} {
		e := find(t, test.id)
		for kubernetes, want := range map[string]string{test.older: test.was, test.newer: test.is} {
			if got, err := e.expect(settingsOn(kubernetes, e)); err != nil || got[test.fact] != want {
				t.Errorf("%s on %s: %s is %q, want %q (%v)", test.id, kubernetes, test.fact, got[test.fact], want, err)
			}
		}
	}
}
