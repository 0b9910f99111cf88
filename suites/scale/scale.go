// Package scale measures what the kubelet's ownership walk costs as a volume grows.
package scale

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/storage"
)

const (
	suiteName = "scale"
	claim     = "slow-start"
	// growthSpan is the least ratio of two rungs whose walks noise cannot put in the wrong order.
	growthSpan = 10
)

type suite struct{ options Options }

// New returns the suite for options that Validate accepts.
func New(options Options) cases.Suite { return suite{options} }

// ForDriver returns the ladder on the class of the Storage's Subject. The options' Backends and Class play no part.
func ForDriver(options Options) cases.Suite {
	options.Backends, options.Class, options.underTest = []string{backendClass}, "", true
	return suite{options}
}

func (suite) Name() string { return suiteName }

func (s suite) Cases() []cases.Info {
	var infos []cases.Info
	for _, p := range s.options.plans() {
		infos = append(infos, p.cases()...)
	}
	return infos
}

func (s suite) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) error {
	if err := s.options.Validate(); err != nil {
		return err
	}
	for _, p := range s.options.plans() {
		work := p.selected(ids)
		if len(work.ids) == 0 {
			continue
		}
		newLadder(env, s.options, work, report).run(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// cell is one mode at one rung.
type cell struct {
	files int
	mode  mode
}

func (p plan) id(name string) string { return suiteName + "/" + p.backend.name + "/" + name }
func (p plan) cellID(c cell) string  { return p.id(c.mode.name + "/" + strconv.Itoa(c.files)) }
func (p plan) growthID() string      { return p.id("growth") }
func (p plan) eventID() string       { return p.id("progress-event") }

func (p plan) cells() []cell {
	var cells []cell
	for _, files := range p.rungs {
		for _, m := range p.modes {
			cells = append(cells, cell{files, m})
		}
	}
	return cells
}

func (p plan) showsGrowth() bool {
	return slices.Contains(p.modes, always) && p.rungs[len(p.rungs)-1] >= growthSpan*p.rungs[0]
}

func (p plan) cases() []cases.Info {
	var infos []cases.Info
	for _, c := range p.cells() {
		summary := fmt.Sprintf(c.mode.summary, grouped(c.files), p.backend.description)
		infos = append(infos, p.info(p.cellID(c), summary, c.mode == always || c.mode == rootMatching || c.mode == policyNone))
	}
	if p.showsGrowth() {
		infos = append(infos, p.info(p.growthID(), "The walk on "+p.backend.description+" grows with the number of files.", true))
	}
	summary := "A walk of over 30 seconds on " + p.backend.description + " shows in the pod's events from Kubernetes 1.33."
	return append(infos, p.info(p.eventID(), summary, false, cases.LabelSlow))
}

func (p plan) info(id, summary string, claimed bool, labels ...string) cases.Info {
	var claims []string
	if claimed && p.backend.proves {
		labels, claims = append(labels, cases.LabelClaims), []string{claim}
	}
	if p.backend.spec.MountsNFS() {
		labels = append(labels, cases.LabelNFS)
	}
	if p.backend.spec.Kind == storage.UnderTest {
		labels = append(labels, cases.LabelClass)
	}
	return cases.Info{ID: id, Summary: summary, Labels: append(labels, cases.LabelTimed), Claims: claims, Images: p.backend.spec.Images()}
}

// work is what a selection needs of one plan.
type work struct {
	plan
	ids []string
	// climb holds the selected cells and those that the growth case needs, in order.
	climb []cell
}

func (p plan) selected(ids []string) work {
	w := work{plan: p}
	for _, info := range p.cases() {
		if slices.Contains(ids, info.ID) {
			w.ids = append(w.ids, info.ID)
		}
	}
	for _, c := range p.cells() {
		if slices.Contains(w.ids, p.cellID(c)) || c.mode == always && slices.Contains(w.ids, p.growthID()) {
			w.climb = append(w.climb, c)
		}
	}
	return w
}

func (w work) uses(m mode) bool {
	return slices.ContainsFunc(w.climb, func(c cell) bool { return c.mode == m })
}

// grouped writes 1000000 as 1,000,000.
func grouped[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
