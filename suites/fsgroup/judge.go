package fsgroup

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// outcome sets what the trial saw beside what the rules expect. cases.Judge makes the verdict of it.
func (t *trial) outcome() cases.Outcome {
	o := cases.Outcome{
		ID: name + "/" + t.ID, Err: t.err, Rule: t.Rule, Steps: t.sentences,
		Observed: results.Facts{}, Details: t.details, Events: t.events, Took: time.Since(t.began),
	}
	reached := 0
	for _, v := range t.views {
		reached = max(reached, v.step+1)
		for fact, value := range t.word(&v) {
			either(t.isChance(v.step, fact), o.Details, o.Observed)[v.Look.Key(fact)] = value
		}
	}
	switch {
	case t.Vendor != nil:
		// A broken promise stands, whatever it then did to the later steps.
		predictions := slices.DeleteFunc(t.predict(t.settings[:reached]), func(p prediction) bool { return !t.hasViewOf(p.step) })
		o.Expected, o.Undocumented = t.expectation(predictions)
		o.Undocumented = withAppends(&o)
		t.conclude(&o, predictions)
	case t.err == nil:
		o.Expected, o.Err = t.expect(t.settings)
	}
	o.Details[facts.DetailRule] = o.Rule.Sentence
	if t.stored != nil {
		o.Driver = t.stored.Driver
	}
	for _, node := range t.nodes {
		o.Emulated = o.Emulated || node.Emulated
		if note := ownership.VersionNote(node.Kubelet); note != "" {
			o.Details["version"] = note
		}
	}
	return o
}

// expect returns the facts of a whole case, or an error if its set-up does not lead to its rule.
func (e *experiment) expect(settings []setting) (results.Facts, error) {
	predictions := e.predict(settings)
	if reached := rulesOf(predictions); !slices.Contains(reached, e.Rule) {
		return nil, fmt.Errorf("the case is about the rule %s, but its set-up leads to %v", e.Rule, reached)
	}
	expected, _ := e.expectation(predictions)
	return expected, nil
}

func rulesOf(predictions []prediction) (reached []rules.Rule) {
	for _, p := range predictions {
		reached = append(reached, p.rules...)
	}
	return reached
}

// expectation returns the facts that the rules and the case's literals call for, and which of them nobody has promised.
func (e *experiment) expectation(predictions []prediction) (expected results.Facts, undocumented []string) {
	expected = results.Facts{}
	for _, p := range predictions {
		for fact, value := range e.word(&p.view) {
			if e.isChance(p.step, fact) || e.Vendor != nil && !e.judges(&p, fact) {
				continue
			}
			expected[p.Look.Key(fact)] = either(fact == factApplied, yes, value)
			if e.Vendor != nil && !e.promises(&p, fact, value) {
				undocumented = append(undocumented, p.Look.Key(fact))
			}
		}
	}
	maps.Copy(expected, e.Literal)
	// What a case writes out is its author's promise.
	undocumented = slices.DeleteFunc(undocumented, func(fact string) bool { return e.Literal[fact] != "" })
	slices.Sort(undocumented)
	return expected, undocumented
}

// word gives the facts of a view, be it observed or predicted.
func (e *experiment) word(v *view) results.Facts {
	if e.Vendor != nil {
		return e.vendorFacts(v)
	}
	return v.Facts()
}

// isChance reports whether the fact turns on something that the cluster does not show. It is then recorded, and not judged.
func (e *experiment) isChance(at int, fact string) bool {
	switch {
	case e.Volume.isImage():
		// The runtime makes the root of an image.
		return fact == facts.VolumeRoot
	case e.Volume.options().MountedReadOnly && e.Volume.FileSystem == "":
		// On a directory ro is only a flag of the mount, which runc clears from 1.2. No node reports its runc.
		return fact == facts.VolumeNewFile || strings.HasPrefix(fact, facts.VolumeWrite)
	}
	// An unfinished walk may have reached any entry but the root, which comes last.
	return e.leftUnfinished(at) && fact != facts.VolumeRoot && fact != facts.VolumeNewFile
}
