package dns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/facts"
	"github.com/podproof/podproof/framework/recipe"
	"github.com/podproof/podproof/framework/results"
)

// WriteOut implements recipe.Author. It sets the case up as on a cluster whose CoreDNS must stay as it is.
func (s suite) WriteOut(ctx context.Context, id string, script *recipe.Script) error {
	c, err := s.find(id)
	if err != nil {
		return err
	}
	shared := newSetUp(ctx, script.Cluster, false)
	defer shared.stopTracing()
	if err := errors.Join(shared.describeIn(script, c), shared.createNamespaces(ctx, "dns")); err != nil {
		return err
	}
	if c.DryRun {
		script.Step(stepOffer)
		script.Heading("api")
		// A refusal is an answer.
		script.Submit("pod", "create --dry-run=server 2>&1", shared.dryRunPod(c))
		script.MayFail()
		return nil
	}
	if c.Client != "" || shared.usesOwnServer(c.Pod) || c.Pod.faulty() {
		if err := shared.printServices(ctx, script, c); err != nil {
			return err
		}
	}
	p, err := shared.newClient("client", group{c})
	if err != nil {
		return err
	}
	if _, err := p.start(ctx, c.timed()); err != nil {
		return err
	}
	if c.Client != "" {
		return p.printLookup(ctx, script, c)
	}
	script.Heading("events")
	_, err = script.Cluster.Events(ctx, p.pod)
	return err
}

// describeIn gives the expectation of a run, and notes where the commands will show another.
func (s *setUp) describeIn(script *recipe.Script, c testCase) error {
	kubernetes := s.cluster.Node().Kubelet
	run, byHand := expectOffline(c, true, kubernetes), expectOffline(c, false, kubernetes)
	script.Rule, script.Statement, script.Basis, script.Expected = run.Rule.Name, run.Rule.Sentence, run.Rule.Basis, run.Expected
	switch {
	case c.DryRun:
	case s.usesOwnServer(c.Pod):
		script.Note("The cluster's CoreDNS is left as it is, so the pod asks one of its own, which logs every query and stands in for the outside world.")
	case c.Client != "":
		script.Note("The cluster's CoreDNS is left as it is, so the commands show the answer and not the queries.")
	}
	for _, d := range results.Compare(run.Expected, byHand.Expected) {
		if d.Observed != results.Absent && d.Fact != facts.DNSNameservers {
			script.Note(fmt.Sprintf("By hand, %s is: %s.", d.Fact, strings.ReplaceAll(d.Observed, "\n", ", ")))
		}
	}
	return run.Err
}

func (s *setUp) printServices(ctx context.Context, script *recipe.Script, c testCase) error {
	err := errors.Join(s.readKubeDNS(ctx), s.createServices(ctx, group{c}))
	_, webErr := s.web()
	if c.needsOtherWeb() {
		err = errors.Join(err, s.otherWeb())
	}
	err = errors.Join(err, webErr, s.servicesKnown())
	script.Heading("addresses")
	script.Run(script.Kubectl(s.namespace, "get", "services"), script.Kubectl(s.other, "get", "services"), script.Kubectl(s.namespace, "get", "pods", "-o", "wide"))
	return err
}

// printLookup makes the lookup once, and shows what the server's log gained meanwhile. A reader needs no marks.
func (p *client) printLookup(ctx context.Context, script *recipe.Script, c testCase) error {
	if c.Client.Connects() {
		script.Step("Read the addresses of the Services.")
		address := func(variable, namespace string) string {
			return script.Variable(variable, script.Kubectl(namespace, "get", "service/nginx", "-o", "jsonpath={.spec.clusterIP}"))
		}
		p.serviceIP, p.otherServiceIP = address("IN_NS", p.namespace), address("IN_OTHER", p.other)
	}
	traced, err := p.serverFor(c.Pod)
	if _, notReady := p.prepare(ctx, group{c}); err != nil || notReady != nil {
		return errors.Join(err, notReady)
	}
	o, in, name := p.observer(c), container(programs[c.Client].role), p.expand(c.Name)
	answer := script.Exec(p.pod, in, slices.Concat(o.command, []string{target(c.Client, name)})...)
	script.Step(c.lookupStep())
	if traced.pod != nil {
		script.Run("sleep 1", "EARLIER=$("+script.Kubectl(p.namespace, "logs", traced.pod.Name)+" | wc -l)")
	}
	script.Heading("answer")
	if o.stalls {
		script.Run("date +%T")
		defer script.Run("date +%T")
	}
	script.Run(answer + ` 2>&1 && echo "exit code: 0" || echo "exit code: $?"`)
	if traced.pod != nil {
		script.Heading("queries")
		script.Run("sleep 1", script.Kubectl(p.namespace, "logs", traced.pod.Name)+` | tail -n "+$((EARLIER + 1))"`)
	}
	if c.timed() {
		script.Step(c.timingStep())
		script.Heading("microseconds")
		script.Run(fmt.Sprintf("%s $(yes %s | head -n %d) | xargs", script.Exec(p.pod, in, o.stopwatch()...), script.Words(name), c.Repeat+1))
	}
	return nil
}
