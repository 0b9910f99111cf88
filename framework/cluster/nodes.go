package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// EmulatedKey is the label and the taint of a node that runs under CPU emulation.
const EmulatedKey = "podproof.dev/emulated"

// Node is what cases need to know of a node.
type Node struct {
	Name     string
	Kubelet  *version.Version
	Emulated bool
	// Object is the node as it was read. It is nil in a Node that was only named.
	Object *corev1.Node

	// options is set in the nodes that a Cluster lists.
	options *Options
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
	return Node{Name: node.Name, Kubelet: kubelet, Emulated: emulated, Object: node}, nil
}

// Node is the native node that cases run on unless they need another.
func (c *Cluster) Node() Node { return c.nodes[0] }

// Nodes lists the native nodes, Node first.
func (c *Cluster) Nodes() []Node { return slices.Clone(c.nodes) }

// NFSNodes waits for the nodes that can mount NFS, and returns an UnavailableError if there are none.
// There may be fewer clients than are wanted.
func (c *Cluster) NFSNodes(ctx context.Context, clients int) (NFSNodes, error) {
	if c.options.NFSNodes == nil {
		return NFSNodes{}, UnavailableError("no node is known to mount NFS")
	}
	return c.options.NFSNodes(ctx, clients)
}

// ReadNodes lists the nodes that pods may run on, as they are now.
func (c *Cluster) ReadNodes(ctx context.Context) ([]Node, error) {
	list, err := c.API.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	var nodes []Node
	var obstacles []string
	for i := range list.Items {
		if obstacle := c.options.obstacle(&list.Items[i]); obstacle != "" {
			obstacles = append(obstacles, list.Items[i].Name+" "+obstacle)
			continue
		}
		node, err := NodeOf(&list.Items[i])
		if err != nil {
			return nil, err
		}
		// On a cluster of its own, podproof keeps an emulated node for NFS. On another, the user has tolerated its taint.
		if !node.Emulated || !c.options.Owned {
			node.options = &c.options
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, UnavailableError(strings.Join(append([]string{"no node takes the pods"}, obstacles[:min(len(obstacles), nodesNamed)]...), "\n  "))
	}
	return nodes, nil
}

const nodesNamed = 5

// IsReady reports whether the node is ready, and the taint that said otherwise has been taken off.
func IsReady(node *corev1.Node) bool {
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return ready && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

// obstacle says why pods cannot run on the node, if they cannot. A cluster that podproof has just made is waited for instead.
func (o *Options) obstacle(node *corev1.Node) string {
	taint, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, o.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	switch {
	case o.Owned:
		return ""
	case !labels.SelectorFromSet(o.NodeSelector).Matches(labels.Set(node.Labels)):
		return "does not match the node selector " + labels.Set(o.NodeSelector).String()
	case node.Status.NodeInfo.OperatingSystem != "linux":
		return "does not run Linux"
	case !IsReady(node):
		return "is not ready"
	case node.Spec.Unschedulable:
		return "is cordoned"
	case tainted:
		return "has a taint; to use it, pass --toleration " + taint.ToString()
	default:
		return ""
	}
}

// Pin makes the pod run on this node and no other. It leaves the choice to the scheduler,
// which claims of a WaitForFirstConsumer class depend on.
func (n Node) Pin(spec *corev1.PodSpec) {
	if n.options != nil && !n.options.Owned {
		// In a cloud the label is often not the node's name.
		hostname := cmp.Or(n.Object.Labels[corev1.LabelHostname], n.Name)
		spec.NodeSelector = labels.Merge(n.options.NodeSelector, labels.Set{corev1.LabelHostname: hostname})
		spec.Tolerations = append(spec.Tolerations, n.options.Tolerations...)
		return
	}
	spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	for _, taint := range []string{EmulatedKey, "node-role.kubernetes.io/control-plane"} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists})
	}
}
