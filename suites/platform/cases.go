// Package platform reproduces two things that hosted platforms do: a managed DaemonSet that undoes your edits,
// and an API server that admits only a bastion. It needs a kind cluster of podproof's own, with two nodes.
package platform

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
)

const (
	// LabelPrivate marks a case of the private cluster.
	LabelPrivate = "private"

	factListing     = "listing pods"
	factCarried     = "in the proxy's log"
	factOldNode     = "pods on the old node"
	factTaintedNode = "pods on the tainted node"
	afterRevert     = "after the platform's next pass: "
	afterFix        = "with a node selector: "
	afterTaint      = "after the taint: "
	timesOut        = "times out"
)

// The DaemonSet comes last, because its taints evict pods.
var groups = []group{
	{name: "egress", labels: []string{LabelPrivate}, images: []cluster.Role{cluster.RoleShell, cluster.RoleBastion}, setUp: setUpEgress, cases: egressCases},
	{name: "bastion", labels: []string{LabelPrivate}, images: bastionImages, setUp: setUpBastion, cases: bastionCases},
	{name: "daemonset", images: []cluster.Role{cluster.RoleShell, cluster.RoleGlibc}, setUp: setUpPool, cases: daemonSetCases},
}

var egressCases = []testCase{{
	ID: "nat-gateway", Claim: "private-egress", Rule: ruleNAT, Observe: callOutside,
	Summary: "A pod on a private node reaches an outside server only through a NAT gateway, whose address the server then sees.",
	Expect:  results.Facts{"without NAT": timesOut, "with NAT": "the server saw 203.0.113.1"},
}}

var passesThroughProxy = results.Facts{
	"exit code": "0", "fsgroup": "pass", "dns": "pass", "scale": "pass", "walk timed by": results.MethodMetric, factCarried: "true",
}

var bastionCases = []testCase{
	{
		ID: "direct", Claim: "private-direct", Rule: ruleFiltered, Observe: listPods(false),
		Summary: "kubectl, connecting directly to an API server that admits only the bastion, times out.",
		Expect:  results.Facts{factListing: timesOut, factCarried: "false"},
	},
	{
		ID: "https-proxy", Claim: "private-proxy", Rule: ruleProxied, Observe: listPods(true),
		Summary: "The same kubectl lists pods once HTTPS_PROXY names the bastion.",
		Expect:  results.Facts{factListing: "works", factCarried: "true"},
	},
	{
		ID: "podproof-direct", Rule: ruleFiltered, Observe: runDirectly, Parallel: true,
		Summary: "podproof gives up on that API server within 15 s, and suggests a proxy.",
		Expect:  results.Facts{"exit code": "3", "within 15 s": "true", "suggests a proxy": "true"},
	},
	{
		ID: "podproof-https-proxy", Rule: ruleProxied, Observe: runThroughProxy(byVariable), Expect: passesThroughProxy, Parallel: true,
		Summary: "Cases that use logs, watches, exec and metrics pass through the bastion, named by HTTPS_PROXY.",
	},
	{
		ID: "podproof-proxy-url", Rule: ruleProxied, Observe: runThroughProxy(byKubeconfig), Expect: passesThroughProxy, Parallel: true,
		Summary: "They also pass with the bastion named by the kubeconfig's proxy-url.",
	},
}

var daemonSetCases = []testCase{
	{
		ID: "managed-revert", Claim: "managed-revert", Rule: ruleReapplied, Observe: editByHand,
		Summary: "A managed DaemonSet skips a tainted node, and a stand-in for the platform's addon manager undoes a toleration added by hand.",
		Expect: results.Facts{
			factOldNode: "1", factTaintedNode: "0", "tolerates after the edit": "true",
			afterRevert + "tolerates": "false", afterRevert + factOldNode: "1", afterRevert + factTaintedNode: "0",
		},
	},
	{
		ID: "clone-tolerates", Claim: "clone-tolerates", Rule: ruleTolerates, Observe: cloneBeside,
		Summary: "A clone that kustomize builds from the live object runs on the tainted node, and the original is unchanged.",
		Expect: results.Facts{
			factOldNode: "0", factTaintedNode: "1", "name": "pool-agent-clone", "selector": "app=agent-clone", "container": "agent-clone",
			"original": "unchanged",
		},
	},
	{
		ID: "clone-doubles", Claim: "clone-tolerates", Rule: ruleOnlyAdmits, Observe: doubleAndFix,
		Summary: "Without a node selector the clone also runs beside the original on the old node; adding one removes it there.",
		Expect:  results.Facts{factOldNode: "1", factTaintedNode: "1", afterFix + factOldNode: "0", afterFix + factTaintedNode: "1"},
	},
	{
		ID: "wrong-value", Rule: ruleValue, Observe: placed(wrongValue),
		Summary: "A toleration with the taint's key and another value admits nothing.",
		Expect:  results.Facts{factOldNode: "0", factTaintedNode: "0"},
	},
	{
		ID: "no-schedule-keeps", Rule: ruleNoSchedule, Observe: laterTaint(corev1.TaintEffectNoExecute, corev1.TaintEffectNoSchedule),
		Summary: "A NoSchedule taint that comes later leaves a running pod where it is.",
		Expect:  results.Facts{factTaintedNode: "1", afterTaint + factTaintedNode: "1", afterTaint + "same pod": "true"},
	},
	{
		ID: "no-execute-evicts", Rule: ruleNoExecute, Observe: laterTaint(corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute),
		Summary: "A NoExecute taint evicts a clone whose toleration names only NoSchedule.",
		Expect:  results.Facts{factTaintedNode: "1", afterTaint + factTaintedNode: "0"},
	},
	{
		ID: "no-execute-tolerated", Rule: ruleTolerates, Observe: placedUnderNoExecute,
		Summary: "The overlay's toleration names no effect, so the clone also runs under a NoExecute taint.",
		Expect:  results.Facts{factOldNode: "0", factTaintedNode: "1"},
	},
	{
		ID: "clone-drift", Claim: "clone-drift", Rule: ruleCloneIsCopy, Observe: drift,
		Summary: "When the original changes, a new export and `kubectl diff -k` show it, and `kubectl apply -k` converges.",
		Expect: results.Facts{
			"diff before": "none", "diff after the original changed": "-value: \"1\"\n+value: \"2\"",
			"diff after apply": "none", "release in the clone's pod": "2",
		},
	},
}
