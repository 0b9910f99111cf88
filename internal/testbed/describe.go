package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
)

// description is what either testbed knows of its cluster, for the results and for the user.
type description struct {
	selected []cases.Info
	env      cases.Env
	// findings are nil unless a driver is under test.
	findings *storage.Findings

	// An emulated node joins while results are being saved.
	mu          sync.Mutex
	environment results.Environment
}

func (d *description) Describe() (results.Environment, *results.Driver) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.findings == nil {
		return d.environment, nil
	}
	return d.environment, &d.findings.Driver
}

func (d *description) record(change func(*results.Environment)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.environment)
}

// recordNode leaves the cluster's name out of the node's, so that runs compare.
func (d *description) recordNode(node *corev1.Node, clusterName string) {
	_, emulated := node.Labels[cluster.EmulatedKey]
	info := node.Status.NodeInfo
	d.record(func(e *results.Environment) {
		e.Nodes = append(slices.Clip(e.Nodes), results.Node{
			Name: strings.TrimPrefix(node.Name, clusterName+"-"), Kubelet: info.KubeletVersion, Runtime: info.ContainerRuntimeVersion,
			Kernel: info.KernelVersion, Architecture: info.Architecture, Emulated: emulated,
			CPUs: node.Status.Capacity.Cpu().Value(), MemoryBytes: node.Status.Capacity.Memory().Value(),
		})
		e.Kubernetes = e.Nodes[0].Kubelet
	})
}

// recordCoreDNS records its version. A cluster may have no CoreDNS, or not show it to the account.
func (d *description) recordCoreDNS(ctx context.Context) {
	deployment, err := d.env.Cluster.API.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if err == nil {
		d.record(func(e *results.Environment) {
			e.CoreDNS = cluster.ImageTag(deployment.Spec.Template.Spec.Containers[0].Image)
		})
	}
}

func (d *description) usableNodes() []cluster.Node {
	if d.findings != nil {
		return d.findings.Nodes
	}
	return d.env.Cluster.Nodes()
}

// outline words the plan of a run on a cluster that stands, with the testbed's own lines about pods.
func (d *description) outline(pods ...string) []string {
	nodes := d.usableNodes()
	return slices.Concat(outlineDriver(d.findings),
		[]string{fmt.Sprintf("nodes: %d can be used; the first is %s, with kubelet v%s", len(nodes), nodes[0].Name, nodes[0].Kubelet)},
		pods,
		[]string{fmt.Sprintf("cases: %d; what they create is labelled %s=%s, and removed", len(d.selected), cluster.RunLabel, d.env.Cluster.RunID())})
}

func outlineDriver(f *storage.Findings) []string {
	if f == nil {
		return nil
	}
	d, policy, reclaim := f.Driver, "no CSIDriver object", f.Driver.ReclaimPolicy
	if d.NotCSI {
		policy = "no CSI driver"
	} else if d.FSGroupPolicy != "" {
		policy = "fsGroupPolicy " + d.FSGroupPolicy
	}
	if reclaim == "Retain" {
		reclaim += " (the run's own volumes are deleted all the same)"
	}
	lines := []string{"driver: " + strings.TrimSpace(d.Name+" "+d.Version) + ", " + policy}
	if d.BindingMode != "" {
		lines = append(lines, fmt.Sprintf("class: %s, binding %s, reclaim policy %s", cmp.Or(d.Class, "a new one, from the driver file"), d.BindingMode, reclaim))
	}
	if len(d.Declared) > 0 {
		lines = append(lines, "declared: "+strings.Join(d.Declared, "; "))
	}
	for _, op := range storage.Operations() {
		if obstacle := f.Obstacles[op]; obstacle == nil {
			lines = append(lines, fmt.Sprintf("%s: offered", op))
		} else if _, lacking := errors.AsType[cluster.UnavailableError](obstacle); lacking {
			lines = append(lines, fmt.Sprintf("%s: cannot be tried: %v", op, obstacle))
		}
	}
	return append(lines, fmt.Sprintf("volumes: a new one for each case; at most %d at once, and %d in a pod", f.MaxVolumes, f.VolumesPerPod))
}

func (d *description) announce(outline []string) {
	d.env.Progress("plan\n  " + strings.Join(outline, "\n  "))
}
