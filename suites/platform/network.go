package platform

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
)

// theNode is the control plane's own network namespace. Every other one is made inside that node's container,
// so no link, route or rule is ever on the host.
const theNode = "node"

// network is a privileged pod in the node's network namespace, which holds the other namespaces.
type network struct {
	*stage
	admin *corev1.Pod
}

func setUpNetwork(ctx context.Context, s *stage) (*network, error) {
	admin, err := s.pod("network", cluster.RoleBastion)
	if err != nil {
		return nil, err
	}
	admin.Spec.HostNetwork, admin.Spec.TerminationGracePeriodSeconds = true, new(int64(10))
	container := &admin.Spec.Containers[0]
	container.Command, container.SecurityContext = fixtures.Script("private-hold"), &corev1.SecurityContext{Privileged: new(true)}
	if err := s.giveKubectl(ctx, admin); err != nil {
		return nil, err
	}
	return &network{s, admin}, s.start(ctx, admin)
}

// in is the command, run in a namespace.
func in(namespace string, command ...string) []string {
	if namespace == theNode {
		return command
	}
	return append([]string{"nsenter", "--net=/run/netns/" + namespace}, command...)
}

// link is the command that makes the namespace `to`, and wires it to `from` with the two addresses.
func link(from string, fromAddress netip.Prefix, to string, toAddress netip.Prefix) []string {
	return fixtures.Script("private-link", from, fromAddress.String(), to, toAddress.String())
}

func route(namespace, destination string, via netip.Prefix) []string {
	return in(namespace, "ip", "route", "add", destination, "via", via.Addr().String())
}

// do runs the commands in turn.
func (n *network) do(ctx context.Context, commands ...[]string) error {
	for _, command := range commands {
		if _, err := n.exec(ctx, n.admin, command...); err != nil {
			return err
		}
	}
	return nil
}
