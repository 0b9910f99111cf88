// Package dns shows which queries each resolver in a pod sends, what it answers, and what that costs.
package dns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
)

// podsAtOnce keeps a small node busy without starving the servers.
const podsAtOnce = 8

type suite struct{ all []testCase }

// New returns the DNS suite.
func New() cases.Suite { return suite{all: allCases()} }

func allCases() []testCase {
	return slices.Concat(claimCases(), matrixCases(), searchCases(), policyCases(), configCases(), latencyCases())
}

func (suite) Name() string { return "dns" }

func (s suite) Cases() []cases.Info {
	infos := make([]cases.Info, len(s.all))
	for i, c := range s.all {
		infos[i] = c.Info
		// The shell serves the page that lookups lead to. The coredns role is used only if it is given.
		infos[i].Images = append(c.roles(), cluster.RoleShell, cluster.RoleCoreDNS)
	}
	return infos
}

func (s suite) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) (err error) {
	var dryRuns, live []testCase
	for _, c := range s.all {
		if !slices.Contains(ids, c.ID) {
			continue
		}
		switch missing := missingImage(env, c); {
		case missing != nil:
			report(failed(c, missing))
		case c.DryRun:
			dryRuns = append(dryRuns, c)
		default:
			live = append(live, c)
		}
	}
	if len(dryRuns)+len(live) == 0 {
		return nil
	}
	// The timed stage is a second Run, and needs namespaces of its own.
	purpose := "dns"
	if slices.ContainsFunc(live, func(c testCase) bool { return c.Repeat > 0 }) {
		purpose = "dns-timed"
	}
	site, err := newSite(ctx, env.Cluster, purpose)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.close(ctx)) }()

	for _, c := range dryRuns {
		report(site.dryRun(ctx, c))
	}
	groups := groupByPod(live)
	env.Progress(fmt.Sprintf("running %d DNS cases in %d pods", len(live), len(groups)))
	site.runGroups(ctx, groups, report)
	return ctx.Err()
}

func missingImage(env cases.Env, c testCase) error {
	for _, role := range c.roles() {
		if _, err := env.Cluster.Image(role); err != nil {
			return err
		}
	}
	return nil
}

// runGroups runs the untimed groups side by side, and then each timed one alone.
func (s *site) runGroups(ctx context.Context, groups []*group, report func(cases.Outcome)) {
	// The shared parts start alongside the first pods. Each case that needs one meets its error again.
	var shared sync.WaitGroup
	defer shared.Wait()
	for _, g := range groups {
		shared.Go(func() { _, _ = s.web() })
		if slices.ContainsFunc(g.cases, func(c testCase) bool { return c.Client != "" }) {
			shared.Go(func() { _ = s.servicesKnown() })
		}
		if slices.ContainsFunc(g.cases, testCase.needsOtherWeb) {
			shared.Go(func() { _, _ = s.otherWeb() })
		}
	}

	// What an interrupt cuts short is no finding. The runner accounts for the cases that stay unreported.
	unlessInterrupted := func(outcome cases.Outcome) {
		if outcome.Err == nil || ctx.Err() == nil {
			report(outcome)
		}
	}
	var running errgroup.Group
	running.SetLimit(podsAtOnce)
	for i, g := range groups {
		if !g.timed {
			running.Go(func() error {
				s.runGroup(ctx, fmt.Sprintf("client-%d", i), g, unlessInterrupted)
				return nil
			})
		}
	}
	_ = running.Wait() // Groups report their errors as outcomes.
	for i, g := range groups {
		if g.timed {
			s.runGroup(ctx, fmt.Sprintf("client-%d", i), g, unlessInterrupted)
		}
	}
}
