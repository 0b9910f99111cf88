package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// EmulatedKey is the label and the taint of a node that runs under CPU emulation.
const EmulatedKey = "podproof.dev/emulated"

// Node is what cases need to know of a node.
type Node struct {
	Name     string
	Kubelet  *version.Version
	Emulated bool
}

// NFSNodes says where the NFS server runs and which nodes can mount it. Clients is never empty.
type NFSNodes struct {
	Server  Node
	Clients []Node
}

// NodeOf describes a live node.
func NodeOf(node *corev1.Node) (Node, error) {
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	if err != nil {
		return Node{}, fmt.Errorf("read the kubelet version of node %s: %w", node.Name, err)
	}
	_, emulated := node.Labels[EmulatedKey]
	return Node{Name: node.Name, Kubelet: kubelet, Emulated: emulated}, nil
}

// Node is the native node that cases run on unless they need another.
func (c *Cluster) Node() Node { return c.nodes[0] }

// Nodes lists the native nodes, Node first.
func (c *Cluster) Nodes() []Node { return slices.Clone(c.nodes) }

// NFSNodes waits for the nodes that can mount NFS, and returns an UnavailableError if there are none.
func (c *Cluster) NFSNodes(ctx context.Context) (NFSNodes, error) {
	if c.options.NFSNodes == nil {
		return NFSNodes{}, UnavailableError("no node is known to mount NFS")
	}
	return c.options.NFSNodes(ctx)
}

func (c *Cluster) nativeNodes(ctx context.Context) ([]Node, error) {
	var list corev1.NodeList
	if err := c.Resources().List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	var nodes []Node
	for i := range list.Items {
		node, err := NodeOf(&list.Items[i])
		if err != nil {
			return nil, err
		}
		if !node.Emulated {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, errors.New("the cluster has no node")
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes, nil
}

// Pin makes the pod run on this node and no other. It leaves the choice to the scheduler,
// which claims of a WaitForFirstConsumer class depend on.
func (n Node) Pin(spec *corev1.PodSpec) {
	spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	for _, taint := range []string{EmulatedKey, "node-role.kubernetes.io/control-plane"} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists})
	}
}
