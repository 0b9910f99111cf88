// Package dns shows which queries each resolver in a pod sends, what it answers, and what that costs.
package dns

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/rules/resolver"
)

func allCases() []testCase {
	return slices.Concat(
		claimCases, matrixCases(), searchCases(), policyCases(), configCases(),
		wildcardCases(), truncationCases(), nameserverCases(), timeoutCases(), ipv6Cases(), latencyCases(),
	)
}

// testCase is one experiment, as plain data. With neither Client nor DryRun it reads the pod's resolv.conf.
type testCase struct {
	cases.Info
	Pod podSettings
	// DryRun only asks the API server whether it takes the pod.
	DryRun bool
	Client resolver.Client
	Name   string
	// AskClusterDNS names the cluster DNS on dig's command line, in a pod whose own nameserver is the node's.
	AskClusterDNS bool
	// Repeat is how many lookups to time inside one process.
	Repeat int
	// Rule, if set, is the rule that the case exists to show. Meeting another is an error.
	Rule string
	// Expect, if set, is judged in place of what the rules predict.
	Expect results.Facts
}

// podSettings are what a case asks of its pod. Cases that ask the same share one. The tags are the keys of a case file.
type podSettings struct {
	// Policy is empty in a case that is about the client. The pod then has ClusterFirst where the suite can read
	// the cluster's DNS log, and elsewhere None, with the same search list and a server of the suite's own.
	Policy      corev1.DNSPolicy `json:"dnsPolicy,omitempty"`
	HostNetwork bool             `json:"hostNetwork,omitempty"`
	Config      dnsConfig        `json:"dnsConfig,omitzero"`
	// NoUpstream gives the pod a server that cannot reach the outside world.
	NoUpstream bool `json:"noUpstream,omitempty"`
}

type dnsConfig struct {
	Nameservers []string `json:"nameservers,omitempty"`
	Search      []string `json:"searches,omitempty"`
	Options     []string `json:"options,omitempty"`
}

// Cases and facts hold these in place of what differs from run to run.
const (
	// ownNamespace holds the pod and its Services, and otherNamespace a second Service nginx.
	ownNamespace   = "NS"
	otherNamespace = "OTHER"
	// tracedServer is whichever nameserver's log the suite reads.
	tracedServer = "SERVER"
	// usualDomain stands in a case for the cluster's domain, whatever that is.
	usualDomain = "cluster.local"
	// nodeSuffix is the search list of the nodes that podproof creates.
	nodeSuffix = "node.podproof.test"
)

// The facts that nothing reads back. Package facts has the others.
const (
	factWarning = "warning"
	factAPI     = "api"
	factTimed   = "lookups timed"
	factOverTCP = "queries over TCP"
	factWaited  = "whole seconds waited"
)
