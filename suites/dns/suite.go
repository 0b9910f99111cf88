package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/lists"
)

// podsAtOnce keeps a small node busy without starving the servers.
const podsAtOnce = 8

type suite struct{ all []testCase }

// New returns the DNS suite.
func New() cases.Suite { return suite{all: allCases()} }

func (suite) Name() string { return "dns" }

func (s suite) Cases() []cases.Info {
	return lists.Map(s.all, func(c testCase) cases.Info {
		// The shell serves the page that lookups lead to. The coredns role is used only if it is given.
		c.Images = append(c.roles(), cluster.RoleShell, cluster.RoleCoreDNS)
		return c.Info
	})
}

func (s suite) find(id string) (testCase, error) {
	at := slices.IndexFunc(s.all, func(c testCase) bool { return c.ID == id })
	if at < 0 {
		return testCase{}, fmt.Errorf("the dns suite has no case %q", id)
	}
	return s.all[at], nil
}

func (s suite) Run(ctx context.Context, env cases.Env, ids []string, report func(cases.Outcome)) (err error) {
	var dryRuns, live group
	for _, c := range s.all {
		missing := cmp.Or(lists.Map(append(c.roles(), cluster.RoleShell), func(role cluster.Role) error {
			_, err := env.Cluster.Image(role)
			return err
		})...)
		switch {
		case !slices.Contains(ids, c.ID):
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
	shared := newSetUp(ctx, env.Cluster, env.Cluster.Owned())
	defer func() { err = errors.Join(err, shared.close(ctx)) }()
	purpose, atOnce := "dns", podsAtOnce
	// The timed cases are a stage of their own, and so a second Run, which needs other namespaces.
	if slices.ContainsFunc(live, testCase.timed) {
		purpose, atOnce = "dns-timed", 1
	}
	if err := shared.begin(ctx, purpose, live); err != nil {
		return err
	}
	for _, c := range dryRuns {
		report(shared.dryRun(ctx, c))
	}
	groups := lists.GroupBy(live, func(c testCase) string { return fmt.Sprintf("%#v", c.Pod) })
	env.Progress("running " + inert.Count(len(live), "DNS case") + " in " + inert.Count(len(groups), "pod"))
	shared.runGroups(ctx, groups, atOnce, func(outcome cases.Outcome) {
		// What an interrupt cuts short is no finding. The runner accounts for the cases that stay unreported.
		if outcome.Err == nil || ctx.Err() == nil {
			report(outcome)
		}
	})
	return ctx.Err()
}

// begin creates the namespaces and the Services.
func (s *setUp) begin(ctx context.Context, purpose string, live group) error {
	if s.cluster.Namespace() != "" {
		return cluster.UnavailableError("the DNS cases need two namespaces of their own; leave out --namespace, and allow creating namespaces")
	}
	if err := s.readKubelet(ctx); err != nil {
		return err
	}
	if len(s.kubelet.ClusterDNS) == 0 {
		return cases.NotApplicableError("the kubelet names no cluster DNS")
	}
	if err := s.createNamespaces(ctx, purpose); err != nil {
		return err
	}
	return s.createServices(ctx, live)
}

func (s *setUp) runGroups(ctx context.Context, groups []group, atOnce int, report func(cases.Outcome)) {
	// The shared parts start alongside the first pods. Each case that needs one meets its error again.
	var early sync.WaitGroup
	defer early.Wait()
	for _, g := range groups {
		early.Go(func() { _, _ = s.web() })
		if slices.ContainsFunc(g, func(c testCase) bool { return c.Client != "" }) {
			early.Go(func() { _ = s.servicesKnown() })
		}
		if slices.ContainsFunc(g, testCase.needsOtherWeb) {
			early.Go(func() { _ = s.otherWeb() })
		}
	}
	// The largest group takes longest.
	slices.SortStableFunc(groups, func(a, b group) int { return len(b) - len(a) })
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, g := range groups {
		running.Go(func() error {
			if err := s.runGroup(ctx, fmt.Sprintf("client-%d", i), g, report); err != nil {
				for _, c := range g {
					report(failed(c, err))
				}
			}
			return nil
		})
	}
	_ = running.Wait() // Groups report their errors as outcomes.
}
