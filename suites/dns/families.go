package dns

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"

	"github.com/podproof/podproof/framework/cases"
)

// Two Services exist only in a run that asks for one, and on a cluster that can have them. The web pod is behind both.
const (
	ipv6Service, dualService = "six", "dual"
	// These stand for their addresses in facts.
	ofIPv6Service, ofDualByIPv4, ofDualByIPv6 = "Service six", "Service dual by IPv4", "Service dual by IPv6"
)

// familyService is the one of the two that the case looks up, or "".
func (c testCase) familyService() string {
	if first, _, _ := strings.Cut(c.Name, "."); first == ipv6Service || first == dualService {
		return first
	}
	return ""
}

// createFamilyServices learns the cluster's families from the addresses of a Service that takes all it can get.
func (s *setUp) createFamilyServices(ctx context.Context) error {
	s.cluster.Step("Create a Service with both IP families, and one with only IPv6.")
	s.cluster.Note("It needs a cluster with IPv6, such as one of `--kind-config dual-stack`.")
	dual, single := service(s.namespace, dualService), service(s.namespace, ipv6Service)
	dual.Spec.IPFamilyPolicy, single.Spec.IPFamilies = new(corev1.IPFamilyPolicyPreferDualStack), []corev1.IPFamily{corev1.IPv6Protocol}
	if err := s.cluster.Create(ctx, dual); err != nil || s.cluster.Live() && !slices.ContainsFunc(dual.Spec.ClusterIPs, netutils.IsIPv6String) {
		return err
	}
	err := s.cluster.Create(ctx, single)
	s.familyIPs = map[string][]string{ipv6Service: single.Spec.ClusterIPs, dualService: dual.Spec.ClusterIPs}
	return err
}

// lacksFamily says why the case's Service is not as the case means it.
func (l *layout) lacksFamily(c testCase) error {
	switch name := c.familyService(); {
	case name == ipv6Service && len(l.familyIPs[name]) == 0:
		return cases.NotApplicableError("the cluster has no IPv6; --kind-config dual-stack or ipv6 makes one that has")
	case name == dualService && len(l.familyIPs[name]) < 2:
		return cases.NotApplicableError("the cluster has one IP family; --kind-config dual-stack makes one with both")
	}
	return nil
}

// familyRoles names the two Services' addresses.
func (l *layout) familyRoles() map[string]string {
	roles := map[string]string{}
	for _, address := range l.familyIPs[ipv6Service] {
		roles[address] = ofIPv6Service
	}
	for _, address := range l.familyIPs[dualService] {
		if roles[address] = ofDualByIPv4; netutils.IsIPv6String(address) {
			roles[address] = ofDualByIPv6
		}
	}
	return roles
}

// addressType is nslookup's flag for the addresses that the usual Services have.
func (l *layout) addressType() string {
	if netutils.IsIPv6String(l.serviceIP) {
		return "-type=aaaa"
	}
	return "-type=a"
}
