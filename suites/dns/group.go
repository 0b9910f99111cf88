package dns

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

const stepStart = "Start the pod, and read its resolv.conf."

func (c testCase) lookupStep() string {
	return "Look up " + c.Name + " with " + programs[c.Client].title + "."
}

func (c testCase) timed() bool { return c.Repeat > 0 }

func (c testCase) needsOtherWeb() bool {
	return c.Client.Connects() && strings.Contains(c.Name, otherNamespace)
}

func (c testCase) asksForLarge() bool { return strings.HasPrefix(c.Name+".", largeService+".") }

// roles lists the images that the case needs in its pod.
func (c testCase) roles() []cluster.Role {
	roles := []cluster.Role{cmp.Or(programs[c.Client].role, cluster.RoleShell)}
	if c.timed() || c.Pod.faulty() {
		roles = append(roles, cluster.RoleHelper)
	}
	if c.Client.Connects() {
		roles = append(roles, cluster.RoleShell)
	}
	return roles
}

// group is cases that share a pod, or within a pod a command.
type group []testCase

// client is a group's pod.
type client struct {
	*setUp
	pod *corev1.Pod
	at  situation
	// conf describes the resolv.conf that the pod really has.
	conf results.Facts
}

// newClient starts a server of the suite's own, if the pod needs its address. The cluster's may restart meanwhile.
func (s *setUp) newClient(name string, g group) (*client, error) {
	settings, own := g[0].Pod, &server{}
	if s.usesOwnServer(settings) {
		var err error
		if own, err = s.serverFor(settings); err != nil {
			return nil, err
		}
	}
	p := &client{setUp: s, at: situation{server: s.tracedAddress(settings, own.address)}}
	roles := slices.Sorted(slices.Values(slices.Concat(lists.Map(g, testCase.roles)...)))
	p.pod = s.clientPod(name, s.podFor(settings, p.at.server), slices.Compact(roles)...)
	if settings.faulty() {
		p.addFaultyServers()
	}
	if g[0].timed() {
		mountEverywhere(p.pod, scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	return p, nil
}

// start returns what dns-settings printed.
func (p *client) start(ctx context.Context, timed bool) (string, error) {
	p.cluster.Step(stepStart)
	if err := p.startPod(ctx, p.pod); err != nil {
		return "", err
	}
	if timed {
		share := cluster.Command{Container: container(cluster.RoleHelper), Args: []string{"cp", helperPath, stopwatchPath}}
		if _, err := p.cluster.Run(ctx, p.pod, share); err != nil {
			return "", err
		}
	}
	p.cluster.Heading("resolv.conf")
	return p.cluster.Run(ctx, p.pod, cluster.Command{Container: p.pod.Spec.Containers[0].Name, Args: fixtures.Script("dns-settings")})
}

// runGroup reports each of the group's cases. If their pod cannot be made ready, it reports none and returns why.
func (s *setUp) runGroup(ctx context.Context, name string, g group, report func(cases.Outcome)) error {
	p, err := s.newClient(name, g)
	if err != nil {
		return err
	}
	release, err := s.cluster.Reserve(ctx, p.pod, s.cluster.Node())
	if err != nil {
		return err
	}
	defer release()
	// close repeats the removal, and reports a failure.
	defer func() { _ = s.cluster.DeletePod(ctx, p.pod, s.timeout()) }()

	started := time.Now()
	text, err := p.start(ctx, g[0].timed())
	if err != nil {
		return err
	}
	if _, err := s.web(); err != nil {
		return err
	}
	p.at.noIPv6, p.conf = !strings.Contains(text, "# ipv6"), s.confFacts(resolver.Parse(text), p.at.server)
	var running sync.WaitGroup
	defer running.Wait()
	for _, batch := range lists.GroupBy(g, func(c testCase) string { return fmt.Sprint(c.Client, c.AskClusterDNS) }) {
		// No trace is read behind faulty servers, so their clients can wait side by side.
		if g[0].Pod.faulty() {
			running.Go(func() { p.runBatch(ctx, batch, started, report) })
			continue
		}
		p.runBatch(ctx, batch, started, report)
		started = time.Now()
	}
	return nil
}

func (p *client) runBatch(ctx context.Context, batch group, started time.Time, report func(cases.Outcome)) {
	run := p.lookUp
	if batch[0].Client == "" {
		run = p.readWarning
	}
	for _, outcome := range run(ctx, batch) {
		outcome.Steps, outcome.Took = slices.Insert(outcome.Steps, 0, stepStart), time.Since(started)/time.Duration(len(batch))
		if len(results.Compare(outcome.Expected, outcome.Observed)) > 0 {
			outcome.Events = p.cluster.EventLines(ctx, p.pod)
		}
		report(outcome)
	}
}

// readWarning runs the cases that are about resolv.conf alone.
func (p *client) readWarning(ctx context.Context, batch group) []cases.Outcome {
	sent, err := p.cluster.HadEvent(ctx, p.pod, formingEvent, p.timeout())
	return lists.Map(batch, func(c testCase) cases.Outcome {
		outcome := p.expect(c, p.at)
		outcome.Steps, outcome.Err = []string{"Look for the kubelet's warning in the pod's events."}, cmp.Or(err, outcome.Err)
		outcome.Observed = maps.Clone(p.conf)
		outcome.Observed[factWarning] = warningFact(sent)
		return outcome
	})
}

// lookUp runs the cases of one command.
func (p *client) lookUp(ctx context.Context, batch group) []cases.Outcome {
	o, at := p.observer(batch[0]), p.at
	var err error
	if at.version, err = o.version(ctx); err != nil {
		return lists.Map(batch, func(c testCase) cases.Outcome { return failed(c, err) })
	}
	outcomes := lists.Map(batch, func(c testCase) cases.Outcome { return p.expect(c, at) })
	var names []string
	for i, c := range batch {
		if outcomes[i].Err == nil {
			names = append(names, p.expand(c.Name))
		}
	}
	if len(names) == 0 {
		return outcomes
	}
	if p.pod.Spec.HostNetwork {
		p.hostNetwork.Lock()
		defer p.hostNetwork.Unlock()
	}
	var runs map[string][]run
	if o.trace, err = p.prepare(ctx, batch); err == nil {
		runs, err = o.observe(ctx, names)
	}
	for i, c := range batch {
		if outcome := &outcomes[i]; outcome.Err == nil && err == nil {
			outcome.Details[facts.DNSClientVersion] = at.version.String()
			outcome.Err = p.record(ctx, o, c, runs[p.expand(c.Name)], outcome)
		} else {
			outcome.Err = cmp.Or(outcome.Err, err)
		}
	}
	return outcomes
}

func (p *client) observer(c testCase) observer {
	o := observer{setUp: p.setUp, pod: p.pod, client: c.Client, command: programs[c.Client].command, stalls: c.Pod.faulty() && programs[c.Client].fixedTimers}
	if c.AskClusterDNS {
		o.command = slices.Concat(o.command, []string{"@" + p.kubelet.ClusterDNS[0]})
	}
	return o
}

// record adds to the outcome what the runs of the case's name showed.
func (p *client) record(ctx context.Context, o observer, c testCase, runs []run, outcome *cases.Outcome) error {
	outcome.Steps = []string{c.lookupStep()}
	maps.Copy(outcome.Details, results.Facts{
		facts.DNSName: c.Name, facts.DNSCommand: cmp.Or(programs[c.Client].shown, strings.Join(o.command, " ")) + " " + target(c.Client, c.Name),
		"output": p.abstract(strings.TrimSpace(runs[len(runs)-1].output)), "runs": strconv.Itoa(len(runs)),
	})
	result, queries, err := o.describe(runs)
	if err != nil {
		return err
	}
	outcome.Observed = result.Facts()
	maps.Copy(outcome.Observed, p.conf)
	switch {
	case c.timed():
		return o.measure(ctx, c, outcome)
	case o.stalls:
		outcome.Observed[factWaited] = strconv.Itoa(runs[len(runs)-1].waited)
	case o.trace == nil:
	case c.Client == resolver.BusyBox128:
		// It also looks up each address in reverse, which makes its queries specific to the run.
		maps.Copy(outcome.Details, queries.Facts())
	default:
		outcome.Steps = append(outcome.Steps, "Read its queries from the server's log.")
		maps.Copy(outcome.Observed, queries.Facts())
		if c.asksForLarge() {
			outcome.Observed[factOverTCP] = strconv.Itoa(runs[len(runs)-1].overTCP)
		}
	}
	return nil
}

// prepare waits for all that the batch's lookups depend on, and returns the log that shows their queries, if one does.
func (p *client) prepare(ctx context.Context, batch group) (*trace, error) {
	traced, err := p.serverFor(batch[0].Pod)
	if err == nil {
		err = p.servicesKnown()
	}
	if err == nil && slices.ContainsFunc(batch, testCase.needsOtherWeb) {
		if err = p.otherWeb(); err == nil {
			err = p.awaitPage(ctx, p.otherServiceIP)
		}
	}
	if err == nil && batch[0].Client.Connects() {
		err = p.awaitPages(ctx, batch)
	}
	if err == nil && slices.ContainsFunc(batch, testCase.asksForLarge) {
		err = p.large()
	}
	if err != nil {
		return nil, err
	}
	if batch[0].Pod.faulty() {
		return nil, p.awaitFaultyServers(ctx)
	}
	if batch[0].timed() {
		// Streaming the log would compete with the lookups for the CPU, and no case of a timed Run reads it.
		p.stopTracing()
		return nil, nil
	}
	return traced.trace, nil
}

// awaitPages waits for the Services of the pod's own namespace. A node's proxy learns each IP family by itself.
func (p *client) awaitPages(ctx context.Context, batch group) error {
	addresses := []string{p.serviceIP}
	for _, c := range batch {
		addresses = append(addresses, p.familyIPs[c.familyService()]...)
	}
	for _, address := range addresses {
		if err := p.awaitPage(ctx, address); err != nil {
			return err
		}
	}
	return nil
}

func (p *client) awaitPage(ctx context.Context, address string) error {
	wget := []string{"wget", "-T", "1", "-O", "-", target(resolver.HTTP, address)}
	return p.await(ctx, "the Service's address leads to its pod", cluster.Command{Container: container(cluster.RoleShell), Args: wget})
}

// await repeats the command until it succeeds.
func (p *client) await(ctx context.Context, condition string, command cluster.Command) error {
	p.cluster.Step("Wait until " + condition + ", so that a failure says something of DNS.")
	err := p.cluster.Until(ctx, p.timeout(), func(ctx context.Context) (bool, error) {
		output, err := p.cluster.Exec(ctx, p.pod, command)
		return err == nil && output.ExitCode == 0, err
	})
	if err != nil {
		return fmt.Errorf("wait until %s: %w", condition, err)
	}
	return nil
}
